# shellcheck shell=bash
# Shared by the tests of `build --suite`, `test`, `bundle`, `publish` and `doctor`. Sourcing it enters
# a scratch folder whose name has a space and an accent.

# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
# shellcheck source=tests/upstreams/sources.sh
. tests/upstreams/sources.sh

# DEBFLAVOR names another build to test, such as an installed one.
[ -n "${DEBFLAVOR-}" ] || cargo build --quiet --package debflavor
BINARY=${DEBFLAVOR:-${CARGO_TARGET_DIR:-$ROOT/target}/debug/debflavor}
SCRATCH=$(mktemp -d /tmp/debflavor-test.XXXXXX)
SUITE=$(sed -n s/^VERSION_CODENAME=//p /etc/os-release)
chmod 755 "$SCRATCH"
export SUITE GNUPGHOME=$SCRATCH/gnupg DEBFULLNAME="Test Maintainer" DEBEMAIL=maintainer@example.org
trap 'gpgconf --kill gpg-agent 2>/dev/null || true; cd /; as_root rm -rf --one-file-system "$SCRATCH"' EXIT
mkdir -m 700 "$GNUPGHOME"
mkdir "$SCRATCH/mon café"
cp "$BINARY" "$SCRATCH/debflavor"
PATH=$SCRATCH:$PATH
cd "$SCRATCH/mon café" || exit

# exits STATUS COMMAND...: runs it, keeping its streams in $SCRATCH/stdout and $SCRATCH/stderr.
exits() {
    local status=0
    "${@:2}" >"$SCRATCH/stdout" 2>"$SCRATCH/stderr" || status=$?
    [ "$status" = "$1" ] || fail "exit $status, not $1: ${*:2}"$'\n'"$(cat "$SCRATCH/stdout" "$SCRATCH/stderr")"
}

# says PATTERN...: the last command printed a line that matches each.
says() {
    local pattern
    for pattern; do
        grep -qE -- "$pattern" "$SCRATCH/stdout" "$SCRATCH/stderr" ||
            fail "no '$pattern' in:"$'\n'"$(cat "$SCRATCH/stdout" "$SCRATCH/stderr")"
    done
}

# The last command's audit left nothing unchecked, but for a mirror's faulty Contents or code that it cannot read.
all_was_checked() {
    local reasons
    says '^Audited '
    reasons=$(sed -n '/^not checked: /{n;p}' "$SCRATCH/stdout" "$SCRATCH/stderr")
    grep -F 'Mirror sync in progress' <<<"$reasons" | sed 's/^ */NOT CHECKED: /' || true
    ! grep -vE '^$|Mirror sync in progress|only that of amd64 and arm64' <<<"$reasons" || fail "the audit did not check all"
}

# keeps_shape NAME: the JSON that the last command printed has each field of format 1, with its type or null.
keeps_shape() {
    local stored=$ROOT/tests/fixtures/format-1/json/$1.txt fields lost
    need_apt jq
    fields=$(jq -r '[paths as $path | ($path | map(if type == "number" then "[]" else "." + . end) | add)
        + " " + (getpath($path) | type)] | unique[]' <<<"$(cat "$SCRATCH/stdout")")
    [ -s "$stored" ] || { echo "$fields" >"$stored" && fail "commit the new $stored"; }
    lost=$(awk 'NR == FNR { now[$0]; now[$1 " null"]; if ($2 == "null") empty[$1]; next } !($0 in now || $1 in empty)' \
        - "$stored" <<<"$fields")
    [ -z "$lost" ] || fail "the JSON of $1 lost:"$'\n'"$lost"
}

step() {
    echo "--- $* ($SECONDS s)"
}

new_key() {
    gpg --quiet --batch --passphrase '' --quick-generate-key "$1" ed25519 sign never
}

# pack NAME VERSION [FIELD...]: turns the folder NAME, if there is one, into debs/NAME.deb.
pack() {
    mkdir -p "$1/DEBIAN" debs
    printf '%s\n' "Package: $1" "Version: $2" "Source: tiny" "Architecture: ${ARCH:-$(dpkg --print-architecture)}" \
        "Maintainer: Test Maintainer <maintainer@example.org>" "${@:3}" "Description: a test package" >"$1/DEBIAN/control"
    dpkg-deb --root-owner-group -Zgzip --build "$1" "debs/$1.deb" >/dev/null
    rm -r "$1"
}

# A library in two flavors that conflict, an example, and autopkgtests with every kind of fate.
tiny_project() {
    local flavor libraries
    libraries=usr/lib/$(cc -print-multiarch)
    for flavor in a b; do
        mkdir -p "libtiny-$flavor/$libraries/pkgconfig" "libtiny-$flavor/usr/include/tiny"
        echo 'const char *tiny_flavor(void);' >"libtiny-$flavor/usr/include/tiny/tiny.h"
        echo "const char *tiny_flavor(void) { return \"$flavor\"; }" |
            cc -shared -fPIC -Wl,-soname,libtiny.so.1 -o "libtiny-$flavor/$libraries/libtiny.so.1" -xc -
        ln -s "/$libraries/libtiny.so.1" "libtiny-$flavor/$libraries/libtiny.so"
        # shellcheck disable=SC2016 # pkg-config expands it
        printf '%s\n' prefix=/usr 'Name: tiny' 'Description: tiny' 'Version: 1' 'Libs: -ltiny' \
            'Cflags: -I${prefix}/include/tiny' >"libtiny-$flavor/$libraries/pkgconfig/tiny.pc"
        pack "libtiny-$flavor" 1.0-1 'Provides: libtiny' 'Conflicts: libtiny' 'Depends: libtbb12'
    done
    mkdir -p tiny-examples/usr/share/tiny debian/tests
    printf '%s\n' '#include <stdio.h>' '#include <tiny.h>' 'int main(void) { puts(tiny_flavor()); }' \
        >tiny-examples/usr/share/tiny/hello.c
    ARCH=all pack tiny-examples 1.0-1

    printf 'Source: tiny\n' >debian/control
    printf '\nPackage: %s\nArchitecture: any\n' libtiny-{a,b,unbuilt} tiny-examples >>debian/control
    cat >debian/tests/hello <<'END'
#!/bin/sh -e
cc -o "$AUTOPKGTEST_TMP/hello" "${DEBFLAVOR_ROOT:-}/usr/share/tiny/hello.c" $(pkg-config --cflags --libs tiny)
test "$("$AUTOPKGTEST_TMP/hello")" = "$1"
END
    chmod +x debian/tests/hello
    stanza a-cpu a 'debian/tests/hello a'
    stanza a-opencl-gpu a 'echo "SKIP: no <GPU> & no driver"; exit 77' skippable
    stanza b-cpu b 'debian/tests/hello b'
    stanza unbuilt-cpu unbuilt false
}

# stanza NAME FLAVOR COMMAND [RESTRICTIONS]: adds a test to the tiny project.
stanza() {
    printf '%s\n' "Test-Command: $3" "Features: test-name=$1" "Restrictions: ${4:-allow-stderr}" \
        "Depends: libtiny-$2, tiny-examples, gcc, libc6-dev, pkgconf" '' >>debian/tests/control
}

# subject NAME FOLDER: a fresh source tree of greet, kissfft or primula, with its profiles and debian/.
subject() {
    case $1 in
    greet) cp -R "$ROOT/tests/fixtures/greet" "$2" ;;
    kissfft) unpack_upstream bookworm kissfft "$2" && debflavor -C "$2" --quiet init --recipe kissfft >/dev/null ;;
    primula) mkdir "$2" && git -C "$ROOT" ls-files -z --cached --others --exclude-standard |
        tar -C "$ROOT" --null --ignore-failed-read -T - -c | tar -C "$2" -x ;;
    *) fail "there is no subject $1" ;;
    esac
    debflavor -C "$2" --quiet generate >/dev/null
}

