# Gives a flavor's libraries their names, without the build system's help: the soname as each is linked, and the
# file names once it is installed.
#
# A build system may tell beforehand what it makes, in debian/build/BUILD/libraries.txt. A line there holds upstream's
# name for a library, the name that follows "lib" in its file, and its soversion and version, each after a `=`.
# The linker enters those that it knows by name.
package Debflavor::Libraries;
use strict;
use warnings;
use Exporter 'import';
use Fcntl ':flock';
use File::Basename qw(basename dirname);
use Debflavor::Flavors qw(in_source read_file write_file refuse);

our @EXPORT_OK = qw(check_libraries link_flags prepare_link identify library_of new_file_name relink);

sub list_path {
    my ($build) = @_;
    return in_source("debian/build/$build->{name}/libraries.txt");
}

# Sets `built`, `built_soversion` and `built_version` of each library that is in the list.
sub identify {
    my ($build) = @_;
    for (-e list_path($build) ? split /\n/, read_file(list_path($build)) : ()) {
        my ($upstream, @facts) = /^(\S+) (\S+) =(\S*) =(\S*)$/ or next;
        @$_{qw(built built_soversion built_version)} = @facts for grep { $_->{upstream} eq $upstream } @{ $build->{libraries} };
    }
    return;
}

# Only a plugin's file need not begin with "lib". A foo.so beside libfoo.so is something else, such as a Python module.
sub is_file_of {
    my ($library, $name, $path) = @_;
    my $prefix = $library->{kind} eq 'plugin' ? '(lib)?' : 'lib';
    my $pattern = quotemeta($name // return 0) =~ s/\\\*/.*/gr;
    return scalar(basename($path) =~ /^$prefix$pattern\.so(\.|$)/);
}

sub library_of {
    my ($build, $path) = @_;
    my @found = grep { is_file_of($_, $_->{built}, $path) } @{ $build->{libraries} };
    # A library's own entry wins over a set that takes it in.
    return (grep({ $_->{built} !~ /\*/ } @found), @found)[0];
}

sub soname {
    my ($library) = @_;
    return "lib$library->{name}.so.$library->{soversion}";
}

sub check_libraries {
    my ($build) = @_;
    identify($build);
    my (@missing, @sonames);
    for my $library (@{ $build->{libraries} }) {
        my ($theirs, $file) = ($library->{built_soversion}, "lib$library->{name}.so");
        if (!defined $library->{built}) {
            push @missing, ["flavor `$build->{name}`: the build makes no shared library `$library->{upstream}`",
                'correct its `name` or `target`; if it is static, turn on upstream\'s option for shared libraries, or set `force-shared`'];
        } elsif ($library->{kind} ne 'plugin' && !$library->{force_soversion} && length $theirs && $theirs ne $library->{soversion}) {
            push @sonames, ["flavor `$build->{name}`: upstream's source fixes the soname $file.$theirs, but the profile declares " . soname($library),
                "follow upstream with `soversion = \"$theirs\"`; to differ from it, a patch is needed, or `force-soversion = true`"];
        }
    }
    refuse(profile => @missing);
    return refuse(soname => @sonames);
}

# The linker's own flags for a library, but for its soname.
sub link_flags {
    my ($build, $library) = @_;
    return @{ $library->{link_flags} } if !$library->{version_script};
    my $script = in_source("debian/build/$build->{name}/$library->{name}.map");
    write_file($script, "$library->{version_script}\n");
    return (@{ $library->{link_flags} }, "--version-script=$script");
}

sub enter {
    my ($build, $output, $soname) = @_;
    my ($stem, $version) = basename($output) =~ /^(?:lib)?(.+?)\.so(?:\.([\w.]+))?$/ or return;
    my ($library) = grep { !defined $_->{built} && (is_file_of($_, $_->{upstream}, $output) || is_file_of($_, $_->{name}, $output)) }
        @{ $build->{libraries} } or return;
    $stem = $library->{upstream} if $library->{upstream} =~ /\*/;
    my $soversion = ($soname // '') =~ /\.so\.(.+)/ ? $1 : '';
    $version = '' if ($version // '') eq $soversion || !defined $version;
    open my $list, '>>', list_path($build) or die "cannot write libraries.txt: $!\n";
    flock $list, LOCK_EX;
    print $list "$library->{upstream} $stem =$soversion =$version\n";
    close $list or die "cannot write libraries.txt: $!\n";
    return identify($build);
}

# What to add to the linker's arguments as it makes the shared object `$output`, if that is one of the libraries.
sub prepare_link {
    my ($build, $output, $old_soname) = @_;
    identify($build);
    enter($build, $output, $old_soname) if !library_of($build, $output);
    my $library = library_of($build, $output) // return;
    my $soname = $library->{kind} ne 'plugin' ? soname($library) : $old_soname && new_file_name($library, $old_soname);
    # Upstream's tests ask for the new soname, in the folder where they would find the old one.
    if ($soname && $soname ne ($old_soname // '') && $soname ne basename($output)) {
        unlink dirname($output) . "/$soname";
        symlink basename($output), dirname($output) . "/$soname" or die "cannot link $soname: $!\n";
    }
    return (link_flags($build, $library), $soname ? "-soname=$soname" : ());
}

# The new name of a library's file or link. The file is named after the soname, so that two sonames never share one.
sub new_file_name {
    my ($library, $name, $is_link) = @_;
    return $name =~ s/\Q$library->{built}\E(?=\.so(\.|$))/$library->{name}/r if $library->{kind} eq 'plugin';
    return $name =~ /\.so$/ ? "lib$library->{name}.so" : soname($library) if $is_link;
    my $version = $library->{built_version};
    $version = "$library->{soversion}.$version" =~ s/\.$//r if index("$version.", "$library->{soversion}.") != 0;
    return "lib$library->{name}.so.$version";
}

# Makes the links to a library anew, once its file has its new name and place.
sub relink {
    my ($root, $library) = @_;
    my $folder = "$root/$library->{folder}";
    my ($file, $soname) = (new_file_name($library, ''), soname($library));
    return if !-f "$folder/$file";
    refuse(profile => ["$file was linked without its soname $soname", 'let the compiler find its linker through COMPILER_PATH: take out any `--ld-path` or `-B`'])
        if `LC_ALL=C readelf --dynamic $folder/$file` !~ /soname: \[\Q$soname\E\]/;
    my %links = ($file eq $soname ? () : ($soname => $file), $library->{kind} eq 'public' ? ("lib$library->{name}.so" => $soname) : ());
    unlink map { "$folder/$_" } keys %links;
    symlink $links{$_}, "$folder/$_" or die "cannot link $folder/$_: $!\n" for sort keys %links;
    return;
}

1;
