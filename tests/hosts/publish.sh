#!/bin/bash
# `debflavor publish`, judged by the real apt with signature checking on.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/lib.sh"
need_apt apt-utils gpg gpg-agent

# Updates a private apt from the sources entry, downloads all that is offered, and prints it.
offered() {
    local state=$SCRATCH/apt
    rm -rf "$state" && mkdir -p "$state"/{lists/partial,sources,fetched}
    cp entry "$state/sources/tiny.sources"
    local options=(-qq -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$state/sources" -o "Dir::State=$state"
        -o Dir::State::status=/dev/null -o "Dir::Cache=$state" -o APT::Sandbox::User=root)
    apt-get "${options[@]}" --error-on=any update || return
    apt-cache "${options[@]}" pkgnames | xargs apt-cache "${options[@]}" madison | awk '{ print $1 "=" $3 }' | sort >"$state/all"
    (cd "$state/fetched" && xargs -n 1 apt-get "${options[@]}" download <"$state/all") || return
    xargs <"$state/all"
}
publish() {
    debflavor publish --debs debs --out repo "$@"
}

step "a first repository"
pack one 1.0-1
ARCH=all pack two 1:2.0~rc1
exits 3 publish
says 'quick-generate-key'
new_key 'First <first@example.org>'
publish --quiet >entry
[ "$(offered)" = 'one=1.0-1 two=1:2.0~rc1' ] || fail "apt does not see both packages"

step "the repository keeps its key, and the same bytes are no news"
new_key 'Second <second@example.org>'
exits 0 publish --json
keeps_shape publish
says '"added": \[\]' '"two_1:2.0~rc1_all"'
exits 2 debflavor publish --debs debs --out other
says 'several keys'
exits 2 publish --suite ../up
exits 2 publish --url $'http://example.org\nTrusted: yes'

step "different bytes under a published version are refused, and nothing changes"
before=$(find repo -type f -exec sha256sum {} + | sort)
pack one 1.0-1 'Section: libs'
pack three 1
exits 1 publish
says 'one 1.0-1 .* different bytes'
[ "$before" = "$(find repo -type f -exec sha256sum {} + | sort)" ] || fail "a refused run changed the repository"
rm debs/*

step "apt refuses a repository that was changed after signing"
cp -a repo good
sed -i 's/^Label: .*/Label: forged/' repo/dists/*/InRelease
! offered &>/dev/null || fail "signatures are not being checked"
rm -r repo && mv good repo

step "killed at any moment, it leaves the old repository or the new one"
started=$(date +%s%N) && pack one 1.1 && publish --quiet >/dev/null
milliseconds=$((($(date +%s%N) - started) / 1000000))
RANDOM=5
for round in {1..8}; do
    old=$(offered)
    pack one "2.$round"
    delay=$((milliseconds / 3 + RANDOM % milliseconds))
    timeout -s KILL "$((delay / 1000)).$(printf %03d $((delay % 1000)))" \
        debflavor publish --quiet --debs debs --out repo >/dev/null || true
    new=$(offered) || fail "round $round left a broken repository"
    [ "${new/ one=2.$round/}" = "$old" ] || fail "round $round lost something: $new"
done 2> >(grep -v Killed >&2)

step "two runs at once both count"
mv debs first && pack four 1
debflavor publish --quiet --debs first --out repo >/dev/null &
publish --quiet >/dev/null
wait $!
[[ $(offered) == four=1*one=2.8* ]] || fail "one of two runs was lost"

step "a full disk leaves the old repository, and the next run recovers"
old=$(offered)
mkdir -p big && head -c 3M /dev/urandom >big/data && pack big 1
# shellcheck disable=SC2016 # the inner shell expands them
exits 3 as_root unshare --mount sh -ec 'mkdir small; mount -t tmpfs -o size=2M small small; cp -a repo/. small
    GNUPGHOME=$0/gnupg "$0/debflavor" publish --debs debs --out small || status=$?
    cp -a small after; exit $status' "$SCRATCH"
says 'No space left'
as_root chown -R "$(id -u)" after && rm -r repo && mv after repo
[ "$(offered)" = "$old" ] || fail "a full disk changed the repository"
publish --quiet >/dev/null
[ "$(offered)" = "big=1 $old" ] || fail "the next run did not recover"
