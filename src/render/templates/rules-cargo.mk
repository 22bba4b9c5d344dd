
export CARGO_HOME = $(CURDIR)/debian/build/.cargo-home
export CARGO_TARGET_DIR = $(CURDIR)/debian/build/.cargo
export CARGO_BUILD_JOBS = $(JOBS)
export CARGO_INCREMENTAL = 0
# Debug information is for the dbgsym packages; tests need none.
export CARGO_PROFILE_RELEASE_DEBUG = 1
export CARGO_PROFILE_RELEASE_STRIP = false
export CARGO_PROFILE_DEV_DEBUG = 0
ifneq (,$(filter noopt,$(DEB_BUILD_OPTIONS)))
export CARGO_PROFILE_RELEASE_OPT_LEVEL = 0
endif
export RUSTFLAGS = --remap-path-prefix=$(CURDIR)=.

# A file, or what a folder holds.
contents = $(or $(wildcard $(1)/*),$(1))

CARGO_FLAGS = --offline
