#!/usr/bin/perl
# arrange BUILD...
# Moves what each build installed under debian/tmp/BUILD to where Debian wants it and where no other
# flavor puts anything. Headers that all flavors share go to debian/tmp/common.

use strict;
use warnings;
use lib 'debian/helpers';
use File::Basename qw(basename dirname);
use File::Find 'find';
use File::Path 'make_path';
use Layout;
use DevFiles;

my $layout = layout;
my $libdir = "usr/lib/$MULTIARCH";

sub move_file {
    my ($from, $to) = @_;
    make_path dirname $to;
    rename $from, $to or die "cannot move $from to $to: $!\n";
}

sub library_of {
    my ($build, $path) = @_;
    return (grep { basename($path) =~ /^(lib)?\Q$_->{name}\E\.so(\.|$)/ } @{ $build->{libraries} })[0];
}

# Some upstreams install under /usr/local whatever the prefix.
sub leave_usr_local {
    my ($root) = @_;
    for my $path (files_under "$root/usr/local") {
        my $to = "$root/usr/$path";
        move_file "$root/usr/local/$path", $to;
        write_file $to, read_file($to) =~ s{/usr/local\b}{/usr}gr if $path =~ /\.(pc|cmake)$/;
    }
}

sub prune {
    my ($build) = @_;
    for my $path (files_under $build->{root}) {
        my $library = library_of $build, $path;
        my $kind = $library ? $library->{kind} : '';
        unlink "$build->{root}/$path"
            if $path =~ /\.la$/
            || matches($path, $layout->{not_installed})
            || matches(debian_path($path), $layout->{not_installed})
            || matches($path =~ s{^usr/include/}{}r, $build->{absent_headers})
            || ($build->{plugins_only} && $kind ne 'plugin')
            || ($kind eq 'private' && $path =~ /\.so$/);
    }
}

sub content {
    my ($path) = @_;
    return -l $path ? 'link to ' . readlink $path : -e _ ? read_file $path : undef;
}

# The headers that are copies of source files. Unlike generated ones they are the same whichever
# flavors are built, so a build profile never changes the package that holds them.
sub shared_headers {
    my @roots = map { "$_->{root}/usr/include" } @_;
    my %installed = map { $_ => 1 } map { files_under $_ } @roots;
    my %sources = map { basename($_) => [] } keys %installed;
    my $wanted = sub {
        $File::Find::prune = 1 if m{^\./(debian/(build|tmp)|\.pc|\.git)$};
        push @{ $sources{ basename $_ } }, $_ if $sources{ basename $_ } && -f;
    };
    find({ wanted => $wanted, no_chdir => 1 }, '.');

    my (%shared, @repeated);
    for my $header (sort keys %installed) {
        next if matches $header, $layout->{flavor_headers};
        my @contents = map { content "$_/$header" } @roots;
        my ($first) = grep { defined } @contents;
        my $is_same = !grep { !defined || $_ ne $first } @contents;
        my $is_copy = grep { read_file($_) eq $first } @{ $sources{ basename $header } };
        if (matches $header, $layout->{shared_headers}) {
            refuse profile => ["the header $header differs between flavors", 'take it out of `shared-headers`'] if !$is_same;
            $shared{$header} = 1;
        } elsif ($is_copy && !$is_same) {
            print "review: the header $header is not in every flavor alike; list it in `flavor-headers`\n";
        } elsif ($is_copy) {
            $shared{$header} = 1;
        } elsif ($is_same && @roots > 1) {
            push @repeated, $header;
        }
    }
    print "review: the generated @repeated came out alike in each flavor; `shared-headers` would ship them once\n" if @repeated;
    return \%shared;
}

# Where Debian keeps what upstream installs in lib, lib64 and other places of its own.
sub debian_path {
    local $_ = shift;
    s{^usr/(doc|man|info)/}{usr/share/$1/};
    s{^usr/etc/}{etc/};
    s{^usr/(lib|lib32|lib64|share)/pkgconfig/}{$libdir/pkgconfig/};
    s{^usr/lib(32|64)/}{$libdir/};
    s{^usr/lib/(?=[^/]+\.(a|so[\d.]*)$)}{$libdir/};
    return $_;
}

