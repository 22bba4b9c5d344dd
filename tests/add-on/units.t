#!/usr/bin/perl
# The functions of the debhelper add-on.
use strict;
use warnings;
use File::Temp 'tempdir';
use Test::More;
use Debflavor::Arrange 'debian_path';
use Debflavor::DevFiles 'cmake_configs';
use Debflavor::Flavors qw(build_named configuration matches write_file);
use Debflavor::Libraries qw(library_of new_file_name);

local $ENV{DEB_HOST_MULTIARCH} = 'triplet';
local $ENV{DEBFLAVOR_SOURCE} = tempdir(CLEANUP => 1);

write_file("$ENV{DEBFLAVOR_SOURCE}/debian/flavors.conf", <<~'END');
    # A comment.
    Format: 1
    Not-Installed: usr/lib/{multiarch}/*.a 'usr/a b'

    Flavor: fast
    Packages: libfoo-fast1 libfoo-fast-dev

    Library: foo
    Name: foo-fast
    Soversion: 0
    END
is_deeply(configuration()->{not_installed}, [ 'usr/lib/triplet/*.a', 'usr/a b' ], 'lists are quoted as in a shell');
my $build = build_named('fast');
is_deeply([ @{ $build->{libraries}[0] }{qw(upstream id module kind folder soversion)} ],
    [qw(foo foo-fast foo-fast public usr/lib/triplet 0)], 'a library has defaults');
write_file("$ENV{DEBFLAVOR_SOURCE}/debian/flavors.conf", "Format: 2\n");
like(eval { configuration() } // $@, qr/has format 2/, 'a newer format is refused');

for (map { [split] } split /\n/, <<~'END') {
    usr/lib/libfoo.so.1           usr/lib/triplet/libfoo.so.1
    usr/lib64/foo/x.so            usr/lib/triplet/foo/x.so
    usr/share/pkgconfig/foo.pc    usr/lib/triplet/pkgconfig/foo.pc
    usr/man/man1/foo.1            usr/share/man/man1/foo.1
    usr/etc/foo.conf              etc/foo.conf
    usr/lib/foo/data              usr/lib/foo/data
    END
    is(debian_path($_->[0]), $_->[1], "the place of $_->[0]");
}

ok(matches('usr/share/doc/foo/a/b', ['usr/share/doc/*']), 'a pattern takes in what its folder holds');
ok(!matches('usr/lib/x/libfoo.a', ['usr/*.a']), 'a star stops at a slash');
ok(!matches('usr/libxa', ['usr/lib.a']), 'a dot is a dot');

# Upstream's version, the profile's soversion, the file or link, and its new name.
for (map { [split] } split /\n/, <<~'END') {
    1.2.3  1    file  libfoo.so.1.2.3  libbar.so.1.2.3
    1.2.3  2    file  libfoo.so.1.2.3  libbar.so.2.1.2.3
    12.0   1    file  libfoo.so.12.0   libbar.so.1.12.0
    -      0    file  libfoo.so        libbar.so.0
    1.2.3  1    link  libfoo.so        libbar.so
    1.2.3  2    link  libfoo.so.1      libbar.so.2
    END
    my ($version, $soversion, $kind, $old, $new) = @$_;
    my $library = { kind => 'public', name => 'bar', built => 'foo', built_version => $version =~ s/-//r, soversion => $soversion };
    is(new_file_name($library, $old, $kind eq 'link'), $new, "the $kind $old under the soversion $soversion");
}
is(new_file_name({ kind => 'plugin', name => 'foo-x', built => 'foo' }, 'foo.so'), 'foo-x.so', 'a plugin keeps its form');

$build->{libraries}[0]{built} = 'foo';
ok(library_of($build, 'a/libfoo.so.1'), 'a library is known by its file');
ok(!library_of($build, $_), "$_ is not the library") for qw(foo.so libfoo2.so libfoo.sox libfoo.a);
is(cmake_configs($build, 'usr/share/Foo/FooConfig.cmake')->{'usr/share/Foo'}{folder},
    'usr/lib/triplet/cmake/foo-fast/upstream', "a flavor's CMake config is out of the way of upstream's name");

@$build{qw(include renamed)} = ('usr/include/triplet/foo-fast', { foo => 'foo-fast' });
my %moved = ('usr/include' => $build->{include}, 'usr/lib' => 'usr/lib/triplet');
is(Debflavor::DevFiles::mend_pkg_config($build, <<~'OLD', sub { $moved{ $_[0] } }, { base => 'base-fast' }), <<~'NEW', 'a .pc file follows its files');
    prefix=/usr
    libdir=${prefix}/lib
    Requires: zlib, base >= 1
    Libs: -L${libdir} -lfoo -lm
    Cflags: -I/usr/include -march=native
    OLD
    prefix=/usr
    libdir=${prefix}/lib/triplet
    Requires: zlib, base-fast >= 1
    Libs: -L${libdir} -lfoo-fast -lm
    Cflags: -I${prefix}/include/triplet/foo-fast
    NEW

done_testing();
