
BUILDS = $(FLAVORS) $(STANDALONE)
install_from = $(if $(filter $(2),$(PACKAGES)),dh_install -p$(2) --sourcedir=debian/tmp/$(1))

.NOTPARALLEL:

%:
	dh $@ --without autoreconf

override_dh_auto_clean:
	rm -rf debian/build

override_dh_auto_configure-arch: $(BUILDS:%=configure-%)
override_dh_auto_build-arch: $(BUILDS:%=build-%)
override_dh_auto_test-arch: $(BUILDS:%=test-%)
override_dh_auto_install-arch: $(BUILDS:%=install-%)
	@echo '== package'
	debian/helpers/arrange $(BUILDS)

# Packages of Architecture: all hold only source files.
override_dh_auto_configure-indep override_dh_auto_build-indep:
override_dh_auto_test-indep override_dh_auto_install-indep:

execute_before_dh_gencontrol:
	debian/helpers/moved-files $(PACKAGES)
