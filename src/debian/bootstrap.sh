#!/bin/sh
# bootstrap.sh SUITE TARBALL COMPONENTS KEYRING [SOURCE-LINE...] [--architectures=NAME]
# Makes TARBALL, unless it is there: a minimal root with apt and build-essential, as a build daemon has.
# Testbeds and sbuild both start from it. Proxies and certificates are those of the host's apt, and so are
# the keys if KEYRING is empty. With no line, mmdebstrap takes the mirror of the suite's vendor.
set -eu

suite=$1 tarball=$2 components=$3 keyring=$4
shift 4
mkdir -p "$(dirname "$tarball")"
exec 9>"$tarball.lock"
flock 9
[ ! -e "$tarball" ] || exit 0

case "$*" in
*https://*)
    certificates=/etc/ssl/certs/ca-certificates.crt
    set -- "$@" --include=ca-certificates --customize-hook="upload $certificates $certificates"
    ;;
esac
if [ -n "$keyring" ]; then
    # Where a user's namespace can read it.
    keys=$(mktemp -d /tmp/keys.XXXXXX) key=archive.gpg
    trap 'rm -rf "$keys"' EXIT
    ! grep -q 'BEGIN PGP' "$keyring" || key=archive.asc
    cat "$keyring" >"$keys/$key"
    chmod -R a+rX "$keys"
    set -- "$@" --keyring="$keys" --customize-hook="upload $keys/$key /etc/apt/trusted.gpg.d/$key"
fi
settings=$(
    echo 'Acquire::Languages "none";'
    apt-config dump --no-empty | grep -iE '^Acquire::(https?::Proxy(::[^ ]+)?|Check-(Date|Valid-Until)) ' || true
)

# The lists stay, so that a root can install at once. The archive goes to stdout because a user's
# namespace may be unable to reach the cache.
mmdebstrap --variant=buildd --include=apt,eatmydata --format=tar --skip=cleanup/apt/lists --aptopt="$settings" \
    --components="$components" --dpkgopt=force-unsafe-io "$suite" - "$@" >"$tarball.new" 9>&-
mv "$tarball.new" "$tarball"
