# shellcheck shell=bash
# Every shipped module is valid, and one compiles for a GPU. The part `intel` compiles them all.

need_apt spirv-tools intel-opencl-icd
for module in "${MODULES[@]}"; do
    spirv-val "$SPIRV/$module.spv"
done
echo "${#MODULES[@]} SPIR-V modules are valid"
compile_for_intel dg2 "$SPIRV/sparse-float.spv" -spirv_input
