# shellcheck shell=bash
# No portable kernel has a race or reaches out of bounds, whether general or specialised.

need_apt oclgrind
for mode in never always; do
    PRIMULA_GPU_SPECIALIZE=$mode ONEAPI_DEVICE_SELECTOR='opencl:*' \
        oclgrind --data-races --uniform-writes --log "$WORK/oclgrind.log" \
        "$REFERENCE" --nocapture each_strategy | tee "$WORK/output"
    grep -q Oclgrind "$WORK/output" || fail "another device ran the kernels"
    [ ! -s "$WORK/oclgrind.log" ] || fail "Oclgrind reports: $(head -n 60 "$WORK/oclgrind.log")"
done
