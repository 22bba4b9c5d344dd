# shellcheck shell=bash
# The C ABI: every function, the C++ wrapper, release 1's client, ownership, and the examples under memory checkers.

need_apt valgrind spirv-tools intel-opencl-icd
tests/generate-headers --check
tests/runtime/call-everything "${PRIMULA[@]}"
echo '#include <primula.h>' | c++ -x c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I runtime-crate/include -

# The test driver is only worth having if it catches these.
compile tests/runtime/driver_rules.c
rules=(tests/with-level-zero "$WORK/driver_rules")
"${rules[@]}" none
for mistake in missing-dependency no-wait; do expect 1 'back == value' "${rules[@]}" $mistake; done
ulimit -c 0
for mistake in pattern-too-long copy-past-the-end event-used-twice {free,reset,destroy}-in-use context-first; do
    expect 134 'Level Zero test driver: .* must' "${rules[@]}" "$mistake"
done
expect 139 '' "${rules[@]}" host-reads-device-memory

compile tests/runtime/exhaustion.c
expect 0 'passed on CPU' env ONEAPI_DEVICE_SELECTOR=native_cpu:1 "$WORK/exhaustion" cpu

# Valgrind sees into the library. Under it a driver's compiler takes minutes, so with drivers the
# sanitizers stand in: they check the programs, and the whole process's use of the heap.
compile tests/runtime/clients/release_1.c
valgrind=(valgrind --quiet --error-exitcode=9 --leak-check=full --show-possibly-lost=no --errors-for-leak-kinds=definite)
expect 0 'passed on 2 devices' env 'ONEAPI_DEVICE_SELECTOR=native_cpu:*' "${valgrind[@]}" "$WORK/release_1"
for example in examples/*.c; do
    name=$(basename "$example" .c)
    case $name in interop_* | ukernel* | cblas*) continue ;; esac
    compile "$example"
    expect 0 '^Example passed on CPU' "${valgrind[@]}" "$WORK/$name" cpu
done

printf 'leak:%s\n' libLLVM libclang-cpp libpocl libze_loader >"$WORK/leaks"
export LSAN_OPTIONS=suppressions=$WORK/leaks ASAN_OPTIONS=use_sigaltstack=0
for program in examples/{interop_*.c,sub_group_reduction.c,*.cpp} tests/runtime/{*_ownership.c,clients/release_1.c,*.cpp}; do
    compile "$program" -fsanitize=address,undefined -fno-sanitize-recover=all -static-libasan -static-libubsan
done
on_opencl() { ONEAPI_DEVICE_SELECTOR=opencl:cpu "$@"; }
expect 0 'passed on CPU: .*\(opencl\)' "$WORK/interop_opencl" cpu
expect 0 'passed on CPU: .*\(opencl\)' on_opencl "$WORK/sub_group_reduction" cpu
expect 0 'passed on 1 devices' on_opencl "$WORK/release_1"
"$WORK/opencl_ownership"
expect 0 'passed on CPU: .*\(native_cpu\)' "$WORK/classifier" cpu
expect 0 'the wrapper passes' on_opencl "$WORK/wrapper"
for name in interop_level_zero_queue interop_level_zero_immediate sub_group_reduction; do
    expect 0 'passed on CPU: Level Zero test driver' tests/with-level-zero "$WORK/$name" cpu
done
expect 0 'passed on 1 devices' tests/with-level-zero "$WORK/release_1"
tests/with-level-zero "$WORK/level_zero_ownership"
expect 1 'no device of this type' tests/with-level-zero "$WORK/interop_level_zero_queue" gpu

# The module that an example spells out is shipped too.
cat >"$WORK/dump.c" <<'END'
#define main example_main
#include "sub_group_reduction.c"
#undef main
int main(void) { return fwrite(spirv, sizeof spirv, 1, stdout) != 1; }
END
compile "$WORK/dump.c"
"$WORK/dump" >"$WORK/sums.spv"
spirv-val "$WORK/sums.spv"
for gpu in tgllp dg2 pvc; do
    expect 0 'Build succeeded' ocloc compile -spirv_input -file "$WORK/sums.spv" -device $gpu -out_dir "$WORK"
done
echo "the C programs pass"
