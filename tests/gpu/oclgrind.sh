# shellcheck shell=bash
# No portable kernel has a race or reaches out of bounds, whether general or specialised.

need_apt oclgrind
# primula opens the loader itself, so the `oclgrind` command, which preloads a library, would see nothing.
export OCL_ICD_VENDORS=$WORK/oclgrind
mkdir "$OCL_ICD_VENDORS"
echo /usr/lib/oclgrind/liboclgrind-rt-icd.so >"$OCL_ICD_VENDORS/oclgrind.icd"
export OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1
# Oclgrind's compiler crashes when two threads build in one context.
export PRIMULA_NUM_THREADS=1

for mode in never always; do
    PRIMULA_GPU_SPECIALIZE=$mode only each_strategy "$REFERENCE" --nocapture 2>"$WORK/reports" || fail "$(cat "$WORK/reports")"
    [ ! -s "$WORK/reports" ] || fail "Oclgrind reports: $(head -n 60 "$WORK/reports")"
done
