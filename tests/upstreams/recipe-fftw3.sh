#!/bin/bash
# FFTW in each precision from the recipe alone. A program uses two of them, with threads, at once.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

unpack_upstream bookworm fftw3 fftw3-3.3.10 && cd fftw3-3.3.10
exits 0 debflavor init --recipe fftw3
exits 0 debflavor build --install-deps
says ' 0 errors'
ships libfftw3-quad3 libfftw3q.so.3 libfftw3q_threads.so.3 libfftw3q_omp.so.3

cat >client.c <<'END'
#include <fftw3.h>
int main(void) {
    double x[2] = {1, 2};
    float y[2] = {3, 4};
    if (!fftw_init_threads() || !fftwf_init_threads()) return 1;
    fftw_execute(fftw_plan_r2r_1d(2, x, x, FFTW_R2HC, FFTW_ESTIMATE));
    fftwf_execute(fftwf_plan_r2r_1d(2, y, y, FFTW_R2HC, FFTW_ESTIMATE));
    return x[0] != 3 || y[0] != 7;
}
END
# shellcheck disable=SC2016 # the inner shell expands it
with_packages 'apt-get install -qq --no-install-recommends pkgconf ./target/debflavor/debs/*.deb
    cc client.c -o /tmp/client -lfftw3_threads -lfftw3f_omp $(pkg-config --cflags --libs fftw3 fftw3f)
    /tmp/client'
