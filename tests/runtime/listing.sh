# shellcheck shell=bash
# primula-ls, the selector variable and PRIMULA_VERBOSE, as a user meets them.

ls=$WORK/primula-ls
selecting() { ONEAPI_DEVICE_SELECTOR=$1 "${@:2}"; }
prefixes() { "$@" 2>/dev/null | grep -o '^\[[^ ]*\]' | xargs; }

expect 0 '^\[native_cpu:cpu\]\[native_cpu:0\] \[native_cpu:cpu\]\[native_cpu:1\] \[opencl:cpu\]\[opencl:0\]$' \
    prefixes selecting '!level_zero:*' "$ls"
expect 0 '^\[level_zero:cpu\]\[level_zero:0\.1\]$' \
    prefixes selecting 'LEVEL_ZERO:0.*;!level_zero:0.0' tests/with-level-zero "$ls"
expect 0 'max work group size: +1024' "$ls" --verbose
expect 0 'Example:' "$ls" --help
expect 2 'unexpected argument' "$ls" --bogus
for malformed in '' opencl opencl:tpu $'opencl:\xff'; do
    expect 2 'ONEAPI_DEVICE_SELECTOR=.* is malformed' selecting "$malformed" "$ls"
done
expect 3 'cannot write' sh -c "'$ls' >/dev/full"

"$ls" --json | jq -e '.format == 1 and keys == ["backends", "devices", "format"]
    and (.backends | map(.name) == ["native_cpu", "opencl", "level_zero"])
    and (.backends[0] == {name: "native_cpu", devices: 2, reason: null})
    and (.devices[0] | map_values(type)) == {
        selector: "string", backend: "string", type: "string", name: "string", platform: "string",
        vendor: "string", vendor_id: "number", version: "string", driver_version: "string",
        compute_units: "number", max_work_group_size: "number", max_work_item_sizes: "array",
        sub_group_sizes: "array", local_memory: "number", global_memory: "number",
        max_allocation: "number", aspects: "array", sub_devices: "array", extensions: "array",
        kernel_problem: "null"}' >/dev/null ||
    fail "primula-ls --json changed its shape"

# Each reason for having no devices. None of them is a failure.
mkdir "$WORK/nothing"
touch "$WORK/nothing/libOpenCL.so.1" "$WORK/nothing/libze_loader.so.1"
expect 0 'opencl has no devices: filtered out' selecting 'cuda:*' "$ls"
expect 0 'opencl has no devices: no loader' env "LD_LIBRARY_PATH=$WORK/nothing" "$ls"
expect 0 'level_zero has no devices: no loader' env "LD_LIBRARY_PATH=$WORK/nothing" "$ls"
expect 0 'opencl has no devices: no driver' env "OCL_ICD_VENDORS=$WORK/nothing" "$ls"
expect 0 'level_zero has no devices: no driver' env "ZE_ENABLE_ALT_DRIVERS=$WORK/nothing/none.so" "$ls"
# A private /dev with a render node that nobody may open. The inner unshare drops root's right to.
# shellcheck disable=SC2016 # the inner shell expands it
expect 0 'level_zero has no devices: .*no permission to open /dev/dri/renderD128' \
    selecting 'level_zero:*' unshare --map-root-user --mount sh -c 'mount -t tmpfs none /dev &&
        install -D -m 0 /etc/passwd /dev/dri/renderD128 && exec unshare --user "$0"' "$ls"

compile examples/matmul.c
compile examples/eltwise.c
compile examples/network.c
verbose() { PRIMULA_VERBOSE=1 "$@"; }
expect 0 '^primula: cpu:product for .matmul src=f32:37x96.* took [0-9.]+ ms$' verbose "$WORK/matmul" cpu
expect 0 '^primula: .* for .eltwise .* took [0-9.]+ ms$' verbose selecting opencl:cpu "$WORK/eltwise" cpu
expect 0 '^primula: cpu:reduction declines: it is for a window' verbose "$WORK/network" cpu
[ -z "$(PRIMULA_VERBOSE=0 "$WORK/matmul" cpu 2>&1 >/dev/null)" ] || fail "PRIMULA_VERBOSE=0 logs"
echo "primula-ls and the variables behave"
