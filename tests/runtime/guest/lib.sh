# shellcheck shell=bash
# primula in another program's process. Source tests/runtime/lib.sh first.

unset PRIMULA_NUM_THREADS OMP_NUM_THREADS OPENBLAS_NUM_THREADS
for program in forks exits driver products threads; do
    cc -std=gnu11 -O1 -g -Wall -Wextra -Werror -I runtime-crate/include "tests/runtime/guest/$program.c" \
        -o "$WORK/$program"
done

# is_a_good_guest LABEL LIBRARY COUNT: so many forks and exits, with nothing on stderr.
is_a_good_guest() {
    local program
    for program in forks exits; do
        echo "$1: $("$WORK/$program" "$2" "$3" 2>&1 || echo FAILED)" | tee "$WORK/said"
        [ "$(<"$WORK/said")" = "$1: $3 $program passed" ] || fail "$program of $1"
    done
}

# Runs a command in a new cgroup with a quota of one core.
with_quota_of_one() {
    local group status=0
    if [ -e /sys/fs/cgroup/cpu/cpu.cfs_quota_us ]; then
        group=/sys/fs/cgroup/cpu/primula-$BASHPID
        as_root mkdir "$group" && as_root cp "$group/cpu.cfs_period_us" "$group/cpu.cfs_quota_us"
    else
        group=/sys/fs/cgroup/primula-$BASHPID
        as_root mkdir "$group" && as_root tee "$group/cpu.max" <<<"100000 100000" >/dev/null
    fi || fail "cannot make a cgroup with a quota"
    (
        member=$BASHPID
        as_root tee "$group/cgroup.procs" <<<"$member" >/dev/null && exec "$@"
    ) || status=$?
    as_root rmdir "$group"
    return $status
}

# keeps_to_limits COMMAND...: it prints how many threads work, and would use two cores.
keeps_to_limits() {
    [ "$(nproc)" -ge 2 ] || fail "counting threads needs two cores"
    local first_core
    first_core=$(taskset -cp $$ | grep -oP ': \K[0-9]+')
    expect 0 '^([2-9]|[1-9][0-9]+)$' "$@"
    expect 0 '^1$' env PRIMULA_NUM_THREADS=1 "$@"
    expect 0 '^1$' env OMP_NUM_THREADS=1 "$@"
    expect 0 '^2$' env PRIMULA_NUM_THREADS=2 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 "$@"
    expect 0 '^1$' taskset -c "$first_core" "$@"
    expect 0 '^1$' env PRIMULA_NUM_THREADS=2 taskset -c "$first_core" "$@"
    expect 0 '^1$' with_quota_of_one "$@"
}
