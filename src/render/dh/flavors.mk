# The make rules that all flavors share. debian/rules includes this, and then a build system's file, which defines
# configure_flavor, build_flavor, test_flavor and install_flavor.
#
# debian/rules may set these, for all builds or as NAME.BUILD for one:
#   OPTIONS       the build system's arguments
#   BUILD_ARGS    those of its build, and INSTALL_ARGS of its installation
#   ENVIRONMENT   assignments that go before each command
#   CHECK_ARGS    the arguments of upstream's tests
#   UNCHECKED     anything, to run none of those
#   MEMORY        the MiB that one job needs
$(foreach name,OPTIONS BUILD_ARGS INSTALL_ARGS ENVIRONMENT CHECK_ARGS UNCHECKED MEMORY after_install,$(eval $(name) =))
setting = $($(1)) $($(1).$*)

export DEBFLAVOR_ADD_ON := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))
include /usr/share/dpkg/architecture.mk /usr/share/dpkg/buildopts.mk /usr/share/dpkg/pkg-info.mk

# $(shell) sees no variable that make has exported.
BUILDS := $(shell PATH="$(PATH)" DEB_HOST_MULTIARCH=$(DEB_HOST_MULTIARCH) dh_debflavor --list || echo broken)
$(if $(filter broken,$(BUILDS)),$(error dh_debflavor cannot list the builds))
PACKAGES = $(shell dh_listpackages)
CHECK = $(if $(filter nocheck,$(DEB_BUILD_OPTIONS) $(DEB_BUILD_PROFILES)),OFF,ON)
DESTINATION = $(CURDIR)/debian/tmp/$*
hash := \#

JOBS = $(shell awk -v jobs=$(or $(DEB_BUILD_OPTION_PARALLEL),1) -v each=$(or $(strip $(call setting,MEMORY)),1) \
	'/^MemTotal:/ { fit = int($$2 / 1024 / each); print (fit < 1 ? 1 : fit < jobs ? fit : jobs) }' /proc/meminfo)
IN_FLAVOR = DEBFLAVOR_SOURCE=$(CURDIR) DEBFLAVOR_BUILD=$* $(call setting,ENVIRONMENT)
# After `dh_debflavor --prepare`, this has the build's libraries linked under the flavor's names.
RENAMING = COMPILER_PATH=$(CURDIR)/debian/build/$*/.linker

.NOTPARALLEL:

define step
override_dh_auto_$(1)-arch: $(BUILDS:%=$(1).%)
override_dh_auto_$(1)-indep:
.PHONY: $(BUILDS:%=$(1).%)
$(BUILDS:%=$(1).%): $(1).%:
	@echo '== $(1) $$*'
	$$(if $$(and $(filter test,$(1)),$$(strip $$(call setting,UNCHECKED))),,$$($(1)_flavor))
	$(if $(filter install,$(1)),$$(after_install))
endef
$(foreach name,configure build test install,$(eval $(call step,$(name))))

override_dh_auto_clean:
	rm -rf debian/build

override_dh_install:
	dh_debflavor --install

override_dh_dwz-arch:
	dh_debflavor --spare=dh_dwz

override_dh_strip-arch:
	dh_debflavor --spare=dh_strip
