# shellcheck shell=bash
# The kernel caches as processes meet them, and the variables that steer the primitives.

# Two tests that prepare one problem, which takes two programs.
two_programs=("$REFERENCE" --nocapture execution_returns_before executions_at_once)
require_tests "${two_programs[*]:2}" "$REFERENCE"

# programs COMPILED LOADED [WRAPPER...] runs them, and counts where their programs came from.
programs() {
    local output counts
    output=$(PRIMULA_VERBOSE=1 "${@:3}" "${two_programs[@]}" 2>&1) || fail "$output"
    counts="$(grep -c 'kernels .*: compiled' <<<"$output" || true) $(grep -c 'loaded from the cache' <<<"$output" || true)"
    [ "$counts" = "$1 $2" ] || fail "line ${BASH_LINENO[0]}: compiled and loaded $counts, not $1 $2"
}

read_only() {
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --map-root-user --mount sh -c 'mount --bind -o ro "$0" "$0" && exec "$@"' "$PRIMULA_CACHE_DIR" "$@"
}

# In memory alone, each is still compiled once.
programs 2 0

# Kernels are built while preparing, and never for a new size.
log=$(PRIMULA_VERBOSE=1 only one_primitive_serves_all_sizes "$REFERENCE" --nocapture 2>&1) || fail "$log"
awk '/^preparing / { problem = $0; ready = 0 } /^prepared$/ { ready = ++prepared }
    /kernels .*: compiled/ { if (ready) { print problem; late = 1 } else early = 1 }
    END { exit late || !early || !prepared }' <<<"$log" || fail "a new size compiled a kernel, or the log has changed"

export PRIMULA_CACHE_DIR="$WORK/kernel cache"
mkdir "$PRIMULA_CACHE_DIR"
programs 2 0 read_only

# Processes that fill it at once leave whole entries and no drafts.
"${two_programs[@]}" >/dev/null &
"${two_programs[@]}" >/dev/null
wait $!
entries=("$PRIMULA_CACHE_DIR"/*)
[ ${#entries[@]} = 2 ] || fail "the cache holds ${entries[*]}"
programs 0 2

# Damaged entries are replaced.
truncate -s -100 "${entries[0]}"
echo nonsense >"${entries[1]}"
programs 2 0
programs 0 2

# So are those that another user could have written.
chmod go+w "${entries[0]}"
programs 1 1

# Another driver finds nothing of its own.
programs 2 0 tests/with-level-zero

PRIMULA_CACHE_DIR=${entries[0]}/not-a-folder programs 2 0

expect 101 'PRIMULA_GPU_NVIDIA is .maybe., but must be one of: on' env PRIMULA_GPU_NVIDIA=maybe "${two_programs[@]}"
expect 101 'has no knob .tile.; it has: tile_m' env PRIMULA_GPU_TUNE=tile=4 "${two_programs[@]}"
expect 101 'sets lanes to .3., but it must be one of' env PRIMULA_GPU_TUNE=Lanes=3 "${two_programs[@]}"
echo "the kernel caches pass"
