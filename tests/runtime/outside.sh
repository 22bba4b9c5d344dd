# shellcheck shell=bash
# The packaged crate, as a project outside the checkout uses it.

cargo package --quiet --locked --allow-dirty --no-verify -p primula --target-dir "$WORK/target"
mkdir -p "$WORK/client/src" "$WORK/crate"
tar -xf "$WORK"/target/package/primula-*.crate -C "$WORK/crate" --strip-components 1
cp tests/runtime/clients/release_1.rs "$WORK/client/src/main.rs"
cp Cargo.lock "$WORK/client"
cat >"$WORK/client/Cargo.toml" <<'END'
[package]
name = "client"
edition = "2021"

[dependencies]
primula = { path = "../crate" }

[profile.dev]
debug = false
END
cargo run --quiet --manifest-path "$WORK/client/Cargo.toml" --target-dir "$WORK/target"
# That built the default feature. What the others read must be in the package too.
git ls-files runtime-crate/{build.rs,include,kernels,shim,src,LICENSE-*} | while read -r file; do
    cmp "$file" "$WORK/crate/${file#runtime-crate/}"
done
