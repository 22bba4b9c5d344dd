# Builds each flavor with Meson. flavors.mk explains the variables, and SOURCE_DIRECTORY is that of meson.build.
auto = $(RENAMING) $(IN_FLAVOR) dh_auto_$(1) -Smeson -Bdebian/build/$* $(SOURCE_DIRECTORY:%=-D%) --max-parallel=$(JOBS)

define configure_flavor
dh_debflavor --prepare=$*
$(call auto,configure) -- $(call setting,OPTIONS)
endef
build_flavor = $(call auto,build)
test_flavor = $(call auto,test) -- $(call setting,CHECK_ARGS)

define install_flavor
$(call auto,install) --destdir=debian/tmp/$*
$(RENAMING) $(IN_FLAVOR) dh_debflavor --complete=$*
endef
