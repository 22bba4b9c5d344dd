# shellcheck shell=bash
# The primitives agree with the reference on PoCL and on the Level Zero test driver.

# PoCL compiles on one core, so the two run side by side.
tests/with-level-zero "$REFERENCE" --nocapture &
# The part `cache` runs that one.
"$REFERENCE" --nocapture --skip one_primitive_serves_all_sizes
# A specialised kernel is compiled for each problem. The part `more-results` has the other shares.
PRIMULA_GPU_SPECIALIZE=always PRIMULA_GPU_TUNE=pack=1 PRIMULA_TEST_SHARE=0/8 only each_strategy "$REFERENCE" --nocapture
wait $!
