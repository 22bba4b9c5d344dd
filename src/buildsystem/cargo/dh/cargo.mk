# Builds each flavor with Cargo. flavors.mk explains the variables, and CARGO_FLAGS go to each call of cargo.
export CARGO_HOME = $(CURDIR)/debian/build/.cargo-home
export CARGO_TARGET_DIR = $(CURDIR)/debian/build/.cargo
export CARGO_INCREMENTAL = 0
# Debug information is for the dbgsym packages; tests need none.
export CARGO_PROFILE_RELEASE_DEBUG = 1
export CARGO_PROFILE_RELEASE_STRIP = false
export CARGO_PROFILE_DEV_DEBUG = 0
export RUSTFLAGS = --remap-path-prefix=$(CURDIR)=.

CARGO_FLAGS = --offline
NOOPT = $(if $(filter noopt,$(DEB_BUILD_OPTIONS)),CARGO_PROFILE_RELEASE_OPT_LEVEL=0)
cargo = CARGO_BUILD_JOBS=$(JOBS) $(IN_FLAVOR) $(NOOPT) $(DEBFLAVOR_ADD_ON)/cargo-flavor $(1) $(CARGO_FLAGS)

build_flavor = $(call cargo,$(if $(REUSE_RLIB),build-from-rlib,build)) $(call setting,OPTIONS)
test_flavor = $(call cargo,test) $(call setting,OPTIONS) $(call setting,CHECK_ARGS)
install_flavor = $(call cargo,install)

# Cargo checks each vendored file.
override_dh_clean:
	dh_clean -XCargo.toml.orig

# dwz cannot read the debug information of compilers built on LLVM.
override_dh_dwz:
