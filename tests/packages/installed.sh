#!/bin/bash
# Each flavor alone, all together, and nothing left after a purge.

# shellcheck source=tests/packages/lib.sh
. "$(dirname "$0")/lib.sh"
apt_get install pkgconf cmake libblas-dev

for flavor in seq tbb opencl level-zero full; do
    name=primula-$flavor
    name=${name%-full}
    echo "$flavor alone"
    get "lib${name}1" "lib$name-dev" libprimula-common-dev
    library=/usr/lib/$(cc -print-multiarch)/lib$name.so.1
    # shellcheck disable=SC2046 # pkg-config prints several words
    "$TESTS/runtime/call-everything" $(pkg-config --cflags --libs "$name")

    case $flavor in tbb | full) wanted=1 ;; *) wanted=0 ;; esac
    [ "$(readelf -d "$library" | grep -c 'NEEDED.*libtbb')" = $wanted ]
    nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' >"$flavor.exports"
    [ "$(grep -vc '^prim_' "$flavor.exports")" = 0 ]
    cmp seq.exports "$flavor.exports"
    apt_get purge '?name(libprimula)'
done

echo "all together"
apt_get install "$DEBS"/*.deb
primula-ls | grep '^\[native_cpu:cpu\]\[native_cpu:0\]'
(! example opencl matmul cpu) 2>&1 | grep 'install.*libprimula-tbb1'
debflavor --version
dpkg -L debflavor dh-sequence-debflavor primula-tools >listed
for file in man1/debflavor-build.1.gz man1/dh_debflavor.1.gz man1/primula-ls.1.gz bash-completion/completions/debflavor; do
    grep -q "/$file\$" listed
done

echo "two flavors in one process, found by CMake"
cmake -S "$TESTS/packages/two-flavors" -B two >/dev/null
make -sC two
two/two-flavors

echo "CBLAS, preloaded into a program that links another BLAS"
cc "$TESTS/packages/blas_client.c" -lblas -o blas-client
LD_PRELOAD=libprimula-cblas.so.1 LD_DEBUG=bindings ./blas-client 2>loader.log
grep -q 'libprimula-cblas.so.1.*cblas_sgemm' loader.log

echo "two flavors of a library, built with the packaged add-on"
cp -R "$TESTS/fixtures/greet" /tmp/greet
(
    cd /tmp/greet
    export DEBFULLNAME=Tester DEBEMAIL=tester@example.org
    debflavor set project source.control.Build-Depends=dh-sequence-debflavor
    debflavor generate >/dev/null
    [ ! -e debian/dh-debflavor ]
    dpkg-buildpackage -b -uc >../greet.log 2>&1 || { cat ../greet.log && false; }
    readelf -d debian/libgreet-loud1/usr/lib/*/libgreet-loud.so.1 | grep -F '[libgreet-loud.so.1]'
)

apt_get purge '?name(primula)' '?name(debflavor)'
[ -z "$(find /usr /etc /var/lib/dpkg/info -name '*primula*' -o -name '*debflavor*')" ]
