#!/bin/bash
# A SYCL library of our own, with each toolchain: built in a clean chroot, and its kernel run from the installed packages.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"

repository=$("$ROOT/tests/sycl/vendor-repository")
cp -R "$ROOT/tests/fixtures/scale" .
cd scale
cp "$repository/key.asc" debian/dpcpp.asc
debflavor --quiet set default "apt-repository.dpcpp={uri = '$repository', suite = 'all', key = 'debian/dpcpp.asc'}"
debs=target/debflavor/debs

step "icpx"
exits 0 debflavor build --suite trixie --install-deps --test
says '^Audited .* 0 errors' 'default-link +pass' 'default-sycl-cpu +pass' \
    'default-sycl-gpu +(pass|skip.*no Level Zero driver; no OpenCL driver)'
grep -a '^OTHER: .*\[not a GPU\]' target/debflavor/tests/default-sycl-cpu-stdout || fail "no kernel was seen on the CPU"

step "Debian's flags stay out of the kernel, and strip leaves it whole"
dpkg-deb --extract $debs/libscale1_*.deb ../unpacked
objcopy -O binary -j __CLANG_OFFLOAD_BUNDLE__sycl-spir64 ../unpacked/usr/lib/*/libscale.so.1.0 ../kernel
grep -qa OpenCL.std ../kernel || fail "the library holds no SPIR-V"
! grep -aoE '__memcpy_chk|DebugInfo|reproducible-path' ../kernel || fail "the kernel holds that"
exits 0 dpkg-deb --contents $debs/libscale1-dbgsym_*.deb
says '\.build-id/'

step "a bundle, on a machine that has none of DPC++, with a Level Zero driver that computes nothing"
cp -R . ../trusting
sed -i '/return 1;/s//{}/' ../trusting/examples/ramp.cpp
exits 0 debflavor -C ../trusting build --suite trixie --no-lintian
exits 0 debflavor bundle --out "$SCRATCH/checking.tar.gz"
exits 0 debflavor -C ../trusting bundle --out "$SCRATCH/trusting.tar.gz"
cp "$ROOT/tests/fixtures/gpu/level_zero_driver.c" ..
on_stand_in() {
    mkdir /tmp/driver && cd /tmp/driver
    apt-get -qq update && apt-get -qq download libze-dev && dpkg-deb --extract libze-dev*.deb .
    cat usr/include/level_zero/ze{,s,t}_ddi.h | tr -d '\n' | grep -oE 'ze[st]?Get[A-Za-z]*ProcAddrTable\([^*]*\*' |
        sed -E 's/\(.* ([a-z_]+)\*/, \1)/; s/^/TABLE(/' >tables.h
    cc -shared -fPIC -I. -Iusr/include -o libmock.so "$1"/*/level_zero_driver.c
    for name in trusting checking; do
        rm -rf scale-bundle && tar xf "$1/$name.tar.gz"
        ZE_ENABLE_ALT_DRIVERS=$PWD/libmock.so scale-bundle/run --require-gpu=sycl
    done
}
exits 1 "$ROOT/tests/in-root" --bind "$SCRATCH" trixie bash -ec "$(declare -f on_stand_in); on_stand_in $SCRATCH"
says 'default-sycl-gpu +passed +on Mock 9000 \(Level Zero' 'default-sycl-gpu +FAILED +ramp ended with status 1'

step "the guard reads headers that need -fsycl, on a host without the compiler"
exits 0 debflavor abi accept
grep -q 'scale::Line' debian/abi/* || fail "the baseline lacks the header's type"

step "with the compiler and another libclang, the ABI is the same and the audit leaves nothing unchecked; both find planted faults"
cp -R . ../faulty
sed -i 's/float slope;/double slope;/; s/^sycl::event apply.*/&\nvoid absent(sycl::queue \&);/' ../faulty/include/scale.hpp
echo 'target_link_options(scale INTERFACE -labsent)' >>../faulty/CMakeLists.txt
with_compiler() {
    "$1" build --install-deps --no-lintian
    "$1" -C ../faulty build --no-lintian
}
exits 1 "$ROOT/tests/in-root" --bind . --bind "$SCRATCH" --bind "$repository" trixie \
    bash -ec "$(declare -f with_compiler); with_compiler $SCRATCH/debflavor"
# The one is for a mirror whose Contents of trixie do not match its Release file.
says '0 errors, 0 warnings, 0 waived, [01] not checked' 'scale::Line' '^Verdict: same' 'declared-not-exported.*absent' 'broken-cmake-config'
as_root chown -R "$(id -u)" . ../faulty

step "an example that runs no kernel does not pass"
cp -R . ../idle
sed -i '/^int main/,$c int main() { sycl::queue queue(sycl::cpu_selector_v); std::cout << "Scaled on the cpu"; }' ../idle/examples/ramp.cpp
exits 1 debflavor -C ../idle build --suite trixie --no-lintian --test
says 'ramp ran no kernel on the CPU'

step "Ubuntu's names for the toolchain, and PoCL"
debflavor --quiet set default sycl-toolchain=clang++-dpcpp
exits 0 debflavor build --suite trixie --test
says 'default-sycl-cpu +pass'
grep -q -- '-DCMAKE_AR=/usr/lib/llvm-dpcpp-21/bin/llvm-ar' target/debflavor/build.log || fail "the build had another archiver"
exits 0 dpkg-deb --field $debs/libscale1_*.deb Depends
says libsycl8
