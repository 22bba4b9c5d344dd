#!/usr/bin/perl
# A flavor gets its names whatever builds it: no build system is told of them.
use strict;
use warnings;
use Cwd 'abs_path';
use File::Temp 'tempdir';
use Test::More;
use Debflavor::Flavors qw(files_under write_file);

local $ENV{DEBFLAVOR_ADD_ON} = abs_path('src/render/dh');
local $ENV{PATH} = "$ENV{DEBFLAVOR_ADD_ON}:/usr/bin";
local $ENV{DEBFLAVOR_BUILD} = 'fast';
chomp(local $ENV{DEB_HOST_MULTIARCH} = `dpkg-architecture -qDEB_HOST_MULTIARCH`);
my $libdir = "usr/lib/$ENV{DEB_HOST_MULTIARCH}";

my $by_hand = '$CC -shared -fPIC $FLAGS -Wl,-soname,libfoo.so.1 -o libfoo.so.1.2.3 foo.c && ln -s libfoo.so.1.2.3 libfoo.so
    $CC $FLAGS -o user user.c -L. -lfoo; LD_LIBRARY_PATH=. ./user
    mkdir -p $DESTDIR/usr/lib; cp -P libfoo.so libfoo.so.1.2.3 $DESTDIR/usr/lib; install -D user $DESTDIR/usr/bin/user';
my %commands = (
    'GCC by hand' => "CC=gcc FLAGS=; $by_hand",
    'gold' => "CC=gcc FLAGS=-fuse-ld=gold; $by_hand",
    'clang' => "CC=clang-15 FLAGS=; $by_hand",
    'a response file' => "echo -O1 >flags; CC=gcc FLAGS=\@flags; $by_hand",
    'libtool' => 'libtool --mode=compile gcc -c foo.c; libtool --mode=link gcc -o libfoo.la foo.lo -rpath /usr/lib -version-number 1:2:3
        libtool --mode=link gcc -o user user.c libfoo.la; ./user
        mkdir -p $DESTDIR/usr/lib $DESTDIR/usr/bin
        libtool --mode=install install libfoo.la $DESTDIR/usr/lib; libtool --mode=install install user $DESTDIR/usr/bin',
    'Meson' => 'meson setup --prefix=/usr b; meson test -C b; meson install -C b',
);

sub tree {
    my ($soversion) = @_;
    my $tree = tempdir(CLEANUP => 1);
    my %files = (
        'foo.c' => "int foo_one(void) { return 1; }\nint hidden(void) { return 2; }\n",
        'user.c' => "int foo_one(void);\nint main(void) { return foo_one() - 1; }\n",
        'meson.build' => "project('foo', 'c')\nfoo = shared_library('foo', 'foo.c', version: '1.2.3', install: true)\n"
            . "test('user', executable('user', 'user.c', link_with: foo, install: true))\n",
        'debian/compat' => "10\n",
        'debian/changelog' => "foo (1.0-1) unstable; urgency=low\n\n  * New.\n\n -- M <m\@example.org>  Wed, 01 Jan 2020 00:00:00 +0000\n",
        'debian/control' => "Source: foo\n\nPackage: libfoo-fast1\nArchitecture: any\n",
        'debian/flavors.conf' => "Format: 1\n\nFlavor: fast\nPackages: libfoo-fast1\n\nLibrary: foo\nName: foo-fast\nSoversion: $soversion\n"
            . "Version-Script: 'FOO_FAST_1 { global: foo_*; local: *; };'\n",
    );
    write_file("$tree/$_", $files{$_}) for keys %files;
    return $tree;
}

sub build {
    my ($tree, $commands) = @_;
    local @ENV{qw(DEBFLAVOR_SOURCE DESTDIR COMPILER_PATH SCRIPT)} =
        ($tree, "$tree/debian/tmp/fast", "$tree/debian/build/fast/.linker", "dh_debflavor --prepare=fast\n$commands\ndh_debflavor");
    return `cd $tree && sh -ec "\$SCRIPT" 2>&1` . "exit " . ($? >> 8);
}

for my $name (sort keys %commands) {
    my $tree = tree(1);
    my $root = "$tree/debian/tmp/fast";
    like(build($tree, $commands{$name}), qr/exit 0$/, "$name: upstream's build and its test pass");
    is_deeply([ grep { /\.so/ } files_under($root) ], [ map { "$libdir/libfoo-fast.so$_" } '', '.1', '.1.2.3' ], "$name: the files");
    like(`readelf -d $root/$libdir/libfoo-fast.so`, qr/soname: \[libfoo-fast\.so\.1\]/, "$name: the soname");
    is(`nm -Dj --defined-only $root/$libdir/libfoo-fast.so`, "FOO_FAST_1\nfoo_one\@\@FOO_FAST_1\n", "$name: the exports");
    is(system("LD_LIBRARY_PATH=$root/$libdir $root/usr/bin/user"), 0, "$name: an installed program finds the flavor");
}

like(build(tree(2), $commands{Meson}), qr/fixes the soname libfoo-fast\.so\.1,.*exit 1$/s, "upstream's soversion is not overridden unasked");
like(build(tree(1), "unset COMPILER_PATH; $commands{Meson}"), qr/makes no shared library `foo`.*exit 1$/s, 'a link that went past us is noticed');

done_testing();
