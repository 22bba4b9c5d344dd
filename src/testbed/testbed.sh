#!/bin/sh
# testbed.sh TARBALL ROOT DOWNLOADS STORE DEVICES LIBRARIES DRIVERS OURS SHAPE NEEDED DEPENDS KIT PLACE ASKED CONTENTS COMMAND...
# Makes a throwaway copy of TARBALL at ROOT, and runs COMMAND outside it. It must follow cache.sh, as
# root in new mount and process namespaces, whose end takes every mount and process with it.
# DOWNLOADS keeps the .debs that apt fetched. DEVICES, LIBRARIES and DRIVERS are lists of words: the
# host's GPU device files, driver libraries that must be the host's own, and packages to install.
# Unless DEPENDS is empty, it installs that first, or exits 75. OURS is the folder of the packages under
# test, SHAPE a digest of all that apt's choice among them rests on, and NEEDED those that DEPENDS names.
# Unless KIT is empty, the root gets that folder at PLACE, and its sources. ASKED is a digest of them, and CONTENTS of
# what its repositories hold.
set -eu

tarball=$1 root=$2 downloads=$3 store=$4 devices=$5 libraries=$6 drivers=$7 ours=$8 shape=$9
needed=${10} depends=${11} kit=${12} place=${13} asked=${14} contents=${15}
shift 15
[ -z "$depends" ] || trap 'exit 75' EXIT

prune || true
base=$({ stat --dereference --format "$0 %s %y" "$tarball" && cat /proc/self/uid_map; } | digest)

# overlay OPTION: writes go to memory. Without extended attributes there, a folder cannot be made anew.
overlay() {
    mount -t overlay -o "lowerdir=$root/lower,upperdir=$root/upper,workdir=$root/work,$1" testbed "$root" || return
    { rmdir "$root/mnt" && mkdir "$root/mnt"; } || ! umount "$root"
}
mount -t tmpfs -o mode=755 testbed "$root"
mkdir -m 755 "$root/lower" "$root/upper" "$root/work"
if ! { unpack_base "$store/base-$base" && mount --bind "$store/base-$base/tree" "$root/lower" &&
    { overlay redirect_dir=on || overlay userxattr; }; } 2>/dev/null; then
    mount -t tmpfs -o mode=755 testbed "$root"
    unpack "$root" "$tarball"
fi

share() {
    if [ -d "$1" ]; then mkdir -p "$root$2"; else mkdir -p "$root${2%/*}" && touch "$root$2"; fi
    mount --rbind "$1" "$root$2"
}
share_to_read() {
    share "$1" "$2"
    mount -o remount,bind,ro "$root$2"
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
printf '%s\n' 'APT::Install-Recommends "false";' '#clear DPkg::Pre-Install-Pkgs;' >"$root/etc/apt/apt.conf.d/90testbed"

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
share_to_read "$downloads" /var/cache/testbed/downloads
find "$downloads" -name '*.deb' -printf '/var/cache/testbed/downloads/%f\0' | xargs -0r ln -st "$archives"

apt_get() {
    timeout --foreground 3000 chroot "$root" apt-get --quiet --yes --no-remove "$@"
}

if [ -n "$kit" ]; then
    mkdir -p "$root$place"
    find "$kit" -maxdepth 1 -type f -exec cp -t "$root$place" {} +
    for link in "$kit"/local/*; do
        [ ! -e "$link" ] || share_to_read "$link" "$place/local/${link##*/}"
    done
    chroot "$root" sh "$place/enable" prefer
fi

# The archive drops old files, so old lists name packages that are gone.
sources=$(echo "$base $asked $contents" | digest)
if lists=$(kept "lists-$sources"); then
    rm -r "${root:?}/var/lib/apt/lists"
    unpack "$root" "$lists"
elif [ -z "$kit$(find "$tarball" -mtime +0)" ] || apt_get --error-on=any update; then
    chroot "$root" apt-cache gencaches
    keep "lists-$sources" tar --create --numeric-owner --directory "$root" --exclude=archives \
        ./var/lib/apt/lists ./var/cache/apt
fi

# Prints the drivers that the suite has.
installable_drivers() {
    for driver in $drivers; do
        apt_get --simulate install "$driver" >/dev/null && echo "$driver" ||
            echo "warning: the testbed lacks the GPU driver $driver" >&2
    done
}

