#!/bin/sh
# Runs this bundle's autopkgtests on this machine. It needs dpkg and apt, and no network.
set -eu

usage() {
    cat <<END
Usage: ./run [--install] [--require-gpu[=BACKEND]] [--out DIR] [--timeout SECONDS]

The packages are unpacked into a temporary folder, and the machine is left as it is.
  --install       install them with dpkg for the tests, and purge them afterwards (needs root);
                  a package that the machine already has is never replaced
  --require-gpu   fail unless a GPU test passed; with BACKEND, unless all of its GPU tests did
  --out DIR       where report.txt and the logs go [default: results, beside this script]
  --timeout N     end a test after N seconds, and count it as failed [default: 900]

Exit status: 0 passed or skipped, 1 a test failed, 2 bad usage, 3 the machine lacks something.
END
}

die() {
    printf 'error: %s\n' "$2" >&2
    exit "$1"
}

here=$(cd "$(dirname "$0")" && pwd)
install=false require_gpu=false backend='' out=$here/results timeout=900
while [ $# -gt 0 ]; do
    case $1 in
    --install) install=true ;;
    --require-gpu) require_gpu=true ;;
    --require-gpu=*) require_gpu=true backend=$(printf %s "${1#*=}" | tr 'A-Z_' 'a-z-') ;;
    --out) [ $# -gt 1 ] || die 2 "--out needs a folder"; out=$2; shift ;;
    --timeout) timeout=${2-}; [ "$timeout" -gt 0 ] 2>/dev/null || die 2 "--timeout needs seconds"; shift ;;
    -h | --help) usage && exit ;;
    *) die 2 "unknown argument $1; see --help" ;;
    esac
    shift
done

export LC_ALL=C.UTF-8 PATH="$PATH:/usr/sbin:/sbin"
for tool in dpkg apt-get; do
    command -v $tool >/dev/null || die 3 "this machine lacks $tool"
done
[ $install = false ] || [ "$(id -u)" = 0 ] || die 3 "--install needs root"
(cd "$here" && sha256sum --quiet --check SHA256SUMS >&2) || die 2 "the bundle is damaged; copy it again"
[ "$(cat "$here/architecture")" = "$(dpkg --print-architecture)" ] ||
    die 3 "the bundle is for $(cat "$here/architecture"), and this machine is not"
triplet=$(cat "$here/triplet")
mkdir -p "$out"
out=$(cd "$out" && pwd)
rm -f "$out/report.txt"

# autopkgtest keeps a file of a fixed name in /tmp, so one of two runs at once would hang.
exec 9</tmp
flock --nonblock 9 || { echo "Waiting for another bundle's run" >&2 && flock 9; }

installed=''
purge() {
    # shellcheck disable=SC2086 # a list of names
    [ -z "$installed" ] || dpkg --purge $installed >>"$log" 2>&1 || echo "warning: purge $installed yourself" >&2
    installed=''
}
# Not under TMPDIR: compiler flags and autopkgtest both split paths at spaces.
work=$(mktemp -d /tmp/bundle.XXXXXX)
trap 'purge; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM HUP
chmod 755 "$work"
cp -R "$here/tree" "$work/tree"
: >"$work/rows"

# Prints the bundled packages that this machine needs to satisfy a Depends field. apt sees none of the
# machine's sources, and none of our dependencies that the machine already has in any version.
needed() {
    dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' >"$work/present"
    for deb in "$here"/packages/*.deb "$here"/dependencies/*.deb; do
        name=$(basename "$deb" .deb)
        case $deb in "$here"/dependencies/*) if [ ! -e "$deb" ] || grep -qxF "$name" "$work/present"; then continue; fi ;; esac
        printf '%s\nFilename: %s.deb\nSize: 1\n\n' "$(dpkg-deb --field "$deb")" "$name"
    done >"$work/Packages"
    mkdir -p "$work/empty"
    apt-get -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts="$work/empty" \
        -o Dir::Etc::preferences=/dev/null -o Dir::Etc::preferencesparts="$work/empty" \
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Default-Release= -o Dir::Log="$work" \
        --with-source "$work/Packages" --simulate --no-install-recommends satisfy -- "$1" \
        >"$work/solution" 2>&1 || { cat "$work/solution" >&2 && return 1; }
    sed -n 's/^Inst \([^ ]*\).*/\1/p' "$work/solution"
}

file_of() {
    if [ -e "$here/packages/$1.deb" ]; then echo "$here/packages/$1.deb"; else echo "$here/dependencies/$1.deb"; fi
}

