# Builds each flavor with Cargo. flavors.mk explains the variables, and CARGO_FLAGS go to each call of cargo.
# UNLOCK is a lock file that would keep Cargo from Debian's versions of the crates.
export CARGO_HOME = $(CURDIR)/debian/build/.cargo-home
export CARGO_TARGET_DIR = $(CURDIR)/debian/build/.cargo
export CARGO_INCREMENTAL = 0
# Debug information is for the dbgsym packages; tests need none.
export CARGO_PROFILE_RELEASE_DEBUG = 1
export CARGO_PROFILE_RELEASE_STRIP = false
export CARGO_PROFILE_DEV_DEBUG = 0
export RUSTFLAGS = --remap-path-prefix=$(CURDIR)=.

ifneq ($(DEB_HOST_ARCH),$(DEB_BUILD_ARCH))
rust_cpu := $(or $(filter armv7,$(DEB_HOST_ARCH:armhf=armv7)),$(filter armv5te,$(DEB_HOST_ARCH:armel=armv5te)),$(DEB_HOST_GNU_CPU:riscv64=riscv64gc))
export CARGO_BUILD_TARGET := $(rust_cpu)-unknown-$(DEB_HOST_GNU_SYSTEM)
export $(shell echo CARGO_TARGET_$(CARGO_BUILD_TARGET)_LINKER | tr a-z- A-Z_) = $(DEB_HOST_GNU_TYPE)-gcc
export TARGET_CC = $(DEB_HOST_GNU_TYPE)-gcc
export TARGET_CXX = $(DEB_HOST_GNU_TYPE)-g++
export TARGET_PKG_CONFIG = $(DEB_HOST_GNU_TYPE)-pkg-config
export PKG_CONFIG_ALLOW_CROSS = 1
endif

CARGO_FLAGS = --offline
NOOPT = $(if $(filter noopt,$(DEB_BUILD_OPTIONS)),CARGO_PROFILE_RELEASE_OPT_LEVEL=0)
cargo = CARGO_BUILD_JOBS=$(JOBS) $(IN_FLAVOR) $(NOOPT) $(DEBFLAVOR_ADD_ON)/cargo-flavor $(1) $(CARGO_FLAGS)

configure_flavor = $(if $(UNLOCK),rm -f $(UNLOCK))
build_flavor = $(call cargo,$(if $(REUSE_RLIB),build-from-rlib,build)) $(call setting,OPTIONS)
test_flavor = $(call cargo,test) $(call setting,OPTIONS) $(call setting,CHECK_ARGS)
install_flavor = $(call cargo,install) $(call setting,OPTIONS)

# Cargo checks each vendored file.
override_dh_clean:
	dh_clean -XCargo.toml.orig
override_dh_update_autotools_config:

# dwz cannot read the debug information of compilers built on LLVM.
override_dh_dwz:
