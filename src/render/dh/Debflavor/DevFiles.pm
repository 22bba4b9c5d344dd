# Keeps a flavor's .pc files and CMake configs true after its files have moved, gives them names
# that no other flavor has, and writes those that upstream lacks.
package Debflavor::DevFiles;

use strict;
use warnings;
use Exporter 'import';
use File::Basename qw(basename dirname);
use File::Path qw(make_path remove_tree);
use File::Spec ();
use Debflavor::Flavors qw(libdir files_under read_file write_file);

our @EXPORT_OK = qw(cmake_configs mend_dev_files public_libraries);

sub public_libraries {
    my ($build) = @_;
    return grep { $_->{kind} eq 'public' } @{ $build->{libraries} };
}

# A file of dev/, with its @NAMES@ filled in, and without the mark that a copy has.
sub template {
    my ($name, %values) = @_;
    return read_file("$ENV{DEBFLAVOR_ADD_ON}/dev/$name") =~ s/\A#.*\n//r =~ s/@([A-Z]+)@/$values{$1}/gr;
}

sub upstream_version {
    my ($version) = `dpkg-parsechangelog -SVersion` =~ /^(?:\d+:)?(\d+(?:\.\d+){0,3})/;
    return $version // 0;
}

# By the folder that upstream installs it in: each config's file, its names and its new folder.
sub cmake_configs {
    my ($build, @paths) = @_;
    my %configs;
    my $libdir = libdir();
    for my $path (@paths) {
        my ($name) = basename($path) =~ /^(.+?)(?:Config|-config)\.cmake$/ or next;
        next if $path =~ m{^usr/share/doc/};
        my ($library) = grep { lc $name eq lc $_->{upstream} || lc $name eq lc $_->{built} } public_libraries $build;
        my $new = $build->{upstream_paths} ? $name : $library ? $library->{id} : "$name-$build->{name}";
        # find_package(foo) looks into every foo*/, so it must not meet foo's config in a flavor's folder.
        my $folder = "$libdir/cmake/$new" . ($build->{upstream_paths} ? '' : '/upstream');
        $folder = dirname $path if $build->{upstream_paths} && $path =~ m{^\Q$libdir\E/cmake/};
        $configs{ dirname $path } //= { file => basename($path), name => $name, new => $new, folder => $folder };
    }
    return \%configs;
}

sub normal_path {
    my ($path) = @_;
    my @parts;
    for (grep { length && $_ ne '.' } split m{/}, $path) {
        $_ eq '..' ? pop @parts : push @parts, $_;
    }
    return join '/', @parts;
}

