#!/bin/bash
# Runs the `sh` blocks of the tutorial. Each line of a `text` block must be in the output of the block before it.
# Then it installs both flavors, and checks that only one of them runs on OpenMP.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

cp "$(fetch_source bookworm kissfft)"/*.orig.tar.gz .
kind='' commands=''
while IFS= read -r line <&3; do
    case $kind$line in
    '```sh' | '```text') kind=${line:3}: commands='' ;;
    'sh:```')
        step "$(grep -m 1 -E '^(debflavor|cat)' <<<"$commands")"
        kind=''
        # shellcheck disable=SC2016 # the inner shell expands it
        exits 0 bash -ec "$commands"$'\n''pwd >"$0"' "$SCRATCH/folder"
        cd "$(cat "$SCRATCH/folder")"
        ;;
    'text:```') kind='' ;;
    sh:*) commands+=$line$'\n' ;;
    text:*) grep -qF -- "$line" "$SCRATCH/stdout" || fail "no '$line' in: $(cat "$SCRATCH/stdout")" ;;
    esac
done 3<"$ROOT/docs/tutorial.md"

step "both flavors, installed"
# shellcheck disable=SC2016 # the inner shell expands it
with_packages 'get libkissfft-float131 libkissfft-float-openmp131 kissfft-tools
    cd /usr/lib/*-linux-gnu*/
    ldd libkissfft-float-openmp.so.131 | grep libgomp
    test -z "$(ldd libkissfft-float.so.131 | grep libgomp)"'
