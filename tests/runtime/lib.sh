# shellcheck shell=bash
# Shared by the runtime's suites. Source tests/lib.sh first.

# shellcheck source=tests/runtime/filters.sh
. tests/runtime/filters.sh
need_apt pocl-opencl-icd jq

WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
unset ONEAPI_DEVICE_SELECTOR PRIMULA_VERBOSE PRIMULA_OPENCL_MEMORY
# One compilation of each kernel is enough to test it. PoCL would make one for each work-group size.
export POCL_WORK_GROUP_SPECIALIZATION=0
# The host's other drivers are not what these suites describe.
mkdir "$WORK/vendors"
cp /etc/OpenCL/vendors/pocl.icd "$WORK/vendors"
export OCL_ICD_VENDORS=$WORK/vendors

# collect CARGO_BUILD_COMMAND...
# Puts libprimula.so, and each test and program built, in $WORK. The library is linked from the
# rlib that the tests use, which saves compiling the crate twice.
collect() {
    "$@" --lib --message-format json-render-diagnostics >"$WORK/built.json"
    local name file rlib
    jq -r 'select(.executable) | "\(.target.name) \(.executable)"' "$WORK/built.json" |
        while read -r name file; do cp "$file" "$WORK/$name"; done
    rlib=$(jq -r 'select(.target.name == "primula") | .filenames[] | select(endswith(".rlib"))' "$WORK/built.json")
    echo 'extern crate primula;' | rustc - --crate-type cdylib --extern "primula=$rlib" \
        -L "${rlib%/*}/deps" -o "$WORK/libprimula.so"
}

PRIMULA=(-I "$ROOT/runtime-crate/include" -L "$WORK" "-Wl,-rpath,$WORK" -lprimula)

# compile SOURCE [COMPILER_ARGUMENT...] builds a C or C++ program as $WORK/ITS_NAME.
compile() {
    local name=${1##*/} compiler=(cc -std=gnu11)
    [[ $name != *.cpp ]] || compiler=(c++ -std=c++20 -Wshadow -Wconversion)
    "${compiler[@]}" -g -Wall -Wextra -Wpedantic -Werror -I examples "$@" "${PRIMULA[@]}" \
        -Wl,--as-needed -lm -lOpenCL -lze_loader -o "$WORK/${name%.*}"
}

# expect STATUS PATTERN COMMAND... checks a command's exit status, and its output on both streams.
expect() {
    local wanted=$1 pattern=$2 status=0 output
    shift 2
    output=$("$@" 2>&1) || status=$?
    if [ "$status" != "$wanted" ] || ! grep -Eq -- "$pattern" <<<"$output"; then
        echo "$output"
        fail "$* exited with $status; expected $wanted and /$pattern/"
    fi
}

# conforms LABEL DEVICES LACKING COMMAND... runs the conformance suite, and checks what the devices lack.
conforms() {
    local label=$1 devices=$2 lacking=$3 log status=0
    shift 3
    log=$("$@" 2>&1) || status=$?
    if [ "$status" != 0 ] || [ "$(grep -Ec " 0 failed, .* for want of: $lacking\$" <<<"$log")" != "$devices" ]; then
        echo "$log"
        fail "$label: expected $devices device(s) that lack only: $lacking"
    fi
    printf '%s\n%s\n' "--- $label" "$(grep -E '^\[|cannot' <<<"$log")"
}
