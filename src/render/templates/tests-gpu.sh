# shellcheck shell=sh disable=SC2034
software='@SOFTWARE@'

# require_gpu COMMAND...: skips the test unless the probe finds a GPU.
require_gpu() {
    status=0
    answer=$("$@" 2>&1) || status=$?
    if [ "$1" = ./gpu-probe ] && [ "$status" != 0 ] && [ "$status" != 77 ]; then
        echo "FAIL: the GPU probe ended with status $status: $answer"
        exit 1
    elif [ "$status" != 0 ]; then
        echo "SKIP: ${answer:-$1 finds no GPU}"
        exit 77
    elif [ -n "$answer" ] && ! printf '%s\n' "$answer" | grep -qviE "$software|^ *\$"; then
        echo "SKIP: only a software device: $answer"
        exit 77
    fi
    printf '%s\n' "$answer" | sed 's/^/The probe finds: /'
}

# watch VENDOR API...: from here on, an example must run a kernel on a GPU, under one of these APIs.
watch() {
    backend_vendor=$1
    shift
    apis=$* device='a GPU' proof='^GPU: '
    if [ -n "${PROGRAMS-}" ]; then
        witness=$PROGRAMS/witness-$(echo "$apis" | tr ' ' +).so
        return
    fi
    { echo '#include "gpu-witness.c"' && printf '#include "gpu-witness-%s.c"\n' "$@"; } >witness.c
    cc -O2 -shared -fPIC -Wl,-Bsymbolic -I"$TESTS" -o witness.so witness.c -ldl
    witness=$PWD/witness.so
}

# watch_cpu API...: the same, on a driver for the CPU.
watch_cpu() {
    watch '' "$@"
    device='the CPU' proof='\[not a GPU\]$'
}

build_probe() {
    if [ -n "${PROGRAMS-}" ]; then cp "$PROGRAMS/gpu-probe" .; else cc -o gpu-probe "$TESTS/gpu-probe.c" -ldl; fi
}

# has_vendor NAME API VENDOR: whether the next example, which needs this vendor's GPU, can run.
has_vendor() {
    [ -x gpu-probe ] || build_probe
    answer=$(./gpu-probe "$2" "$3") && example_vendor=$3 && return
    echo "$1 is left out: $answer"
    skipped=$answer
    return 1
}
