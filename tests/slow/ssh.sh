#!/bin/bash
# `debflavor test` through autopkgtest's ssh server, against two sshds on loopback, each in a throwaway root.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
need_apt build-essential autopkgtest openssh-client python3

step "start sshds that know only this test's key"
remote=$SCRATCH/remote
mkdir "$remote"
ssh-keygen -q -t ed25519 -N '' -f "$remote/key"
declare -A ports servers
# start NAME [VENDOR]: it runs while the file NAME is there, on a host with a display adapter of that PCI vendor id.
start() {
    ports[$1]=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
    # shellcheck disable=SC2016 # the root's shell expands them
    "$ROOT/tests/in-root" --bind "$remote" "$SUITE" sh -ec '
        printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
        apt-get -qq update || true
        apt-get -qq install --no-install-recommends openssh-server >/dev/null
        mkdir -p /run/sshd /root/.ssh && cp key.pub /root/.ssh/authorized_keys && echo "$1" >/remote-only
        mount -t tmpfs none /sys && mkdir -p /sys/bus/pci/devices/0
        echo 0x030000 >/sys/bus/pci/devices/0/class && echo "$2" >/sys/bus/pci/devices/0/vendor
        /usr/sbin/sshd -o "ListenAddress=127.0.0.1:$0" -o PasswordAuthentication=no -o UsePAM=no
        touch "$1"
        while [ -e "$1" ]; do sleep 1; done' "${ports[$1]}" "$1" "${2-}" >"$SCRATCH/$1.log" 2>&1 &
    servers[$1]=$!
}
stop() {
    as_root rm "$remote/$1"
    wait "${servers[$1]}"
}
start one
start two 0x1002
for name in one two; do
    until [ -e "$remote/$name" ]; do
        kill -0 "${servers[$name]}" 2>/dev/null || fail "sshd did not start: $(cat "$SCRATCH/$name.log")"
        sleep 1
    done
done
ssh=(-- ssh -H 127.0.0.1 -p "${ports[one]}" -l root -i "$remote/key")

step "the tests run there, on our packages"
tiny_project
# shellcheck disable=SC2016 # the test expands it
stanza b-mock-gpu b 'test -e /remote-only && echo "GPU: $NAME"' skippable
exits 0 debflavor test --debs debs --require-gpu=mock --env 'NAME=Mock (1.0)' --junit junit.xml "${ssh[@]}"
says '^a-cpu +passed' '^b-cpu +passed' '^a-opencl-gpu +skipped +no <GPU>' '^b-mock-gpu +passed +on Mock \(1.0\)'
grep -q 'tests="4"' junit.xml || fail "the JUnit file lacks tests"

step "a hang there is ended, and fails"
stanza b-hangs b 'sleep 987653'
exits 1 debflavor test --debs debs --only b-hangs --timeout 3 --json "${ssh[@]}"
says '"reason": "timed out"'

step "two hosts at once, of which one lacks the driver for its GPU"
for name in one two; do
    printf '%s\r\n' "[host.$name]" 'address = "127.0.0.1"' "port = ${ports[$name]}" 'user = "root"' 'identity = "key"' \
        "env.NAME = 'Mock $name (1.0)'"
done >"$remote/hosts.toml"
hosts=(--debs debs --hosts "$remote/hosts.toml" --junit junit.xml)
# Each waits for the other.
stanza b-meets b "touch $remote/met-\$(cat /remote-only); until test -e $remote/met-one -a -e $remote/met-two; do sleep 1; done"
stanza b-vulkan-gpu b 'dpkg -s mesa-vulkan-drivers >/dev/null 2>&1 || { echo "SKIP: none"; exit 77; }; echo "GPU: Mock two (2.0)"' skippable
exits 0 debflavor test "${hosts[@]}" --only b-meets --only 'b-*-gpu' --timeout 200 --require-gpu=vulkan
cat "$SCRATCH/stdout"
says '^host +one +two$' '^GPU +Mock one +Mock two$' '^b-meets +passed +passed$' '^b-vulkan-gpu +skipped +passed$' \
    '^one: b-vulkan-gpu: none$'
grep -q '<testsuite name="two (Mock two)" tests="3" failures="0"' junit.xml || fail "the JUnit file lacks a host"

step "a failure on one host is not mended by a pass on another"
stanza b-picky b 'grep one /remote-only'
exits 1 debflavor test "${hosts[@]}" --only b-picky
says '^b-picky +passed +FAILED$'

step "a host that is down is no verdict on the packages, and fails only its own column"
stop one
exits 3 debflavor test "${hosts[@]}" --only b-mock-gpu
cat "$SCRATCH/stdout"
says '^GPU +down +Mock two$' '^b-mock-gpu +FAILED +passed$' '^one: .*Connection refused'
grep -q '<testsuite name="one" tests="1" failures="1"' junit.xml || fail "the JUnit file hides the host that is down"
exits 3 debflavor test --debs debs --only a-cpu "${ssh[@]}" --timeout-ssh 2
says 'autopkgtest. failed' '[Tt]imed out.* ssh' 'whole log'
stop two
