# Puts the probe and the witnesses of debian/tests beside a build's test programs, so that a GPU host needs no compiler.
# debian/rules sets TEST_TOOLS as it does the variables of flavors.mk: to the programs' folder, and then a word for
# each witness, with `+` between the APIs that it watches.
TEST_TOOLS =

tools_folder = debian/tmp/$*/$(firstword $(call setting,TEST_TOOLS))
witnesses = $(wordlist 2,$(words $(call setting,TEST_TOOLS)),$(call setting,TEST_TOOLS))
# A witness stands in for dlsym with a tail call, which only the optimiser makes.
# Several packages have the same files, whose debug symbols would share a path.
tools_cc = $(DEB_HOST_GNU_TYPE)-gcc $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -O2 -fno-lto -g0 -s -Wl,--build-id=none
make_witness = $(tools_cc) -shared -fPIC -Wl,-Bsymbolic -o $(tools_folder)/witness-$(1).so -include debian/tests/gpu-witness.c \
	$(patsubst %,-include debian/tests/gpu-witness-%.c,$(subst +, ,$(1))) -xc /dev/null -ldl

after_install += $(if $(witnesses),set -e; $(tools_cc) -o $(tools_folder)/gpu-probe debian/tests/gpu-probe.c -ldl; \
	$(foreach apis,$(witnesses),$(call make_witness,$(apis));))
