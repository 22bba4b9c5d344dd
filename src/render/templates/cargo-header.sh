#!/bin/sh
# cargo-header OUTPUT [CBINDGEN-FLAG...] -- CARGO-FLAG...
# Writes a crate's C header. cbindgen cannot hand cargo our flags, so it gets cargo's answer instead.
set -eu

output=$1 flags=
shift
while [ "$1" != -- ]; do
    flags="$flags $1"
    shift
done
shift
cargo metadata --format-version 1 --all-features "$@" >debian/build/metadata.json
folder=.
for argument; do
    case $argument in */Cargo.toml) folder=${argument%/*} ;; esac
done
# shellcheck disable=SC2086 # they are separate words
cbindgen --metadata debian/build/metadata.json --lang c --cpp-compat --output "$output" $flags "$folder"
