#!/usr/bin/make -f

include /usr/share/dpkg/architecture.mk
include /usr/share/dpkg/pkg-info.mk

export DEB_BUILD_MAINT_OPTIONS = hardening=+all

CHECK = $(if $(filter nocheck,$(DEB_BUILD_OPTIONS) $(DEB_BUILD_PROFILES)),OFF,ON)
JOBS = $(or $(patsubst parallel=%,%,$(lastword $(filter parallel=%,$(DEB_BUILD_OPTIONS)))),1)

# A flavor is built when this architecture and these build profiles ask for its packages.
PACKAGES := $(shell dh_listpackages)
FLAVORS :=
STANDALONE :=
