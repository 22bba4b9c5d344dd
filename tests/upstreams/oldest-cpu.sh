#!/bin/bash
# `test --cpu-baseline` finds what the audit cannot, and passes a flavor that declares its processor.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

if ! grep -qw sse4_2 /proc/cpuinfo; then
    echo "SKIP: this is for a host of amd64 with SSE4.2"
    exit
fi
mkdir -p tiny-1.0/debian/profiles
cd tiny-1.0
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.19)
project(tiny VERSION 1.0 LANGUAGES C)
include(GNUInstallDirs)
add_library(tiny SHARED tiny.c)
set_target_properties(tiny PROPERTIES VERSION 1.0.0 SOVERSION 1)
install(TARGETS tiny)
install(FILES tiny.h TYPE INCLUDE)
END
echo 'unsigned tiny_hash(unsigned);' >tiny.h
# It checks the CPU, but for the wrong thing.
cat >tiny.c <<'END'
__attribute__((target("sse4.2"), noinline)) static unsigned fast(unsigned a) { return __builtin_ia32_crc32si(0, a); }
unsigned tiny_hash(unsigned a) { return __builtin_cpu_supports("sse2") ? fast(a) : a; }
END
printf '#include <tiny.h>\nint main(void) { return tiny_hash(0); }\n' >hash.c
cat >debian/profiles/project.toml <<'END'
format = 1
source = { name = "tiny", version = "1.0", build-system = "cmake", summary = "hashes", license = "MIT" }
build.provides = ["cpu"]
library = [{ name = "tiny", soversion = "1" }]
example = [{ source = "hash.c" }]
END
touch debian/profiles/default.toml
echo 'cpu-baseline = "x86-64-v2"' >debian/profiles/later.toml

step "a flavor's own baseline brings flags and isa-support"
exits 0 debflavor build --no-lintian --install-deps
exits 0 dpkg-deb --field target/debflavor/debs/libtiny-later1_*.deb Depends
says 'x86-64-v2-support'
holds target/debflavor/debs/.compiled/later -march=x86-64-v2

step "each flavor runs on its oldest processor"
exits 1 debflavor test --cpu-baseline --install-deps --only '*-cpu'
says '^default-cpu +FAILED +hash ended with status 132' '^later-cpu +passed'
exits 0 debflavor test --only default-cpu
exits 1 debflavor publish --out ../repository
says 'default-cpu with --cpu-baseline'

step "a test that starts nothing names no processor, and so cannot pass"
exits 0 env DEBFLAVOR_EMULATOR=env QEMU_CPU=old AUTOPKGTEST_TMP=. sh debian/tests/common.sh
! grep CPU: "$SCRATCH/stdout" || fail "it claims an emulated processor"