sub mend_pkg_config {
    my ($build, $text, $relocate, $modules) = @_;
    my (%old, %new);
    my $expand = sub { my ($value, $variables) = @_; $value =~ s/\$\{(\w+)\}/$variables->{$1} \/\/ ''/ger };
    my $mend = sub {
        my ($value) = @_;
        my $was = $expand->($value, \%old);
        my $to = $was =~ m{^/} && $relocate->(normal_path $was) or return $value;
        return $value if normal_path($expand->($value, \%new)) eq $to;
        return ($new{prefix} // '') eq '/usr' ? $to =~ s{^usr}{\${prefix}}r : "/$to";
    };
    my @lines = split /\n/, $text;
    for (@lines) {
        if (my ($name, $value) = /^(\w+)\s*=\s*(.*?)\s*$/) {
            my $mended = $mend->($value);
            ($old{$name}, $new{$name}) = ($expand->($value, \%old), $expand->($mended, \%new));
            $_ = "$name=$mended";
        } elsif (/^(Libs|Cflags)/i) {
            s/\s-m(arch|cpu|tune)=native\b//g;
            s/(?<=[\s:]-[IL])(\S+)/$mend->("$1")/ge;
            s/(?<=[\s:]-l)(\S+)/$build->{renamed}{$1} \/\/ $1/ge;
        } elsif (/^Requires/) {
            s/(?<=[\s:,])([^\s,]+)/$modules->{$1} \/\/ $1/ge;
        }
    }
    $text = join '', map { "$_\n" } @lines;
    # Upstream may count on the compiler's own folders.
    my $flags = $expand->($text, \%new);
    my ($include, $folder) = ($build->{include}, (public_libraries $build)[0]{folder});
    if ($include ne 'usr/include' && $flags !~ m{-I/\Q$include\E/?\s}) {
        $text =~ s{^Cflags:}{Cflags: -I/$include}mi or $text .= "Cflags: -I/$include\n";
    }
    $text =~ s{^Libs:}{Libs: -L/$folder}m if $folder ne libdir() && $flags !~ m{-L/\Q$folder\E/?\s};
    return $text;
}

sub new_pkg_config {
    my ($build, $library) = @_;
    return template('library.pc', MODULE => $library->{module}, NAME => $library->{name}, VERSION => upstream_version(),
        FOLDER => $library->{folder} =~ s{^usr/}{}r, INCLUDE => $build->{include} =~ s{^usr/}{}r,
        FLAGS => join '', map { " $_" } @{ $library->{public_flags} });
}

sub mend_pkg_configs {
    my ($build, $relocate) = @_;
    my $folder = "$build->{root}/" . libdir() . '/pkgconfig';
    my %texts = map { s/\.pc$//r => read_file "$folder/$_" } grep { /\.pc$/ && -e "$folder/$_" } files_under $folder;
    my %modules = map { $_ => $build->{upstream_paths} ? $_ : "$_-$build->{name}" } keys %texts;
    my %source_of;
    for my $library (public_libraries $build) {
        my ($own) = ((grep { $texts{$_} } @$library{qw(module upstream_module)}),
            grep { $texts{$_} =~ /^Libs:[^\n]*?(?<!\S)-l\Q$library->{built}\E(?!\S)/m } sort keys %texts);
        $source_of{ $library->{module} } = $own // next;
        $modules{$own} = $library->{module} if !$build->{upstream_paths};
    }
    remove_tree($folder);
    $_ = mend_pkg_config $build, $_, $relocate, \%modules for values %texts;
    write_file "$folder/$modules{$_}.pc", $texts{$_} for keys %texts;
    for my $library (public_libraries $build) {
        my $source = $source_of{ $library->{module} };
        write_file "$folder/$library->{module}.pc", $source ? $texts{$source} : new_pkg_config $build, $library;
    }
    return;
}

sub mend_cmake {
    my ($build, $from, $to, $relocate) = @_;
    local $_ = read_file "$build->{root}/$to";
    my ($was, $now) = (dirname($from), dirname($to));
    s{(\$\{(?:_IMPORT_PREFIX|PACKAGE_PREFIX_DIR)\}|(?<![\w\}])/usr)(/[\w.+/-]+)}{
        my ($prefix, $rest) = ($1, $2);
        my $path = $relocate->(normal_path "usr$rest");
        $prefix . ($path ? substr $path, length 'usr' : $rest)
    }ge;
    s{(\$\{CMAKE_CURRENT_LIST_DIR\})(/\.\.[\w.+/-]*)}{
        my ($here, $path) = ($1, normal_path "$was$2");
        "$here/" . File::Spec->abs2rel('/' . ($relocate->($path) // $path), "/$now")
    }ge;
    for my $library (grep { $_->{kind} ne 'plugin' } @{ $build->{libraries} }) {
        s/(IMPORTED_SONAME\w* ")(?:lib)?\Q$library->{built}\E\.so[\w.]*/$1lib$library->{name}.so.$library->{soversion}/g;
    }
    my $step = qq{get_filename_component(_IMPORT_PREFIX "\${_IMPORT_PREFIX}" PATH)\n};
    my $depth = () = $now =~ m{/}g;
    s/(?:\Q$step\E)+/$step x $depth/e;
    # Programs are in a package of their own, which need not be installed.
    s/^list\(APPEND _\w*import_check_files_for_\S+ "\$\{_IMPORT_PREFIX\}\/s?bin\/.*\n//mgi;
    if ($build->{include} ne 'usr/include') {
        my $include = $build->{include} =~ s/^usr/\${_IMPORT_PREFIX}/r;
        # After upstream's own properties, which may name only folders below it.
        s{^(add_library\((\S+) \w+ IMPORTED\)\n(?:\s*set_target_properties\(\2 PROPERTIES\n(?:  .*\n)*\)\n)?)}
         {$1set_property(TARGET $2 APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES "$include")\n}mg
            if /_IMPORT_PREFIX/;
    }
    return write_file "$build->{root}/$to", $_;
}

# The config under the flavor's name, which hands over to upstream's.
sub wrap_cmake_config {
    my ($build, $config) = @_;
    my $name = $config->{name};
    my $stem = "$build->{root}/" . dirname($config->{folder}) . '/' . lc $config->{new};
    my $include = sub {
        return <<~END;
            get_filename_component(_flavor_folder "\${CMAKE_CURRENT_LIST_FILE}" REALPATH)
            get_filename_component(_flavor_folder "\${_flavor_folder}" DIRECTORY)
            include("\${_flavor_folder}/upstream/$_[0]")
            END
    };
    write_file "$stem-config.cmake", <<~END . $include->($config->{file});
        foreach(_flavor_suffix FIND_COMPONENTS FIND_REQUIRED FIND_QUIETLY)
          set(${name}_\${_flavor_suffix} \${\${CMAKE_FIND_PACKAGE_NAME}_\${_flavor_suffix}})
        endforeach()
        END
    my ($version) = grep { /(Version|-version)\.cmake$/ } files_under "$build->{root}/$config->{folder}";
    write_file "$stem-config-version.cmake", $include->($version) if $version;
    return;
}

sub new_cmake_config {
    my ($build) = @_;
    my @libraries = public_libraries $build;
    my $id = $libraries[0]{id};
    my ($libdir, $config) = (libdir(), '');
    for my $library (@libraries) {
        my $include = $build->{include} =~ s/^usr/\${_flavor_prefix}/r;
        my ($target, $plain) = map { "${_}::$_" } @$library{qw(id upstream)};
        my ($cflags) = read_file("$build->{root}/$libdir/pkgconfig/$library->{module}.pc") =~ /^Cflags:(.*)/mi;
        my @flags = split ' ', $cflags // '';
        $config .= template('config.cmake', ID => $library->{id}, FOLDER => $library->{folder} =~ s{^usr/}{}r,
            SONAME => "lib$library->{name}.so.$library->{soversion}",
            INCLUDES => join(';', $include, map { /^-I\$\{includedir\}(\/.+)/ ? "$include$1" : () } @flags),
            OPTIONS => join ';', grep { !/^-I|["\$\\]/ } @flags);
        $config .= <<~END if $plain ne $target;
            if(NOT TARGET $plain)
              add_library($plain INTERFACE IMPORTED)
              set_target_properties($plain PROPERTIES INTERFACE_LINK_LIBRARIES $target)
            endif()
            END
    }
    my $stem = "$build->{root}/$libdir/cmake/$id/" . lc $id;
    write_file "$stem-config.cmake", $config;
    return write_file "$stem-config-version.cmake", template('config-version.cmake', VERSION => upstream_version());
}

sub mend_dev_files {
    my ($build, $files, $folders) = @_;
    my $libdir = libdir();
    my $relocate = sub { $files->{ $_[0] } // $folders->{ $_[0] } };
    mend_pkg_configs $build, $relocate;
    for my $from (grep { $files->{$_} =~ m{^\Q$libdir\E/cmake/.*\.cmake$} } sort keys %$files) {
        mend_cmake $build, $from, $files->{$from}, $relocate;
    }
    my @configs = values %{ $build->{configs} };
    wrap_cmake_config $build, $_ for $build->{upstream_paths} ? () : @configs;

    my ($first) = public_libraries $build;
    my $is_alternative = $first->{folder} ne $libdir;
    new_cmake_config $build if !@configs || ($is_alternative && !grep { $_->{new} eq $first->{id} } @configs);
    make_path "$build->{root}/$libdir/cmake/$first->{name}" if $is_alternative;
    return;
}

1;
