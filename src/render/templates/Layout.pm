# What the helpers share: the layout of the flavors, and files.
package Layout;

use strict;
use warnings;
use Exporter 'import';
use File::Basename 'dirname';
use File::Find 'find';
use File::Path 'make_path';
use JSON::PP ();

our @EXPORT = qw($MULTIARCH layout built_libraries files_under matches read_file write_file refuse);
our $MULTIARCH = $ENV{DEB_HOST_MULTIARCH} // `dpkg-architecture -qDEB_HOST_MULTIARCH` =~ s/\n//r;

sub read_file {
    my ($path) = @_;
    open my $file, '<:raw', $path or die "cannot read $path: $!\n";
    local $/;
    return <$file> // '';
}

sub write_file {
    my ($path, $text) = @_;
    make_path dirname $path;
    unlink $path;
    open my $file, '>:raw', $path or die "cannot write $path: $!\n";
    print $file $text;
    close $file or die "cannot write $path: $!\n";
}

sub layout {
    return JSON::PP->new->relaxed->decode(read_file('debian/flavors/layout') =~ s/\{multiarch\}/$MULTIARCH/gr);
}

# What CMake made of each library, by upstream's name. A Cargo build has no such list.
sub built_libraries {
    my $list = "debian/build/$_[0]/libraries.txt";
    my %built;
    for (-e $list ? split /\n/, read_file($list) : ()) {
        my ($upstream, $output, undef, $soversion) = split;
        $built{$upstream} = { output => $output, soversion => $soversion =~ s/^=//r };
    }
    return \%built;
}

# Files and links, relative to the folder and sorted.
sub files_under {
    my ($folder) = @_;
    my @files;
    my $wanted = sub { push @files, substr $_, length($folder) + 1 if -l || !-d };
    find({ wanted => $wanted, no_chdir => 1 }, $folder) if -d $folder;
    return sort @files;
}

# Whether a pattern names the path, or a folder that holds it.
sub matches {
    my ($path, $patterns) = @_;
    my %wildcard = ('*' => '[^/]*', '?' => '[^/]', '[' => '[', ']' => ']', '-' => '-');
    for (@$patterns) {
        my $regex = s{/$}{}r =~ s{(\W)}{$wildcard{$1} // quotemeta $1}ger;
        return 1 if $path =~ m{^$regex(/|$)};
    }
    return 0;
}

# Ends the build for faults of one kind, each a message and a hint.
sub refuse {
    my ($kind, @faults) = @_;
    print STDERR "$kind error: $_->[0]\nhint: $_->[1]\n" for @faults;
    exit 1 if @faults;
}

1;
