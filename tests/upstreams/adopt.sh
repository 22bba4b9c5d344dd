#!/bin/bash
# Adopts Debian's packaging of kissfft, and upgrades from the archive's packages to the new build.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

unpack_debian bookworm kissfft kissfft && cd kissfft
kept() { find debian/{changelog,copyright,patches,watch} -type f -exec sha256sum {} + | sort; }
before=$(kept)
exits 2 debflavor init
says 'init --adopt'
exits 0 debflavor init --adopt
says 'libkissfft-float131, kissfft-tools, libkissfft-dev' 'ignores the option USE_LTO'
[ "$(kept)" = "$before" ] || fail "adoption changed the maintainer's files"
holds debian/before-adoption/rules USE_LTO
holds debian/control '^Maintainer: Debian Multimedia' '^Vcs-Git' 'kodi-visualization-pictureit'

new_entry 131.1.0-99
exits 0 debflavor build --install-deps
says ' 0 errors'
ships kissfft-tools usr/share/man/man1/

step "the upgrade"
printf '#include <kiss_fft.h>\nint main(void) { return kiss_fft_next_fast_size(7) != 8; }\n' >client.c
# shellcheck disable=SC2016 # the inner shell expands it
with_packages 'apt-get install -qq --no-install-recommends libkissfft-dev kissfft-tools pkgconf
    compile() { cc client.c -o "$1" $(pkg-config --cflags --libs kissfft-float); }
    compile /tmp/old
    get libkissfft-float131 libkissfft-dev kissfft-tools
    test "$(dpkg-query -W -f "\${Version}\n" "*kissfft*" | grep . | sort -u)" = 131.1.0-99
    /tmp/old
    compile /tmp/new
    /tmp/new'
