# Builds the examples against an installed flavor, into a folder named after it. In any folder:
#   make -f /usr/share/@PACKAGE@/Makefile [FLAVOR=NAME] [EXAMPLE...]

FLAVORS = @FLAVORS@
