# shellcheck shell=bash
# Fetches other people's sources from the registries, once. Source it after tests/lib.sh.

SOURCES=$CACHE/sources

# Suites run at once, so each of these two takes a lock.
source_apt() (
    program=$1 state=$SOURCES/apt/$2
    options=(-qq -o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state"
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o APT::Sandbox::User="$(id -un)")
    mkdir -p "$state/lists/partial"
    exec 9<"$state" && flock 9
    if [ ! -e "$state/updated" ]; then
        echo "deb-src [check-valid-until=no] $(debian_mirror) $2 main" >"$state/sources.list"
        apt-get "${options[@]}" update >&2 || fail "apt cannot list the sources of $2"
        touch "$state/updated"
    fi
    "$program" "${options[@]}" "${@:3}"
)

# fetch_source SUITE NAME [APT-FLAG...]: prints the folder that holds its files.
fetch_source() (
    folder=$SOURCES/$1/$2${3-}
    mkdir -p "$SOURCES/$1"
    exec 8<"$SOURCES/$1" && flock 8
    if [ ! -d "$folder" ]; then
        mkdir -p "$folder.new"
        (cd "$folder.new" && source_apt apt-get "$1" source --download-only --only-source "${@:3}" "$2" >&2) ||
            fail "$1 has no source $2"
        mv "$folder.new" "$folder"
    fi
    echo "$folder"
)

# unpack_debian SUITE NAME FOLDER: the source with Debian's packaging.
unpack_debian() {
    local files
    files=$(fetch_source "$1" "$2")
    dpkg-source --no-check -q -x "$files"/*.dsc "$3"
}

# unpack_upstream SUITE NAME FOLDER: upstream's tarball alone.
unpack_upstream() {
    local files
    files=$(fetch_source "$1" "$2")
    mkdir "$3"
    tar -xf "$files"/*.orig.tar.[gxb]z* -C "$3" --strip-components=1
}

# unpack_crate NAME VERSION: into the folder NAME-VERSION.
unpack_crate() {
    (cd / && cargo info --quiet "$1@$2" >/dev/null)
    tar -xf "$(find "${CARGO_HOME:-$HOME/.cargo}/registry/cache" -name "$1-$2.crate" -print -quit)"
}
