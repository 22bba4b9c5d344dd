# shellcheck shell=bash
# The modules that allow `unsafe` are just those that ARCHITECTURE.md names.

grep -qx 'unsafe_code = "deny"' runtime-crate/Cargo.toml || fail "primula no longer denies unsafe code"

# Each row is a parent, if any, and modules in it.
documented() {
    local parent modules module
    sed -n '/^## primula/,/^## Tests/p' ARCHITECTURE.md | sed -n '/^| In | May use .unsafe. |/,/^$/p' |
        tail -n +3 | tr -d '`,' | while IFS='|' read -r _ parent modules _; do
        parent=${parent// /}
        for module in $modules; do echo "${parent:+$parent::}$module"; done
    done
}

allowed() {
    grep -rl unsafe_code runtime-crate/src | sed -E 's,^runtime-crate/src/,,; s,(/mod)?\.rs$,,; s,/,::,g'
}

diff <(documented | sort) <(allowed | sort) || fail "ARCHITECTURE.md (<) and the source (>) differ on unsafe code"
# An allow on a `mod` line would open another module than its file's.
if grep -rn unsafe_code runtime-crate/src | grep -v ':#!\[allow(unsafe_code)\]$'; then
    fail "allow unsafe code only at the top of a module"
fi
echo "$(allowed | wc -l) modules allow unsafe code"
