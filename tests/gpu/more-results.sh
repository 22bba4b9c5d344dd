# shellcheck shell=bash
# What the part `results` has no time for.

PRIMULA_TEST_SEED=2 PRIMULA_TEST_COUNT=100 "$REFERENCE" --nocapture random_problems integers
PRIMULA_TEST_SEED=3 PRIMULA_TEST_COUNT=100 PRIMULA_GPU_TUNE=pack=1 tests/with-level-zero "$REFERENCE" --nocapture random_problems integers
# OpenCL C with sub-groups, specialised.
PRIMULA_GPU_SPECIALIZE=always ONEAPI_DEVICE_SELECTOR='opencl:*' tests/with-pocl6 "$REFERENCE" --nocapture each_strategy
# A GPU without f64.
TEST_DRIVER_IMITATES=neo-22.43-dg2 tests/with-level-zero "$REFERENCE" --nocapture
