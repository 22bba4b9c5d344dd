# Builds each flavor with CMake. flavors.mk explains the variables, and SOURCE_DIRECTORY is that of CMakeLists.txt.
auto = $(RENAMING) $(IN_FLAVOR) dh_auto_$(1) -Scmake -Bdebian/build/$* $(SOURCE_DIRECTORY:%=-D%) --max-parallel=$(JOBS)

define configure_flavor
dh_debflavor --prepare=$*
$(call auto,configure) -- -DCMAKE_PROJECT_INCLUDE=$(CURDIR)/debian/flavors.cmake $(call setting,OPTIONS)
dh_debflavor --check=$*
endef
build_flavor = $(call auto,build)
# dh_auto_test would take any target called `check` for the tests.
test_flavor = cd debian/build/$* && $(RENAMING) $(IN_FLAVOR) ctest --output-on-failure -j$(JOBS) $(call setting,CHECK_ARGS)
install_flavor = $(call auto,install) --destdir=debian/tmp/$*
