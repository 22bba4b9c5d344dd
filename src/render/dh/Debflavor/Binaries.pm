# Tells which files dh_dwz and dh_strip would harm, or stop at.
package Debflavor::Binaries;
use strict;
use warnings;
use Exporter 'import';
use File::Temp 'tempdir';
use Debflavor::Flavors qw(files_under read_file write_file);

our @EXPORT_OK = qw(spared explain_device_code);

my %IS_GPU = (190 => 'NVIDIA', 205 => 'Intel', 224 => 'AMD');

# The type and the machine in an ELF file's header, or nothing.
sub header {
    my ($path) = @_;
    open my $file, '<:raw', $path or die "cannot read $path: $!\n";
    read $file, my $start, 20;
    close $file;
    return $start =~ /^\x7fELF.{12}(.{4})/s ? unpack 'vv', $1 : ();
}

sub plain_files {
    my ($folder) = @_;
    return grep { !-l "$folder/$_" && -f _ } files_under $folder;
}

# Whether a command succeeds and says nothing.
sub takes {
    my (@command) = @_;
    open my $output, '-|', 'sh', '-c', '"$@" 2>&1', 'sh', @command or die "cannot run $command[0]: $!\n";
    my @said = <$output>;
    return close($output) && !@said;
}

# The paths under a package's folder to keep from a command.
sub spared {
    my ($command, $folder) = @_;
    my $copy = tempdir(CLEANUP => 1) . '/copy';
    my $is_spared = sub {
        my (undef, $machine) = header($_);
        return $IS_GPU{$machine} || $command eq 'dh_dwz' && !takes('dwz', '--quiet', '-o', $copy, $_) if defined $machine;
        # A static library may hold device code, or LLVM's bitcode.
        return $command eq 'dh_strip' && m{/lib[^/]*\.a$} && !takes("$ENV{DEB_HOST_GNU_TYPE}-strip", '--strip-debug', '-o', $copy, $_);
    };
    return grep { $is_spared->() } map { "$folder/$_" } plain_files($folder);
}

# lintian takes device code for a program of another architecture.
sub explain_device_code {
    my ($package, $folder) = @_;
    my %by_type = (2 => 'statically-linked-binary', 3 => 'shared-library-lacks-prerequisites');
    my $overrides = '';
    for my $path (plain_files($folder)) {
        my ($type, $machine) = header("$folder/$path");
        next if !$IS_GPU{ $machine // '' };
        my @tags = ('binary-from-other-architecture', $by_type{$type} // ());
        push @tags, 'unstripped-binary-or-object' if read_file("$folder/$path") =~ /\0\.symtab\0/;
        $overrides .= "# It is code for a GPU of $IS_GPU{$machine}, which a driver loads.\n$package: $_ [$path]\n" for @tags;
    }
    my $file = "$folder/usr/share/lintian/overrides/$package";
    return $overrides && write_file($file, (-e $file ? read_file($file) . "\n" : '') . $overrides);
}

1;
