#!/bin/sh
# enable [prefer]
# Gives this machine's apt the pockets, components and repositories of the kit that holds this script.
# With `prefer`, packages come from the pockets where those have newer ones, as after `apt install -t POCKET`.
set -eu

kit=$(dirname "$0") origin='' series='' components='' pockets=''
# shellcheck source=/dev/null
. "$kit/settings"
sources=/etc/apt/sources.list.d/debflavor.sources
rm -f $sources /etc/apt/preferences.d/debflavor /etc/apt/apt.conf.d/80debflavor

# listed FORMAT [CONDITION...]: a line for each of this machine's sources.
listed() {
    format=$1
    shift
    apt-get indextargets --format "$format" 'Identifier: Packages' "$@" | awk '!seen[$0]++'
}

# stanza URI SUITE COMPONENTS ENTRY: apt refuses one that names another key than the source at ENTRY does.
stanza() {
    printf 'Types: deb\nURIs: %s\nSuites: %s\nComponents: %s\n' "$1" "$2" "$3"
    grep -v '^#' "${4%:*}" | sed -nE 's|.*signed-by[=:] *(/[^] ]+).*|Signed-By: \1|Ip' | head -n 1
    echo
}

# shellcheck disable=SC2016 # apt expands the fields
further() {
    [ -n "$(listed '$(REPO_URI)')" ] || apt-get -qq update >&2 || true
    listed '$(REPO_URI) $(RELEASE) $(SOURCESENTRY)' ${origin:+"Origin: $origin"} | while read -r uri suite entry; do
        has=$(listed '$(COMPONENT)' "Repo-URI: $uri" "Release: $suite")
        lacks=$(echo "$components" | tr ' ' '\n' | grep -vxF "$has" | xargs)
        [ -z "$lacks" ] || stanza "$uri" "$suite" "$lacks" "$entry"
        for pocket in $pockets; do
            [ "$suite" != "$series" ] || [ -n "$(listed '$(REPO_URI)' "Release: $pocket")" ] ||
                stanza "$uri" "$pocket" "$(echo "$has $lacks" | xargs)" "$entry"
        done
    done
    for file in "$kit"/*.sources; do
        [ -e "$file" ] || continue
        uri=$(sed -n 's/^URIs: //p' "$file") suite=$(sed -n 's/^Suites: //p' "$file")
        [ -n "$(listed '$(REPO_URI)' "Repo-URI: ${uri%/}/" "Release: $suite")" ] || cat "$file"
    done
}
text=$(further)
echo "$text" >$sources

[ -e /etc/ssl/certs/ca-certificates.crt ] || [ ! -e "$kit/certificates" ] ||
    echo "Acquire::https::CaInfo \"$kit/certificates\";" >/etc/apt/apt.conf.d/80debflavor
for pocket in ${1:+$pockets}; do
    # Debian names a pocket in Codename, and Ubuntu in Suite.
    printf 'Package: *\nPin: release %s\nPin-Priority: 500\n\n' "n=$pocket" "a=$pocket" >>/etc/apt/preferences.d/debflavor
done
