# shellcheck shell=bash
# Every shipped module compiles for Intel's integrated, discrete and data-centre GPUs.

need_apt intel-opencl-icd
for gpu in pvc dg2 tgllp; do
    for module in "${MODULES[@]}"; do
        # Only pvc has f64. On the others such problems are declined.
        [[ $module = *-double && $gpu != pvc ]] || compile_for_intel $gpu "$SPIRV/$module.spv" -spirv_input
    done
done
# Under OpenCL the driver starts from source, with Intel's own sub-groups.
compile_for_intel dg2 "$SPIRV/lines-float.cl"
