#!/bin/bash
# The oneDNN recipe, without building: each flavor plans and generates, and the four mistakes are refused.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

[ "$(cat "$ROOT"/profiles/recipes/onednn/* | wc -l)" -le 150 ] || fail "the recipe is over 150 lines"

mkdir -p onednn-3.7.2/examples/primitives && cd onednn-3.7.2
touch CMakeLists.txt
exits 2 debflavor init --recipe onednn
says 'this is not the source of onednn'
touch examples/{getting_started,primitives/eltwise,gpu_opencl_interop,sycl_interop_buffer}.cpp examples/example_utils.hpp
exits 0 debflavor init --recipe onednn

step "every flavor"
exits 0 debflavor plan --arch amd64
says 'libdnnl\.so\.3\.6' 'libdnnl-(seq)\.so' 'libdnnl-tbb\.so' 'libdnnl-opencl\.so' 'libdnnl-sycl\.so'
! grep -q 'level-zero' debian/control || fail "3.7 has no Level Zero runtime"
holds debian/rules '^ENVIRONMENT.sycl = CC=icx'
holds debian/control '^Build-Profiles: <pkg.onednn.sycl>'
holds debian/examples/Makefile '^CXX = icpx' 'CXXFLAGS \+= -fsycl'
holds debian/tests/sycl-sycl-gpu 'gpu-probe level-zero intel$' '^watch intel level-zero$' "SELECTOR='level_zero:\*'"
for architecture in amd64 arm64; do
    debflavor plan --arch $architecture --json |
        jq -r '.flavors[] | select(.options.cmake.DNNL_EXPERIMENTAL_UKERNEL == "ON") | .name' >"$SCRATCH/$architecture"
done
[ "$(cat "$SCRATCH/amd64")/$(cat "$SCRATCH/arm64")" = omp/ ] || fail "ukernel is not just in omp on amd64"
new_entry 3.12.1-1
exits 0 debflavor generate
holds debian/rules 'DNNL_GPU_RUNTIME=ZE'

step "mistake 1: SYCL as the CPU runtime"
exits 2 debflavor set sycl cpu-runtime=sycl
says 'OpenCL CPU driver that the distribution does not ship' '"none"'

step "mistake 2: experimental features"
exits 2 debflavor set sycl 'features.sparse=it seemed useful'
says 'sparse' '3\.9'
exits 2 debflavor set sycl 'features.ukernel=it seemed useful'
says 'ukernel is for CPUs only, and has broken the ABI'
for option in SPARSE UKERNEL; do
    exits 2 debflavor set sycl cmake.DNNL_EXPERIMENTAL_$option=true
    exits 2 debflavor set sycl cmake.ONEDNN_EXPERIMENTAL_$option=true
done

step "mistake 3: an example that is not told to use the GPU"
holds debian/tests/sycl-sycl-gpu "^example sycl_interop_buffer 'Example passed on GPU' gpu$"
exits 2 debflavor set project --unset example.3.args
says 'looks for a CPU'

step "mistake 4: an OpenCL example in the SYCL flavor"
! grep -q gpu_opencl_interop debian/tests/sycl-* || fail "the SYCL flavor runs an OpenCL example"
holds debian/tests/opencl-opencl-gpu '^example gpu_opencl_interop'
exits 2 debflavor set sycl 'examples=["gpu_opencl_interop"]'
says 'gpu_opencl_interop.*works only with.*(opencl|OpenCL)'