# unpack ROOT PACKAGE...: makes the packages work from ROOT, without running their scripts.
unpack() {
    root=$1
    shift
    mkdir -p "$root/usr/bin" "$root/usr/lib" "$root/etc/alternatives" "$root/var/lib/dpkg/alternatives" "$root/var/log"
    ln -s usr/bin usr/lib "$root"
    for name; do
        dpkg-deb --fsys-tarfile "$(file_of "$name")" | tar -x --no-same-owner --keep-directory-symlink -C "$root"
    done
    for name; do
        dpkg-deb --info "$(file_of "$name")" postinst 2>/dev/null | sed -e :a -e '/\\$/{N;s/\\\n//;ba' -e '}' |
            sed -n 's/^[[:space:]]*update-alternatives \(--install [^$`;&|]*\)$/\1/p' |
            xargs -r -L 1 update-alternatives --root "$root" --quiet || true
    done
    # A link leads into ROOT where its target is there, and else to the machine's own file.
    find "$root" -type l | while read -r link; do
        target=$(readlink "$link")
        case $target in /*) ;; *) target=$(realpath -ms "${link%/*}/$target") && target=${target#"$root"} ;; esac
        if [ -e "$root$target" ] || [ -L "$root$target" ]; then target=$root$target; fi
        ln -sfn "$target" "$link"
    done
    find "$root" -type f -name '*.pc' -exec sed -Ei "s#(=|[ =]-[IL]| )/usr(/|\$| )#\\1$root/usr\\2#g" {} +
}

# Prints the variables under which programs, libraries and headers in a folder are found.
variables() {
    libraries=$1/usr/lib/$triplet:$1/usr/lib
    echo "PATH=$1/usr/bin:$PATH"
    echo "LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    echo "LIBRARY_PATH=$libraries${LIBRARY_PATH:+:$LIBRARY_PATH}"
    echo "CPATH=$1/usr/include/$triplet:$1/usr/include${CPATH:+:$CPATH}"
    echo "PKG_CONFIG_PATH=$1/usr/lib/$triplet/pkgconfig:$1/usr/lib/pkgconfig:$1/usr/share/pkgconfig"
    echo "CMAKE_PREFIX_PATH=$1/usr"
    echo "DEBFLAVOR_ROOT=$1"
}

# Containers and minimal installs often have NVIDIA's driver without the file that registers it.
register_nvidia() {
    [ -z "${OCL_ICD_VENDORS-}" ] && ldconfig -p | grep -q 'libnvidia-opencl\.so\.1 ' || return 0
    mkdir "$work/vendors"
    grep -L libnvidia-opencl /etc/OpenCL/vendors/*.icd 2>/dev/null | xargs -r cp -t "$work/vendors"
    echo libnvidia-opencl.so.1 >"$work/vendors/nvidia.icd"
    export OCL_ICD_VENDORS="$work/vendors"
}

# Installs the packages, unless that would replace or remove one of the machine's.
install_packages() {
    for name; do
        if grep -qxF "$name" "$work/present"; then die 3 "$name is already installed; remove it, or leave out --install"; fi
    done
    ! grep '^Remv ' "$work/solution" >&2 || die 3 "the bundle conflicts with those packages; leave out --install"
    installed=$*
    for name; do set -- "$@" "$(file_of "$name")" && shift; done
    [ $# = 0 ] || DEBIAN_FRONTEND=noninteractive dpkg --install "$@" >>"$log" 2>&1 || die 3 "dpkg failed; see $log"
}

# gpu_tests [BACKEND]: prints the names of the GPU tests, or of those of one back end.
gpu_tests() {
    awk -v backend="${1-}" '{ is_of = backend == ""; for (i = 2; i <= NF; i++) is_of += $i == backend } is_of { print $1 }' \
        "$here/gpu-tests"
}

# Appends a test's name, fate and reason to the rows.
record() {
    verdict=$(awk -v name="$1" '$1 == name { $1 = ""; print substr($0, 2); exit }' "$work/results/summary")
    [ -n "$verdict" ] || die 3 "autopkgtest gave no verdict on $1; see $log"
    cat "$work/results/$1-stdout" "$work/results/$1-stderr" >"$out/$1-output" 2>/dev/null || true
    said() { sed -n "s/^$1: *\(..*\)/\1/p" "$out/$2-output" | awk '!seen[$0]++'; }
    case $verdict in
    PASS*) fate=passed why='' ;;
    SKIP* | FLAKY*) fate=skipped why=$(said SKIP "$1" | head -n 1) ;;
    *) fate=FAILED why=$(said FAIL "$1" | head -n 1) ;;
    esac
    if [ $fate != passed ]; then
        why=${why:-${verdict#* }}
    elif gpu_tests | grep -qxF -- "$1"; then
        why=$(said GPU "$1" | grep -viFf "$here/software" | awk '{ printf "%s%s", NR == 1 ? "on " : ", ", $0 }')
        [ -n "$why" ] || fate=FAILED why="it exited 0 but named no GPU"
    fi
    printf '%-32s %-8s %s\n' "$1" "$fate" "$why" >>"$work/rows"
}

# shellcheck disable=SC2086 # lists of package and test names
run_group() {
    tests=$1 ours=$2 depends=$3 log=$out/${1%% *}.log
    echo "Testing $tests" >&2
    : >"$log"
    rm -rf "$work/root" "$work/results"
    packages=$(needed "$depends") || die 3 "the bundle cannot satisfy $depends; make it with --status"
    packages=$(printf '%s\n' $packages $ours | sort -u)
    if [ $install = true ]; then
        install_packages $packages
        echo "PATH=$PATH" >"$work/variables"
    else
        unpack "$work/root" $packages >>"$log" 2>&1
        variables "$work/root" >"$work/variables"
    fi
    set -- --env="LD_LIBRARY_PATH=${LD_LIBRARY_PATH-}"
    while read -r variable; do set -- "$@" "--env=$variable"; done <"$work/variables"
    for name in $tests; do set -- "$@" "--test-name=$name"; done
    PATH=$tools/usr/bin:/usr/bin:$PATH LD_LIBRARY_PATH=$tools/usr/lib/$triplet \
        PYTHONPATH=$tools/usr/share/autopkgtest/lib:$tools/usr/lib/python3/dist-packages \
        PERL5LIB=$tools/usr/share/perl5 PYTHONDONTWRITEBYTECODE=1 \
        autopkgtest --no-built-binaries --output-dir "$work/results" --timeout-test="$timeout" \
        "$@" "$work/tree" -- null >>"$log" 2>&1 9<&- || true
    purge
    for name in $tests; do record "$name"; done
}

# autopkgtest itself is never installed.
tools=$work/tools
packages=$(needed "$(cat "$here/tools")") || die 3 "the bundle lacks what autopkgtest needs here; make it with --status"
read -r modules <"$here/modules"
# shellcheck disable=SC2086 # lists of names
unpack "$tools" autopkgtest $modules $packages
find "$tools/usr/bin" -type f -name 'autopkgtest*' -exec sed -i '1s|^#!/usr/bin/python3.*|#!/usr/bin/env python3|' {} +
register_nvidia

while IFS=';' read -r tests ours depends <&3; do
    run_group "$tests" "$ours" "$depends" </dev/null 3<&-
done 3<"$here/groups"

count() { awk -v fate="$1" '$2 == fate { n++ } END { print n + 0 }' "$work/rows"; }
{
    echo "Bundle: $(cat "$here/title")"
    echo "Host:   $(uname -n), $(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release), Linux $(uname -r)"
    echo "Date:   $(date -u '+%F %T UTC')"
    if [ $install = true ]; then echo "Mode:   installed with dpkg"; else echo "Mode:   unpacked in a private folder"; fi
    sed -n 's/^[^ ]* *passed *on /GPU:    /p' "$work/rows" | sort -u | grep . || echo "GPU:    none was used"
    echo
    sed 's/ *$//' "$work/rows"
    echo "$(count passed) passed, $(count skipped) skipped, $(count FAILED) failed"
} >"$out/report.txt.new"
mv "$out/report.txt.new" "$out/report.txt"
cat "$out/report.txt"

[ $install = true ] || advice='. A program that opens files by their installed paths needs --install'
[ "$(count FAILED)" = 0 ] || die 1 "tests failed; their logs are in $out${advice-}"
if [ $require_gpu = true ]; then
    gpu_tests "$backend" >"$work/required"
    awk '$2 == "passed" { print $1 }' "$work/rows" >"$work/passed"
    grep -qxFf "$work/required" "$work/passed" || die 1 "a GPU is required, but no GPU test${backend:+ of $backend} passed"
    if [ -n "$backend" ] && missed=$(grep -vxFf "$work/passed" "$work/required"); then
        die 1 "every GPU test of $backend is required, but these skipped or were left out: $(echo "$missed" | xargs)"
    fi
fi
