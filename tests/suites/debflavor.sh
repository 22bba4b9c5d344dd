#!/bin/bash
# debflavor's unit tests, and tests/cli, which drives the real binary and Debian's real tools.

# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
need_apt build-essential cmake debhelper lintian pkgconf libclang-dev autopkgtest mmdebstrap uidmap \
    bsdutils git shellcheck ccache clang-15 pristine-tar zlib1g-dev apt-utils gpg gpg-agent distro-info-data licensecheck \
    g++-aarch64-linux-gnu fakeroot

cargo test --locked --package debflavor
