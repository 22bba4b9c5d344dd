#!/bin/bash
# ONNX's test cases for Attention, RotaryEmbedding and Gather: on the CPU, on PoCL and on the Level Zero test driver.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/runtime/lib.sh
. tests/runtime/lib.sh

need_apt python3-venv
python=$CACHE/onnx/bin/python
if ! "$python" -c 'import onnx' 2>/dev/null; then
    python3 -m venv "$CACHE/onnx"
    "$python" -m pip install --quiet onnx
fi
collect primula_cargo build
export PRIMULA_LIBRARY=$WORK/libprimula.so
cases=("$python" -B runtime-crate/tests/peers/onnx_cases.py)

for selector in native_cpu:0 opencl:cpu; do
    echo "--- $selector"
    ONEAPI_DEVICE_SELECTOR=$selector "${cases[@]}"
done
echo "--- Level Zero test driver"
tests/with-level-zero "${cases[@]}"
