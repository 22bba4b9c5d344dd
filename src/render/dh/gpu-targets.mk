# Takes a build's GPU targets from a command. debian/rules sets these, as it does those of flavors.mk:
#   TARGETS_COMMAND    it prints them, with spaces, commas or semicolons between
#   TARGETS_PACKAGES   the packages that get them as ${gpu:Targets}
TARGETS_COMMAND =
TARGETS_PACKAGES =

# The command runs once for each build, so that all its steps agree.
targets_file = debian/build/$*.gpu-targets
define ask_for_targets
set -f; mkdir -p debian/build; [ -s $(targets_file) ] || { \
	printed=$$($(call setting,TARGETS_COMMAND)) && echo $$(echo "$$printed" | tr ',;' '  ') | \
	grep -xE '[[:alnum:]][-+:._ [:alnum:]]*' >$(targets_file) || { \
	echo "profile error: flavor \`$*\`: gpu-targets-command failed, or printed no list of targets:" $$printed; \
	echo 'hint: run it by hand, and name its package in `build-depends`'; } >&2; }; cat $(targets_file)
endef
target_words = $(or $(shell $(ask_for_targets)),$(error The GPU targets are unknown))
gpu_targets = $(subst $() ,;,$(target_words))

after_install += $(foreach package,$(call setting,TARGETS_PACKAGES),echo 'gpu:Targets=$(target_words)' >>debian/$(package).substvars;)