# The new path of each file, and of each folder that .pc files and CMake configs may name.
sub plan_moves {
    my ($build) = @_;
    my (%files, %folders);
    my @paths = files_under $build->{root};
    my $configs = $build->{configs} = cmake_configs $build, @paths;
    my $public = $build->{libraries}[0]{folder} // $libdir;
    for my $path (@paths) {
        my ($name, $folder) = (basename($path), dirname($path));
        my ($config) = grep { index($path, "$_/") == 0 } sort { length $b <=> length $a } keys %$configs;
        my $to = debian_path $path;
        if (my $library = library_of $build, $path) {
            $to = "$library->{folder}/$name";
            $folders{$folder} = $library->{folder} if $library->{kind} eq 'public';
        } elsif ($config && ($name =~ /\.cmake$/ || $config =~ m{/cmake/})) {
            $to = $configs->{$config}{folder} . substr $path, length $config;
            $folders{$config} = $configs->{$config}{folder};
        } elsif ($path =~ m{^usr/include/(.*)}) {
            $to = "$build->{include}/$1";
            $folders{$folder} = $build->{include} . substr $folder, length 'usr/include';
            $folders{$folder} = $build->{include} . substr $folder, length 'usr/include'
                while ($folder = dirname $folder) =~ m{^usr/include};
        } elsif ($to =~ m{^\Q$libdir\E/lib([^/]+)\.a$} && !$build->{upstream_paths}) {
            $to = "$public/lib" . ($build->{renamed}{$1} // "$1-$build->{name}") . '.a';
        }
        $files{$path} = $to;
    }
    return (\%files, \%folders);
}

my @builds = map { { %{ $layout->{builds}{$_} }, name => $_, root => "debian/tmp/$_" } } @ARGV;
leave_usr_local $_->{root} for @builds;
prune $_ for @builds;
my @with_dev = grep { $_->{has_dev} } @builds;
my $common = $layout->{shared_include};
my $shared = $common ? shared_headers grep { $_->{is_flavor} } @with_dev : {};
make_path 'debian/tmp/common/usr/include' if $common;

for my $build (@builds) {
    my $root = $build->{root};
    my $built = built_libraries $build->{name};
    for my $library (@{ $build->{libraries} }) {
        $library->{built} = $built->{ $library->{upstream} }{output} // $library->{upstream};
        $build->{renamed}{$_} = $library->{name} for @$library{qw(built upstream name)};
    }
    my @headers = files_under "$root/usr/include";
    my @shared = $build->{is_flavor} ? grep { $shared->{$_} } @headers : ();
    my $has_own_tree = !$build->{upstream_paths} && @headers > @shared;
    $build->{include} = $has_own_tree ? $build->{own_include} : @shared && !$build->{upstream_paths} ? $common : 'usr/include';

    my ($files, $folders) = plan_moves $build;
    # By way of another folder, since a file's new path may be another's old one.
    rename $root, "$root.old" or die "cannot move $root: $!\n";
    move_file "$root.old/$_", "$root/$files->{$_}" for sort keys %$files;
    File::Path::remove_tree "$root.old";
    for my $header (@shared) {
        my ($own, $shared) = ("$root/$build->{include}/$header", "debian/tmp/common/$common/$header");
        move_file $own, $shared;
        next if $build->{include} eq $common;
        # The flavor's tree stays whole. A compiler may look for "name" beside a link's target, and so find
        # another flavor's header: one that includes in that way stays a file.
        my $text = read_file $shared;
        $text =~ /(?:#\s*(?:include|import)\w*\b\s*|__has_include\w*\s*\(\s*)[^<\s]/
            ? write_file($own, $text)
            : symlink("/$common/$header", $own);
    }
    next if !$build->{has_dev};
    find({ wanted => sub { rmdir }, no_chdir => 1, bydepth => 1 }, "$root/usr/include") if -d "$root/usr/include";
    make_path "$root/usr/include";
    mend_dev_files $build, $files, $folders;
}
