#!/bin/sh
# testbed.sh TARBALL ROOT DOWNLOADS DEVICES LIBRARIES DRIVERS COMMAND...
# Unpacks TARBALL in memory at ROOT, and runs COMMAND outside it. It must be root in new mount and
# process namespaces, whose end takes every mount and process with it.
# DOWNLOADS keeps the .debs that apt fetched. DEVICES, LIBRARIES and DRIVERS are lists of words: the
# host's GPU device files, driver libraries that must be the host's own, and packages to install.
set -eu

tarball=$1 root=$2 downloads=$3 devices=$4 libraries=$5 drivers=$6
shift 6

mount -t tmpfs -o mode=755 testbed "$root"
tar --extract --numeric-owner --exclude='./dev/*' --directory "$root" <"$tarball"

share() {
    if [ -d "$1" ]; then mkdir -p "$root$2"; else mkdir -p "$root${2%/*}" && touch "$root$2"; fi
    mount --rbind "$1" "$root$2"
}
for path in /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /sys $devices; do
    share "$path" "$path"
done
mkdir -m 1777 "$root/dev/shm" "$root/dev/pts"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
mount -t proc proc "$root/proc"
ln -s pts/ptmx "$root/dev/ptmx"
ln -s /proc/self/fd "$root/dev/fd"
ln -s fd/0 "$root/dev/stdin"
ln -s fd/1 "$root/dev/stdout"
ln -s fd/2 "$root/dev/stderr"
for file in /etc/resolv.conf /etc/hosts; do
    [ ! -e "$file" ] || cp --remove-destination "$file" "$root$file"
done
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"
echo 'APT::Install-Recommends "false";' >"$root/etc/apt/apt.conf.d/90testbed"

# autopkgtest starts a test with su from root to root. That would drop the groups through which an
# ordinary user opens a GPU, and no process in a user namespace can take them up again.
if [ -n "$devices" ]; then
    cat >"$root/usr/local/bin/su" <<'END'
#!/bin/sh
[ "$(id -u) $# $1 $3 $4" != "0 5 -s root -c" ] || exec "$2" -c "$5"
exec /usr/bin/su "$@"
END
    chmod 755 "$root/usr/local/bin/su"
fi

# Links, and not a shared folder: apt locks its archives, and two runs must not wait for each other.
archives=$root/var/cache/apt/archives
share "$downloads" /var/cache/testbed
find "$downloads" -name '*.deb' -printf '/var/cache/testbed/%f\0' | xargs -0r ln -st "$archives"

# The archive drops old files, so old lists name packages that are gone.
[ -z "$(find "$tarball" -mtime +0)" ] || chroot "$root" apt-get --quiet update || true

for driver in $drivers; do
    chroot "$root" apt-get --quiet --yes install "$driver" ||
        echo "warning: the testbed lacks the GPU driver $driver"
done
for library in $libraries; do
    share "$library" "/usr/local/lib/${library##*/}"
    case $library in
    */libnvidia-opencl.so.1)
        mkdir -p "$root/etc/OpenCL/vendors"
        echo libnvidia-opencl.so.1 >"$root/etc/OpenCL/vendors/nvidia.icd"
        ;;
    esac
done
[ -z "$libraries" ] || chroot "$root" ldconfig -X

status=0
"$@" || status=$?

for deb in "$archives"/*.deb; do
    if [ -f "$deb" ] && [ ! -L "$deb" ] && copy=$(mktemp "$downloads/new.XXXXXX"); then
        { cat "$deb" >"$copy" && chmod 644 "$copy" && mv "$copy" "$downloads/${deb##*/}"; } || rm -f "$copy"
    fi
done
find "$downloads" -type f \( -mtime +30 -o -name 'new.*' -mtime +0 \) -delete || true
exit "$status"
