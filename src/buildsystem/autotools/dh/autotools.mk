# Builds each flavor with Autotools. AUTORECONF holds the arguments of dh_autoreconf, or `none`.
include $(DEBFLAVOR_ADD_ON)/makefiles.mk
debhelper_class = autoconf
run_configure = $(call auto,configure) -- $(call setting,OPTIONS)

export DEBFLAVOR_AUTORECONF = yes
override_dh_autoreconf:
	$(if $(filter none,$(AUTORECONF)),,dh_autoreconf $(SOURCE_DIRECTORY:%=-D%) $(AUTORECONF))
