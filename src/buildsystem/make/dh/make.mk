# Builds each flavor with a Makefile, after upstream's own CONFIGURE_SCRIPT if there is one.
include $(DEBFLAVOR_ADD_ON)/makefiles.mk
debhelper_class = makefile
cross_tools = $(if $(filter-out $(DEB_BUILD_ARCH),$(DEB_HOST_ARCH)),$(join CC= CXX= AR= RANLIB=,$(addprefix $(DEB_HOST_GNU_TYPE)-,gcc g++ ar ranlib)))
run_configure = $(if $(CONFIGURE_SCRIPT),cd $(copy) && $(cross_tools) $(in_copy) ./$(CONFIGURE_SCRIPT) $(call setting,OPTIONS))
usual_folders = bin include lib/$(DEB_HOST_MULTIARCH)/pkgconfig lib/pkgconfig share/man/man1 share/man/man3 share/doc
before_install = mkdir -p $(addprefix debian/tmp/$*/usr/,$(usual_folders))
