#!/bin/sh
# confine.sh ROOT USER GROUP COMMAND...
# In a mount namespace of its own: runs a command as that user, with a read-only /usr that also holds what ROOT/usr does.
root=$1 user=$2 group=$3
shift 3

# An overlay would hide what is mounted below /usr.
if grep -q ' /usr/' /proc/self/mountinfo || ! mount -t overlay -o "ro,lowerdir=/usr:$root/usr" trial /usr 2>/dev/null; then
    mount --rbind /usr /usr
    mount -o remount,bind,ro /usr
fi
[ "$user" = 0 ] || set -- unshare --map-user="$user" --map-group="$group" "$@"
exec "$@"