# Prints what apt-get would install for a Depends field, each as NAME=VERSION, but for our packages.
choose() {
    simulation=$(apt_get --simulate --config-file "$offer" satisfy "$1") || return
    echo "$simulation" | sed -nE 's/^Inst ([^ ]+) [^(]*\(([^ ]+) .*/\1=\2/p' | sort | comm -23 - "$ours/versions"
}

# Installs the other people's packages that are named. No test has run yet, so none adds a download.
install_others() {
    case "$*" in *man-db=*) echo 'man-db man-db/auto-update boolean false' | chroot "$root" debconf-set-selections ;; esac
    apt_get install "$@"
    for deb in "$archives"/*.deb; do
        if [ -z "$contents" ] && [ -f "$deb" ] && [ ! -L "$deb" ] && copy=$(mktemp "$downloads/new.XXXXXX"); then
            { cat "$deb" >"$copy" && chmod 644 "$copy" && mv "$copy" "$downloads/${deb##*/}"; } || rm -f "$copy"
        fi
    done
    find "$downloads" -type f \( -mtime +30 -o -name 'new.*' -mtime +0 \) -delete || true
}

installed() {
    dpkg-query --admindir "$root/var/lib/dpkg" --show --showformat '${Package}=${Version}\n' | sort
}

if [ -n "$depends" ]; then
    share_to_read "$ours" /var/cache/testbed/ours
    offer=/var/cache/testbed/ours/apt.conf
    # apt's choice is kept apart from the packages, so that tests which come to the same choice share them.
    question=$({ echo "$sources $shape $drivers; $depends" && cat "$root"/var/lib/apt/lists/*Release; } | digest)
    if answer=$(kept "choice-$question"); then
        others=$(cat "$answer")
    else
        others=$(choose "$(installable_drivers | tr '\n' ,)$depends")
        keep "choice-$question" echo "$others"
    fi

    # A further repository may hold other bytes under a name and a version that it had before.
    name=layer-$(echo "$base $contents $others" | digest)
    if layer=$(kept "$name"); then
        echo "Reusing a prepared testbed"
        touch -c "$layer"
        add_layer "$layer"
    elif [ -n "$others" ]; then
        echo "Preparing a testbed"
        listing "$root" >"$root/dev/before"
        installed >"$root/dev/installed"
        # shellcheck disable=SC2086 # a list of words
        install_others $others
        # One that depends on a package of ours has brought something else in its place.
        [ "$(installed | comm -13 "$root/dev/installed" -)" = "$others" ]
        keep "$name" changes "$root/dev/before"
    fi
    rm -f "$root"/dev/before* "$root/dev/installed" "$root/dev/removed"
    # Compiling takes most of a PoCL test's time. PoCL files each kernel by its whole text and options.
    if echo "$others" | grep -q ^libpocl; then
        kernels=$store/kernels-$({ echo "$base" && echo "$others" | grep -E '^lib(pocl|llvm|clang)'; } | digest)
        mkdir -p "$kernels" && touch "$kernels"
        export POCL_CACHE_DIR=/var/cache/testbed/kernels
        share "$kernels" $POCL_CACHE_DIR
    fi

    # Our packages come from their files alone, and none may be here yet, in whichever version.
    if installed | cut -d = -f 1 | grep -xF "$(cut -d = -f 1 "$ours/versions")"; then exit 1; fi
    rm -f "$archives"/*.deb
    cp "$root$offer" "$root/etc/apt/apt.conf.d/91ours"
    apt_get -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/dev/null -o Dir::Cache::pkgcache= \
        -o Dir::Cache::srcpkgcache= satisfy "$depends"
    for package in $needed; do
        installed | cut -d = -f 1 | grep -qxF "$package"
    done
else
    for driver in $(installable_drivers); do
        apt_get install "$driver"
    done
fi

for library in $libraries; do
    share "$library" "/usr/local/lib/${library##*/}"
    case $library in
    */libnvidia-opencl.so.1)
        mkdir -p "$root/etc/OpenCL/vendors"
        echo libnvidia-opencl.so.1 >"$root/etc/OpenCL/vendors/nvidia.icd"
        ;;
    */libGLX_nvidia.so.0)
        mkdir -p "$root/etc/vulkan/icd.d"
        find /etc/vulkan/icd.d /usr/share/vulkan/icd.d -name 'nvidia*.json' -exec cp -Lt "$root/etc/vulkan/icd.d" {} + || true
        ;;
    esac
done
[ -z "$libraries" ] || chroot "$root" ldconfig -X

trap - EXIT
"$@"
