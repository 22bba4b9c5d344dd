#!/bin/bash
# Cross builds, with their tests under qemu. They add arm64 and i386 to this host's dpkg.
#   tests/slow/cross.sh [kissfft|meson|primula|in_chroot...]

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/../upstreams/lib.sh"

# cross_builds ARCH MACHINE ARGUMENT...: all is checked, the tests pass, and each library is for that machine.
cross_builds() {
    local deb
    exits 0 debflavor build --arch "$1" --install-deps --test "${@:3}"
    all_was_checked
    says ' 0 errors, ' '-cpu +passed' ' 0 skipped, 0 failed'
    rm -rf "$SCRATCH/root"
    for deb in target/debflavor/debs/lib*_"$1".deb; do dpkg-deb --extract "$deb" "$SCRATCH/root"; done
    exits 0 find "$SCRATCH/root/usr/lib" -name '*.so.*' -type f -exec readelf --file-header {} +
    says "Machine: +$2"
    ! grep X86-64 "$SCRATCH/stdout" || fail "a library for $1 holds this host's code"
}

kissfft() {
    step kissfft
    unpack_upstream bookworm kissfft "$TOP/kissfft-131.1.0" && cd "$TOP/kissfft-131.1.0"
    exits 0 debflavor init
    printf '\n[[example]]\nsource = "test/twotonetest.c"\nexpect = "snr ranges from"\n' >>debian/profiles/project.toml
    cross_builds arm64 AArch64
    exits 0 debflavor abi accept
    cross_builds i386 'Intel 80386'
    exits 0 debflavor abi accept
    exits 0 debflavor build --arch arm64
    says 'default: same$'
}

meson() {
    step "sord, with Meson"
    unpack_upstream bookworm sord "$TOP/sord-0.16.14" && cd "$TOP/sord-0.16.14"
    exits 0 debflavor init
    printf '#include <sord/sord.h>\nint main(void) { return sord_num_nodes(sord_world_new()); }\n' >debian/world.c
    printf '\n[[example]]\nsource = "debian/world.c"\n' >>debian/profiles/project.toml
    cross_builds arm64 AArch64
}

primula() {
    step primula
    subject primula "$TOP/primula" && cd "$TOP/primula"
    cross_builds arm64 AArch64 seq
    says 'seq: same$'
}

# A symbol and a layout differ between the architectures, and one symbols file serves both.
in_chroot() {
    enter_tally autotools
    printf '#if __SIZEOF_LONG__ == 4\nint tally_narrow(void);\n#endif\n' >>tally.h
    printf '#if __SIZEOF_LONG__ == 4\nint tally_narrow(void) { return 4; }\n#endif\n' >>tally.c
    exits 0 debflavor init
    printf '\n[[example]]\nsource = "check.c"\n' >>debian/profiles/project.toml
    cross_builds i386 'Intel 80386'
    exits 0 debflavor abi accept
    exits 1 debflavor build --arch arm64
    says tally_narrow
    exits 0 debflavor abi accept --reason 'It is for 32-bit architectures alone.'
    cross_builds arm64 AArch64 --suite "$SUITE"
    holds debian/libtally1.symbols '\(arch=.*\)tally_narrow' '^ tally_add'
    exits 0 debflavor build --arch i386
    says 'default: same'
    sed -i 's/long sum/long long sum/' tally.h
    sed -i 's/%ld/%lld/' check.c
    exits 1 debflavor build --arch i386
    says 'default: break'
}

[ $# -gt 0 ] || set -- kissfft meson primula in_chroot
for part; do "$part"; done
