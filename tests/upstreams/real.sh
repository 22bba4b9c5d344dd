#!/bin/bash
# `init`, then `build` with no edit, on real upstreams. A C program must link against each, and lintian find no error.
#   tests/upstreams/real.sh [NAME...]

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

# A Debian source or CRATE@VERSION, its pkg-config module, a header, and what must be true.
UPSTREAMS='kissfft kissfft-float kiss_fft.h kiss_fft_next_fast_size(7) == 8
clfft clFFT clFFT.h clfftGetVersion(&(cl_uint){0}, &(cl_uint){0}, &(cl_uint){0}) == CLFFT_SUCCESS
imagequant-sys@4.1.0 imagequant libimagequant.h liq_attr_create() != NULL
libebur128 libebur128 ebur128.h ebur128_init(2, 48000, EBUR128_MODE_M) != NULL
libdivsufsort libdivsufsort divsufsort.h divsufsort_version() != NULL
yajl yajl yajl/yajl_version.h yajl_version() >= 20100
libccd ccd ccd/ccd.h ccdVec3Eq(ccd_vec3_origin, ccd_vec3_origin)
libsharp libsharp libsharp/sharp_almhelpers.h sharp_alm_count != NULL
lz4 liblz4 lz4.h LZ4_compressBound(255) == 272
dav1d dav1d dav1d/dav1d.h dav1d_version() != NULL'

while read -r name module header condition <&3; do
    [ $# = 0 ] || [[ " $* " == *" ${name%@*} "* ]] || continue
    step "$name"
    mkdir "$TOP/$name" && cd "$TOP/$name"
    case $name in
    *@*) unpack_crate "${name%@*}" "${name#*@}" ;;
    *) tar -xf "$(fetch_source bookworm "$name" --tar-only)"/*.orig.tar.[gxb]z* ;;
    esac
    cd ./*/
    exits 0 debflavor init
    exits 0 debflavor build --install-deps
    says ' 0 errors, .* 0 not checked'
    links "$module" "$header" "$condition"
done 3<<<"$UPSTREAMS"
