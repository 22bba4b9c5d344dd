#!/bin/bash
# The README's command on this checkout, and then its packages as people install them.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
need_apt jq
# Optimising takes most of the build's time. tests/slow/readme.sh builds as users do.
export DEB_BUILD_OPTIONS=${DEB_BUILD_OPTIONS-noopt}

holds() {
    jq -e "$1" build.json >/dev/null || fail "build.json lacks $1"$'\n'"$(cat build.json)"
}

step "build, guard, audit and autopkgtests"
cp -R "$ROOT/debian" committed
debflavor -C "$ROOT" build --install-deps --test --json --out "$PWD/debs" >build.json ||
    fail "build failed"$'\n'"$(cat build.json)"
diff -ru committed "$ROOT/debian" || fail "the build changed debian/: commit that"
holds '.abi.flavors | length == 6 and all(.verdict == "same")'
holds '.audit | .findings == [] and .not_checked == []'
holds '.tests.failed == 0 and all(.tests.tests[]; .status == "passed" or (.name | endswith("-gpu")))'
holds '[.tests.tests[].name] | contains(["seq-cpu", "tbb-cpu", "opencl-pocl", "full-opencl-gpu", "cblas-link"])'

step "--require-gpu"
if jq -e 'any(.tests.tests[]; .gpu)' build.json >/dev/null; then
    echo "This host has a GPU, so --require-gpu cannot be seen to fail."
else
    exits 1 debflavor -C "$ROOT" test --require-gpu --only opencl-opencl-gpu
    says 'no GPU test passed'
fi

step "installed with apt"
"$ROOT/tests/in-root" --bind . --bind "$ROOT/tests" "$SUITE" bash "$ROOT/tests/packages/installed.sh"

step "the installed Level Zero examples on the test driver, which is no GPU"
"$ROOT/tests/level-zero-driver/environment" >driver.env
mapfile -t driver <driver.env
"$ROOT/tests/in-root" --bind . --bind "$ROOT/tests" --bind "$CACHE/level-zero-driver" trixie \
    env "${driver[@]}" bash "$ROOT/tests/packages/test-driver.sh"
