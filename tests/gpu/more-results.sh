# shellcheck shell=bash
# What the part `results` has no time for.

PRIMULA_TEST_SEED=2 PRIMULA_TEST_COUNT=100 only 'random_problems integers' "$REFERENCE" --nocapture
PRIMULA_TEST_SEED=3 PRIMULA_TEST_COUNT=100 PRIMULA_GPU_TUNE=pack=1 only 'random_problems integers' tests/with-level-zero "$REFERENCE" --nocapture
# OpenCL C with sub-groups, specialised.
PRIMULA_GPU_SPECIALIZE=always ONEAPI_DEVICE_SELECTOR='opencl:*' only each_strategy tests/with-pocl6 "$REFERENCE" --nocapture
# A GPU without f64.
TEST_DRIVER_IMITATES=neo-22.43-dg2 tests/with-level-zero "$REFERENCE" --nocapture