# same_packages FOLDER FOLDER: both hold the same .debs, byte for byte.
same_packages() {
    compgen -G "$1/*.deb" >/dev/null || fail "$1 holds no package"
    diff <(cd "$1" && sha256sum -- *.deb) <(cd "$2" && sha256sum -- *.deb) || fail "$1 and $2 differ"
}

# as_nobody SUBIDS ARGUMENT...: debflavor in $SCRATCH/user, run by an ordinary user with these subordinate ids.
# BEFORE is a script for root to run first, in the same mount namespace, and EXTRA_GROUP a group to join.
as_nobody() {
    local roots=$SCRATCH/user-cache/debflavor/roots
    as_root mkdir -p "$roots"
    as_root chown -R nobody "$SCRATCH/user" "$SCRATCH/user-cache"
    echo "$1" >"$SCRATCH/subids"
    # shellcheck disable=SC2016 # the inner shell expands them
    as_root unshare --mount sh -ec 'mount --bind "$0/subids" /etc/subuid; mount --bind "$0/subids" /etc/subgid
        mount --bind -o ro "$1" "$2"; eval "$3"; group=$4; shift 4
        setpriv --reuid=nobody --regid=nogroup --groups="$group" env -i PATH=/usr/bin:/bin \
            XDG_CACHE_HOME="$0/user-cache" "$0/debflavor" -C "$0/user" "$@"' \
        "$SCRATCH" "$CACHE/../debflavor/roots" "$roots" "${BEFORE-}" "${EXTRA_GROUP:-nogroup}" "${@:2}"
}
