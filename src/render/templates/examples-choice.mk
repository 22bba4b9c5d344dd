
installed = $(shell pkg-config --exists $(MODULES.$(1)) && echo $(1))
ifndef FLAVOR
FLAVOR := $(firstword $(foreach flavor,$(FLAVORS),$(call installed,$(flavor))))
endif
ifeq (,$(and $(filter $(FLAVOR),$(FLAVORS)),$(call installed,$(FLAVOR))))
$(error Install the -dev package of one of these flavors, and name it in FLAVOR: $(FLAVORS))
endif

here := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
hash := \#
DEB_HOST_ARCH ?= $(shell dpkg --print-architecture)
DEB_HOST_MULTIARCH ?= $(shell gcc -print-multiarch)
CFLAGS ?= -O2
CXXFLAGS ?= -O2
LIBRARY = $(CPPFLAGS) $(LDFLAGS) $(FLAVOR_FLAGS) $(shell pkg-config --cflags --libs $(MODULES.$(FLAVOR))) -lm
.SUFFIXES:
