# What Autotools and Make share: each flavor builds in a copy of the source. flavors.mk explains the variables.
# SOURCE_DIRECTORY is that of the Makefile, and the environment's DEBFLAVOR_LEAVE_OUT names folders to skip.
copy = debian/build/$*$(SOURCE_DIRECTORY:%=/%)
# A Makefile may call the linker itself.
in_copy = $(RENAMING) PATH="$(CURDIR)/debian/build/$*/.linker:$$PATH" $(IN_FLAVOR)
auto = $(in_copy) dh_auto_$(1) -S$(debhelper_class) -D$(copy) --max-parallel=$(JOBS)

define configure_flavor
dh_debflavor --prepare=$*
tar -c $(addprefix --exclude=./,debian .git .pc target/debflavor) . | tar -x -C debian/build/$*
ln -sfn ../.. debian/build/$*/debian
$(run_configure)
$(IN_FLAVOR) sh -c 'for folder in $$DEBFLAVOR_LEAVE_OUT; do printf "all:\n%%:\n\t@:\n" >$(copy)/$$folder/Makefile; done'
endef
build_flavor = $(call auto,build) -- $(call setting,BUILD_ARGS)
# A `--` parts the target of the tests from their arguments.
test_flavor = $(call auto,$(if $(filter --,$(call setting,CHECK_ARGS)),build,test)) -- $(call setting,CHECK_ARGS)

before_install =
define install_flavor
$(before_install)
$(call auto,install) --destdir=debian/tmp/$* -- $(call setting,INSTALL_ARGS)
$(in_copy) dh_debflavor --complete=$*
endef
