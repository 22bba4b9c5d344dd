#!/usr/bin/perl
# cargo-library OUTPUT LINKER-FLAG... -- CARGO-FLAG...
# Builds a crate as a shared library. rustc ignores a version script beside its own, so where there
# is one, the crate is built as a static library and the C compiler links it.

use strict;
use warnings;
use File::Basename 'dirname';
use File::Copy 'copy';
use File::Path 'make_path';
use JSON::PP 'decode_json';

my ($output, @link) = shift @ARGV;
push @link, shift @ARGV while $ARGV[0] ne '--';
shift @ARGV;
unshift @link, split ' ', $ENV{LDFLAGS} // '';
my $is_static = grep { /--version-script/ } @link;

my @cargo = (qw(cargo rustc --release --lib --message-format=json), @ARGV);
push @cargo, $is_static
    ? qw(--crate-type=staticlib -- --print=native-static-libs)
    : (qw(--crate-type=cdylib --), (map { "-Clink-arg=$_" } @link), $ENV{CC} ? "-Clinker=$ENV{CC}" : ());

$| = 1;
print "RUSTFLAGS=$ENV{RUSTFLAGS} @cargo\n";
open my $messages, '-|', @cargo or die "cannot run cargo: $!\n";
my ($built, @native);
while (<$messages>) {
    my $message = eval { decode_json $_ } or next;
    if ($message->{reason} eq 'compiler-artifact') {
        $built = $_ for grep { $is_static ? /\.a$/ : /\.so$/ } @{ $message->{filenames} };
    } elsif ($message->{reason} eq 'compiler-message') {
        @native = split ' ', $1 if $message->{message}{message} =~ /^native-static-libs: (.*)/;
        utf8::encode(my $text = $message->{message}{rendered} // '');
        print $text;
    }
}
close $messages or exit 1;

make_path dirname $output;
if ($is_static) {
    my @command = ($ENV{CC} // 'cc', '-shared', '-o', $output, '-Wl,--whole-archive', $built,
        '-Wl,--no-whole-archive,--gc-sections,--as-needed,-z,defs', @link, @native);
    print "@command\n";
    system(@command) == 0 or exit 1;
} else {
    copy $built, $output or die "cannot copy $built: $!\n";
}
