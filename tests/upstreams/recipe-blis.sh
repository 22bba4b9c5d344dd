#!/bin/bash
# BLIS in three flavors from the recipe alone. numpy runs on each, as update-alternatives chooses.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

unpack_upstream trixie blis blis-1.1 && cd blis-1.1
exits 0 debflavor init --recipe blis
# The kernels of every processor would take half an hour.
sed -i '/^arch\./d' debian/profiles/project.toml
exits 0 debflavor generate
exits 0 debflavor build --install-deps --test
says ' 0 errors' 'serial-cpu +pass' 'pthread-cpu +pass' 'openmp-cpu +pass'

cat >product.py <<'END'
import re, sys, numpy
a = numpy.arange(40000.0).reshape(200, 200) % 7
assert (a @ a == numpy.einsum("ij,jk", a, a, optimize=False)).all()
assert set(re.findall(r"/blis[-/](\w+)/lib", open("/proc/self/maps").read())) == {sys.argv[1]}
END
# shellcheck disable=SC2016 # the inner shell expands it
with_packages 'get libblis4-serial libblis4-pthread libblis4-openmp
    apt-get install -qq --no-install-recommends python3-numpy
    group=libblas.so.3-$(dpkg-architecture -qDEB_HOST_MULTIARCH)
    for flavor in serial pthread openmp; do
        update-alternatives --set $group "$(update-alternatives --list $group | grep $flavor)"
        BLIS_NUM_THREADS=2 python3 product.py $flavor
    done'
