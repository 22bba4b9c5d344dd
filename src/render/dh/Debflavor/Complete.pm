# Installs what a build system without a hook of ours leaves behind: libraries and headers.
package Debflavor::Complete;
use strict;
use warnings;
use File::Basename 'basename';
use Debflavor::Flavors qw(libdir files_under read_file write_file refuse);
use Debflavor::Libraries qw(identify library_of);

# The shallowest file under a folder that passes a test.
sub first_file {
    my ($folder, $test) = @_;
    my @found = grep { !-l && $test->() } map { "$folder/$_" } grep { !m{^\.linker/} } files_under $folder;
    return (sort { $a =~ tr{/}{} <=> $b =~ tr{/}{} || $a cmp $b } @found)[0];
}

sub make_shared {
    my ($folder, $library) = @_;
    my $name = "lib$library->{upstream}";
    my $archive = first_file($folder, sub { basename($_) eq "$name.a" }) // return;
    my @command = ($ENV{CXX} // "$ENV{DEB_HOST_GNU_TYPE}-g++", '-shared', split(' ', $ENV{LDFLAGS} // ''), '-o', "$folder/$name.so",
        '-Wl,--as-needed,--whole-archive', $archive, '-Wl,--no-whole-archive');
    print "@command\n";
    return system(@command) == 0 || exit 1;
}

sub install_headers {
    my ($build, $folder, $library) = @_;
    my $include = join '/', "$build->{root}/usr/include", $library->{header_folder} // ();
    for my $name (@{ $library->{headers} }) {
        my ($path) = grep { -e } "$folder/$name", $name;
        refuse(profile => ["there is no header $name", 'correct `headers`']) if !defined $path;
        my %headers = -d $path ? map { $_ => "$path/$_" } grep { /\.(h|hh|hpp|hxx|inl|inc|ipp|tcc)$/ } files_under $path : (basename($path) => $path);
        write_file("$include/$_", read_file($headers{$_})) for keys %headers;
    }
    return;
}

sub complete {
    my ($build) = @_;
    my $folder = "debian/build/$build->{name}";
    make_shared($folder, $_) for grep { $_->{force_shared} } @{ $build->{libraries} };
    identify($build);
    for my $library (@{ $build->{libraries} }) {
        install_headers($build, $folder, $library);
        my $is_it = sub { (library_of($build, $_) // 0) == $library };
        next if first_file($build->{root}, $is_it);
        my $built = first_file($folder, $is_it) // next;
        write_file(join('/', $build->{root}, libdir(), basename($built)), read_file($built));
    }
    return;
}

1;
