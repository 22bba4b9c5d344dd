#!/bin/sh
# sbuild.sh TARBALL DSC OUT KIT PLACE ARGUMENT...
# Builds DSC with sbuild in a chroot unpacked from TARBALL, and copies the results to OUT.
# Unless KIT is empty, the chroot has that folder at PLACE.
# Only sbuild's unshare mode cuts off the network, and only an ordinary user can use it. So root,
# who must call this in a mount namespace of its own, lends the work to `nobody`.
set -eu

tarball=$1 dsc=$2 out=$3 kit=$4 place=$5
shift 5

# The chroot's files belong to subordinate ids, which a user can remove only as their root.
discard() {
    if [ "$(id -u)" = 0 ]; then
        rm -rf --one-file-system "$1"
    else
        unshare --map-auto --map-root-user rm -rf --one-file-system "$1"
    fi
}
for old in /var/tmp/debflavor-sbuild.*; do
    # A folder whose lock is free was left by a run that was killed.
    if [ ! -L "$old" ] && [ -O "$old" ] && [ -e "$old/started" ] && flock --nonblock "$old" true; then
        discard "$old"
    fi
done

# Those ids must reach the chroot, which they may be unable to do under a home folder.
work=$(mktemp -d /var/tmp/debflavor-sbuild.XXXXXX)
trap 'cd / && { [ "$(id -u)" != 0 ] || umount -q "$work/root.tar" || true; } && discard "$work"' EXIT
trap 'exit 130' INT TERM HUP
exec 9<"$work"
flock 9
umask 022
chmod 755 "$work"
cd "$work"
mkdir source results chroots
touch started
for name in "${dsc##*/}" $(sed -n '/^Files:/,/^[^ ]/s/^ [0-9a-f]* [0-9]* //p' "$dsc"); do
    cp --no-preserve=mode "${dsc%/*}/$name" source/
done
cat >config <<END
\$unshare_tmpdir_template = '$work/chroots/XXXXXXXXXX';
END
if [ -n "$kit" ]; then
    # A copy, since the chroot's ids may be unable to reach a repository on this host.
    cp --recursive --dereference --no-preserve=mode --reflink=auto "$kit" kit
    echo "\$unshare_bind_mounts = [{ directory => '$work/kit', mountpoint => '$place' }];" >>config
fi
echo '1;' >>config

set -- env -i PATH="$PATH" HOME="$work/chroots" LC_ALL=C.UTF-8 SBUILD_CONFIG="$work/config" \
    ${DEB_BUILD_OPTIONS:+"DEB_BUILD_OPTIONS=$DEB_BUILD_OPTIONS"} \
    sbuild --chroot-mode=unshare --chroot="$work/root.tar" --build-dir="$work/results" \
    "$@" "$work/source/${dsc##*/}"
if [ "$(id -u)" = 0 ]; then
    touch root.tar
    mount --bind -o ro "$tarball" root.tar
    # A range far above those that useradd hands out, in files that only this namespace sees.
    echo nobody:1879048192:65536 >subids
    mount --bind subids /etc/subuid
    mount --bind subids /etc/subgid
    chown nobody source results chroots
    set -- setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
else
    ln -s "$tarball" root.tar
fi
cd results
"$@" 9<&-

for result in *; do
    [ -L "$result" ] || [ "${result##*.}" = build ] || cp --no-preserve=ownership "$result" "$out/"
done
for part in ../source/*; do
    [ -e "${part##*/}" ] || cp "$part" "$out/"
done
