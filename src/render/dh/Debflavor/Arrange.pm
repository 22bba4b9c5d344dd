# Moves what each build installed under debian/tmp/BUILD to where Debian wants it, and to where no other
# flavor puts anything. Headers that all flavors share go to debian/tmp/common.
package Debflavor::Arrange;
use strict;
use warnings;
use Exporter 'import';
use File::Basename qw(basename dirname);
use File::Find 'find';
use File::Path qw(make_path remove_tree);
use Debflavor::DevFiles qw(cmake_configs mend_dev_files public_libraries);
use Debflavor::Flavors qw(libdir configuration files_under matches read_file write_file refuse);
use Debflavor::Libraries qw(check_libraries library_of new_file_name relink);

our @EXPORT_OK = qw(arrange debian_path);

sub move_file {
    my ($from, $to) = @_;
    make_path dirname $to;
    rename $from, $to or die "cannot move $from to $to: $!\n";
    return;
}

# Some upstreams install under /usr/local whatever the prefix.
sub leave_usr_local {
    my ($root) = @_;
    for my $path (files_under "$root/usr/local") {
        my $to = "$root/usr/$path";
        move_file "$root/usr/local/$path", $to;
        write_file $to, read_file($to) =~ s{/usr/local\b}{/usr}gr if $path =~ /\.(pc|cmake)$/;
    }
    return;
}

sub prune {
    my ($source, $build) = @_;
    for my $path (files_under $build->{root}) {
        next if $build->{tests_folder} && matches $path, [ $build->{tests_folder} ];
        my $library = library_of $build, $path;
        my $kind = $library ? $library->{kind} : '';
        unlink "$build->{root}/$path"
            if $path =~ /\.la$/
            || matches($path, $source->{not_installed})
            || matches(debian_path($path), $source->{not_installed})
            || matches($path =~ s{^usr/include/}{}r, $build->{absent_headers})
            || ($build->{plugins_only} && $kind ne 'plugin');
    }
    return;
}

sub content {
    my ($path) = @_;
    return -l $path ? 'link to ' . readlink $path : -e _ ? read_file $path : undef;
}

# The headers that are copies of source files. Unlike generated ones they are the same whichever
# flavors are built, so a build profile never changes the package that holds them.
sub shared_headers {
    my ($source, @flavors) = @_;
    my @roots = map { "$_->{root}/usr/include" } @flavors;
    my %installed = map { $_ => 1 } map { files_under $_ } @roots;
    my %sources = map { basename($_) => [] } keys %installed;
    my $wanted = sub {
        $File::Find::prune = 1 if m{^\./(debian/(build|tmp)|\.pc|\.git)$};
        push @{ $sources{ basename $_ } }, $_ if $sources{ basename $_ } && -f;
    };
    find({ wanted => $wanted, no_chdir => 1 }, '.');

    my (%shared, @repeated);
    for my $header (sort keys %installed) {
        next if matches $header, $source->{flavor_headers};
        my @contents = map { content "$_/$header" } @roots;
        my ($first) = grep { defined } @contents;
        my $is_same = !grep { !defined || $_ ne $first } @contents;
        my $is_copy = grep { read_file($_) eq $first } @{ $sources{ basename $header } };
        if (matches $header, $source->{shared_headers}) {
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
    my $libdir = libdir();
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
    my $libdir = libdir();
    my @paths = files_under $build->{root};
    my $configs = $build->{configs} = cmake_configs $build, @paths;
    my $public = $build->{libraries}[0]{folder} // $libdir;
    for my $path (@paths) {
        my ($name, $folder) = (basename($path), dirname($path));
        my ($config) = grep { index($path, "$_/") == 0 } sort { length $b <=> length $a } keys %$configs;
        my $to = debian_path($path);
        if (my $library = library_of $build, $path) {
            $to = "$library->{folder}/" . new_file_name($library, $name, -l "$build->{root}/$path");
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

# By way of another folder, since a file's new path may be another's old one.
sub move_files {
    my ($build, $files) = @_;
    my $root = $build->{root};
    make_path($root);
    rename $root, "$root.old" or die "cannot move $root: $!\n";
    for my $path (sort keys %$files) {
        my ($library, $target) = (library_of($build, $path), readlink "$root.old/$path");
        if (!$library || !defined $target) {
            move_file("$root.old/$path", "$root/$files->{$path}");
        } elsif ($library->{kind} eq 'plugin') {
            make_path("$root/$library->{folder}");
            symlink new_file_name($library, basename($target)), "$root/$files->{$path}";
        }
    }
    remove_tree("$root.old");
    for my $library (grep { $_->{kind} ne 'plugin' } @{ $build->{libraries} }) {
        relink($root, $library);
        write_file("$root/$library->{folder}/$_", read_file("debian/build/$build->{name}/.linker/$_")) for @{ $library->{implements} };
    }
    return;
}

sub share_header {
    my ($build, $common, $header) = @_;
    my ($own, $shared) = ("$build->{root}/$build->{include}/$header", "debian/tmp/common/$common/$header");
    move_file($own, $shared);
    return if $build->{include} eq $common;
    # The flavor's tree stays whole. A compiler may look for "name" beside a link's target, and so find
    # another flavor's header: one that includes in that way stays a file.
    my $text = read_file($shared);
    return $text =~ /(?:#\s*(?:include|import)\w*\b\s*|__has_include\w*\s*\(\s*)[^<\s]/
        ? write_file($own, $text)
        : symlink "/$common/$header", $own;
}

sub has_dev {
    my ($build) = @_;
    return !$build->{plugins_only} && public_libraries($build);
}

sub arrange {
    my (@builds) = @_;
    my $source = configuration();
    check_libraries($_) for @builds;
    leave_usr_local($_->{root}) for @builds;
    prune($source, $_) for @builds;
    my $common = $source->{shared_include};
    my $shared = $common ? shared_headers($source, grep { $_->{flavor} && has_dev($_) } @builds) : {};
    make_path('debian/tmp/common/usr/include') if $common;

    for my $build (@builds) {
        my $root = $build->{root};
        for my $library (@{ $build->{libraries} }) {
            $build->{renamed}{$_} = $library->{name} for @$library{qw(built upstream name)};
        }
        my @headers = files_under("$root/usr/include");
        my @shared = $build->{flavor} ? grep { $shared->{$_} } @headers : ();
        $build->{include} = $build->{upstream_paths} || !@headers ? 'usr/include'
            : @headers == @shared ? $common
            : "usr/include/$ENV{DEB_HOST_MULTIARCH}/" . (public_libraries($build))[0]{id};
        my ($files, $folders) = plan_moves($build);
        move_files($build, $files);
        share_header($build, $common, $_) for @shared;
        next if !has_dev($build);
        find({ wanted => sub { rmdir }, no_chdir => 1, bydepth => 1 }, "$root/usr/include") if -d "$root/usr/include";
        make_path("$root/usr/include");
        mend_dev_files($build, $files, $folders);
    }
    return;
}

1;
