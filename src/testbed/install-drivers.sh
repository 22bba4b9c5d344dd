#!/bin/sh
# install-drivers.sh VENDOR=PACKAGE...
# Installs each package if this machine has a GPU with that PCI vendor id, and its suite has the package.
# It never fails, since a test without its driver skips and says so.

is_updated=false
for pair; do
    package=${pair#*=}
    dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' && continue
    for device in /sys/bus/pci/devices/*; do
        grep -qsE '^0x(03|12)' "$device/class" || continue
        grep -qxF "${pair%%=*}" "$device/vendor" || continue
        $is_updated || apt-get -qq update
        is_updated=true
        DEBIAN_FRONTEND=noninteractive apt-get -qq --no-remove --no-install-recommends install "$package"
        break
    done
done
true
