# shellcheck shell=bash
# Fetches releases from Debian's archive, with an apt state of its own. Source it after tests/lib.sh.

ARCHIVE=$CACHE/archive

# suite_apt PROGRAM SUITE ARGUMENT...
suite_apt() {
    local state=$ARCHIVE/apt/$2
    "$1" -qq -o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state" \
        -o Dir::Etc::SourceList="$state/$2.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::Cache::pkgcache=pkgcache.bin -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" "${@:3}"
}

update_suite() {
    mkdir -p "$ARCHIVE/apt/$1/lists/partial"
    echo "deb $(debian_mirror) $1 main" >"$ARCHIVE/apt/$1/$1.list"
    suite_apt apt-get "$1" update >&2
}

list_packages() {
    update_suite "$1"
    suite_apt apt-cache "$1" dumpavail
}

# fetch_release NAME SUITE PACKAGE...: the packages' .debs, in $ARCHIVE/NAME/SUITE.
fetch_release() {
    [ -d "$ARCHIVE/$1/$2" ] || update_suite "$2"
    download_release "$@"
}

# The same, with the lists as they are.
download_release() {
    local folder=$ARCHIVE/$1/$2
    [ -d "$folder" ] && return
    mkdir -p "$folder.new"
    (cd "$folder.new" && suite_apt apt-get "$2" download "${@:3}")
    mv "$folder.new" "$folder"
}

# The pairs that the benchmark times: NAME OLD-SUITE NEW-SUITE PACKAGE...
# shellcheck disable=SC2034 # for the scripts that source this
PAIRS=(
    "dnnl trixie sid libdnnl3.6 libdnnl-dev"
    "cpuinfo bookworm trixie libcpuinfo0 libcpuinfo-dev"
    "clblast bookworm trixie libclblast1 libclblast-dev"
    "ze trixie sid libze1 libze-dev"
)

fetch_pair() {
    fetch_release "$1" "$2" "${@:4}"
    fetch_release "$1" "$3" "${@:4}"
}
