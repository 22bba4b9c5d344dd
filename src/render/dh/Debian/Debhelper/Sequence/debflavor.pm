# The sequence add-on: `dh $@ --with debflavor`.
# dh loads it into a package of its own.
## no critic (RequireExplicitPackage)
use strict;
use warnings;

# A configure.ac may lie beside the build system that is used.
remove_command($_) for $ENV{DEBFLAVOR_AUTORECONF} ? () : qw(dh_autoreconf dh_autoreconf_clean);
insert_after('dh_auto_install', 'dh_debflavor') if -e 'debian/flavors.conf';

1;
