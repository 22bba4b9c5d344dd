#!/usr/bin/perl
# configure FLAVOR COMMAND...
# Runs CMake, and fails if it ignored an option or makes other libraries than the packages are for.

use strict;
use warnings;
use lib 'debian/helpers';
use Layout;

my ($flavor, @command) = @ARGV;
my $cache = "debian/build/$flavor/CMakeCache.txt";
# CMake tells of unused options only while they are new to it, and never forgets one.
unlink $cache;

$| = 1;
my $child = open(my $output, '-|') // die "cannot fork: $!\n";
if (!$child) {
    open STDERR, '>&', \*STDOUT;
    exec @command or die "cannot run $command[0]: $!\n";
}
my $log = '';
while (<$output>) {
    print;
    $log .= $_;
}
close $output or exit 1;

my ($unused) = $log =~ /Manually-specified variables were not used by the project:\s*\n((?: +\S+\n)+)/;
my %unused = map { $_ => 1 } split ' ', $unused // '';
my %cached;
my $entries = read_file $cache;
$cached{$1} = { type => $2, value => $3 } while $entries =~ /^([\w.+-]+):(\w+)=(.*)$/mg;

sub meaning {
    local $_ = uc shift;
    s/^'(.*)'$/$1/;
    return /^(ON|YES|TRUE|Y|1)$/ ? 'ON' : /^(OFF|NO|FALSE|N|0|)$/ ? 'OFF' : $_;
}

# The option that upstream declares and that differs only in its first word, or in case.
sub relative_of {
    my ($name) = @_;
    my $rest = $name =~ s/^[^_]*_//r;
    my @declared = grep { !$unused{$_} && !/^CMAKE_/ } sort keys %cached;
    return (grep { /^([^_]*_)?(\Q$rest\E|\Q$name\E)$/i } @declared)[0];
}

my @faults;
shift @command while @command && $command[0] ne '--';
for (@command) {
    my ($name, $value) = /^-D([^=]+)=(.*)$/s or next;
    my $entry = $cached{$name};
    if ($unused{$name}) {
        my $relative = relative_of $name;
        push @faults, ["flavor `$flavor`: the build ignored the option `$name`",
            $relative ? "did you mean `$relative`?"
                      : 'remove it, or bind it to the versions that have it, as under `upstream."<< 2"`'];
    } elsif ($entry && $name !~ /^CMAKE_/ && $entry->{type} !~ /PATH/ && meaning($entry->{value}) ne meaning($value)) {
        push @faults, ["flavor `$flavor`: the build overrode the option `$name`: it is `$entry->{value}`, not `$value`",
            'see where upstream sets it with FORCE; it may depend on another option'];
    }
}

my $built = built_libraries $flavor;
my @sonames;
for my $library (@{ layout->{builds}{$flavor}{libraries} }) {
    my ($upstream, $declared) = @$library{qw(upstream soversion)};
    my $real = $built->{$upstream};
    if (!$real || $real->{output} eq '-') {
        push @faults, ["flavor `$flavor`: the build makes no shared library `$upstream`",
            'correct its `name` or `target`; if it is static, set `cmake.BUILD_SHARED_LIBS = true`'];
    } elsif ($library->{kind} ne 'plugin' && $real->{soversion} ne $declared) {
        my $file = "lib$library->{name}.so";
        push @sonames, ["flavor `$flavor`: upstream's source fixes the soname $file.$real->{soversion}, but the profile declares $file.$declared",
            "follow upstream with `soversion = \"$real->{soversion}\"`; to differ from it, a patch is needed, or `force-soversion = true`"];
    }
}
refuse profile => @faults;
refuse soname => @sonames;
