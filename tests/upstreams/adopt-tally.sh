#!/bin/bash
# Adoption of a source that no archive has is proved against a build of the old rules.

# shellcheck source=tests/upstreams/lib.sh
. "$(dirname "$0")/lib.sh"

enter_tally autotools
tar -C .. -czf ../tally_1.0.orig.tar.gz tally-1.0
mkdir -p debian/source debian/tests
echo '3.0 (quilt)' >debian/source/format
printf 'tally (1.0-1) unstable; urgency=medium\n\n  * First.\n\n -- %s <%s>  %s\n' "$DEBFULLNAME" "$DEBEMAIL" "$(date -R)" >debian/changelog
cat >debian/control <<'END'
Source: tally
Section: math
Priority: optional
Maintainer: Test Maintainer <maintainer@debflavor.test>
Build-Depends: debhelper-compat (= 13)

Package: libtally1
Section: libs
Architecture: any
Multi-Arch: same
Depends: ${shlibs:Depends}, ${misc:Depends}
Description: adds numbers up
 It offers:
  * sums

Package: libtally-dev
Architecture: any
Depends: libtally1 (= ${binary:Version}), ${misc:Depends}
Suggests: tally-doc
Description: adds numbers up, headers
 Its headers.

Package: tally-doc
Section: doc
Architecture: all
Description: adds numbers up, manual
 Its manual.
END
cat >debian/rules <<'END'
#!/usr/bin/make -f
export DEB_BUILD_MAINT_OPTIONS = future=+lfs
ifeq ($(DEB_HOST_ARCH),armel)
export DEB_LDFLAGS_MAINT_APPEND = -latomic
else
OPTIONS = --enable-fast
endif
%:
	dh $@
override_dh_auto_configure:
	dh_auto_configure -- --disable-static $(OPTIONS)
execute_after_dh_auto_install:
	find debian/tmp -name '*.la' -delete
END
chmod +x debian/rules
echo 'usr/lib/*/lib*.so.*' >debian/libtally1.install
printf 'usr/include\nusr/lib/*/lib*.so\n' >debian/libtally-dev.install
echo README >debian/tally-doc.docs
printf 'Test-Command: true\nDepends: tally-doc\n' >debian/tests/control

exits 0 debflavor init --adopt
holds debian/rules latomic 'future=\+lfs' "name '\*.la'"
exits 0 debflavor plan --arch armel
! grep enable-fast "$SCRATCH/stdout" || fail "armel got the others' option"

step "a difference is an error"
exits 0 debflavor set project package.libtally1.control.Section=math
exits 1 debflavor build --no-lintian
says 'adoption-difference: libtally1: libtally1/Section' 'Audited .* 1 error,'
exits 0 debflavor set project package.libtally1.control.Section=libs
exits 0 debflavor build --no-lintian
says 'a build of the old rules'

step "the source package"
exits 0 dpkg-source --build .
exits 0 tar -tf ../tally_1.0-1.debian.tar.xz
says debian/profiles
! grep before-adoption "$SCRATCH/stdout" || fail "the saved files are in the source package"

step "a package goes"
exits 0 debflavor set project --unset package.tally-doc
exits 1 debflavor build --no-lintian
says 'its Suggests names tally-doc' 'debian/tests/control names tally-doc'
