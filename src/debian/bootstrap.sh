#!/bin/sh
# bootstrap.sh SUITE TARBALL [no-security]
# Makes TARBALL, unless it is there: a minimal root with apt and build-essential, as a build daemon has.
# Testbeds and sbuild both start from it. Mirrors, proxies and certificates are those of the host's apt.
set -eu

suite=$1 tarball=$2 no_security=${3-}
mkdir -p "$(dirname "$tarball")"
exec 9>"$tarball.lock"
flock 9
[ ! -e "$tarball" ] || exit 0

first_source() {
    # shellcheck disable=SC2016 # apt expands the field
    apt-get indextargets --format '$(REPO_URI)' "$@" | sed -n 1p
}
mirror=${DEBFLAVOR_MIRROR:-$(first_source 'Origin: Debian' 'Label: Debian')}
security=$(first_source 'Origin: Debian' 'Label: Debian-Security')

# With no source named, mmdebstrap takes Debian's own.
set --
if [ -n "$mirror" ]; then
    set -- "deb $mirror $suite main"
    [ -z "$security" ] || [ -n "$no_security" ] || set -- "$@" "deb $security $suite-security main"
fi
case "$mirror $security" in
*https://*)
    certificates=/etc/ssl/certs/ca-certificates.crt
    set -- "$@" --include=ca-certificates --customize-hook="upload $certificates $certificates"
    ;;
esac
settings=$(
    echo 'Acquire::Languages "none";'
    apt-config dump --no-empty | grep -iE '^Acquire::(https?::Proxy(::[^ ]+)?|Check-(Date|Valid-Until)) ' || true
)

# The lists stay, so that a root can install at once. The archive goes to stdout because a user's
# namespace may be unable to reach the cache.
mmdebstrap --variant=buildd --include=apt,eatmydata --format=tar --skip=cleanup/apt/lists --aptopt="$settings" \
    --dpkgopt=force-unsafe-io "$suite" - "$@" >"$tarball.new" 9>&-
mv "$tarball.new" "$tarball"
