#!/usr/bin/perl
# moved-files PACKAGE...
# Sets ${moved:Packages} to the older packages that held files which each of these now holds,
# as debian/inventory tells, so that an upgrade never meets one file in two packages.

use strict;
use warnings;
use lib 'debian/helpers';
use Dpkg::Substvars;
use Dpkg::Version 'version_compare';
use Layout;

chomp(my $version = `dpkg-parsechangelog -SVersion`);
my (%holders, %released, %took, $package);
for (-e 'debian/inventory' ? split /\r?\n/, read_file 'debian/inventory' : ()) {
    if (/^package (\S+) (\S+)$/) {
        ($package, $released{$1}) = ($1, $2);
    } elsif (/^ file (.+)$/) {
        push @{ $holders{ $1 =~ s/\{multiarch\}/$MULTIARCH/gr } }, $package;
    } elsif (/^took (\S+) from (\S+) (in|after) (\S+)$/) {
        $took{$1}{$2} = $3 eq 'in' ? $4 : $version if $3 eq 'in' || version_compare($version, $4) > 0;
    }
}

my %rivals = map { $_ => 1 } @{ layout->{conflicting} };
for my $package (@ARGV) {
    for my $path (files_under "debian/$package") {
        for my $holder (grep { $_ ne $package } @{ $holders{$path} // [] }) {
            next if ($rivals{$package} && $rivals{$holder}) || lstat "debian/$holder/$path";
            $took{$package}{$holder} = $version if version_compare($version, $released{$holder}) > 0;
        }
    }
    my $file = "debian/$package.substvars";
    my $substvars = Dpkg::Substvars->new($file);
    my $from = $took{$package} // {};
    $substvars->set('moved:Packages', join ', ', map { "$_ (<< $from->{$_}~)" } sort keys %$from);
    $substvars->save($file);
}
