# Reads debian/flavors.conf, and files.
package Debflavor::Flavors;
use strict;
use warnings;
use Exporter 'import';
use File::Basename 'dirname';
use File::Find 'find';
use File::Path 'make_path';
use Text::ParseWords 'shellwords';

our @EXPORT_OK = qw(libdir in_source configuration build_named files_under matches read_file write_file refuse);

# These fields hold one word. All others are lists, quoted as in a shell.
my @WORDS = qw(format shared_include flavor standalone upstream_paths plugins_only tests_folder library name id kind soversion
    force_soversion force_shared folder module upstream_module version_script crate header_folder cbindgen program);

sub libdir {
    return "usr/lib/$ENV{DEB_HOST_MULTIARCH}";
}

# The linker runs in other folders than the source's.
sub in_source {
    my ($path) = @_;
    return ($ENV{DEBFLAVOR_SOURCE} // '.') . "/$path";
}

sub read_file {
    my ($path) = @_;
    open my $file, '<:raw', $path or die "cannot read $path: $!\n";
    my $text = do { local $/ = undef; <$file> };
    close $file;
    return $text // '';
}

sub write_file {
    my ($path, $text) = @_;
    make_path(dirname($path));
    unlink $path;
    open my $file, '>:raw', $path or die "cannot write $path: $!\n";
    print $file $text;
    close $file or die "cannot write $path: $!\n";
    return;
}

sub paragraphs {
    require Dpkg::Control::Hash;
    my $text = read_file(in_source('debian/flavors.conf')) =~ s/\{multiarch\}/$ENV{DEB_HOST_MULTIARCH}/gr;
    my @paragraphs;
    open my $file, '<', \$text or die "cannot read debian/flavors.conf: $!\n";
    while ((my $fields = Dpkg::Control::Hash->new)->parse($file, 'debian/flavors.conf')) {
        my %paragraph = map { lc tr/-/_/r => [ shellwords($fields->{$_}) ] } keys %$fields;
        $paragraph{$_} = $paragraph{$_}[0] for grep { $paragraph{$_} } @WORDS;
        push @paragraphs, \%paragraph;
    }
    close $file;
    return @paragraphs;
}

sub with_lists {
    my ($paragraph, @names) = @_;
    return { (map { $_ => [] } @names), %$paragraph };
}

# The source's paragraph, with its builds. Each of those has the libraries and programs that follow it.
sub configuration {
    my ($first, @rest) = paragraphs();
    die "debian/flavors.conf has format $first->{format}, and this dh_debflavor knows 1\n" if $first->{format} ne '1';
    my $source = with_lists($first, qw(builds not_installed shared_headers flavor_headers common_package any_flavor_packages));
    for my $paragraph (@rest) {
        if (my $name = $paragraph->{flavor} // $paragraph->{standalone}) {
            my $build = with_lists($paragraph, qw(libraries programs absent_headers));
            push @{ $source->{builds} }, { %$build, name => $name, root => "debian/tmp/$name" };
        } elsif (my $upstream = $paragraph->{library}) {
            my $own = $paragraph->{name} // $upstream;
            my %defaults = (name => $own, id => $own, module => $own, upstream_module => $upstream, kind => 'public', folder => libdir());
            my $library = with_lists($paragraph, qw(public_flags link_flags headers implements));
            push @{ $source->{builds}[-1]{libraries} }, { %defaults, %$library, upstream => $upstream };
        } else {
            push @{ $source->{builds}[-1]{programs} }, $paragraph;
        }
    }
    return $source;
}

sub build_named {
    my ($name) = @_;
    return (grep { $_->{name} eq $name } @{ configuration()->{builds} })[0] // die "debian/flavors.conf has no build $name\n";
}

# Files and links, relative to the folder and sorted.
sub files_under {
    my ($folder) = @_;
    my @files;
    my $wanted = sub { push @files, substr $_, length($folder) + 1 if -l || !-d };
    find({ wanted => $wanted, no_chdir => 1 }, $folder) if -d $folder;
    @files = sort @files;
    return @files;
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
    return;
}

1;
