#!/bin/bash
# `debflavor test` through autopkgtest's ssh server, against an sshd on loopback in a throwaway root.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/../hosts/lib.sh"
need_apt build-essential autopkgtest openssh-client python3

step "start an sshd that knows only this test's key"
remote=$SCRATCH/remote
mkdir "$remote"
ssh-keygen -q -t ed25519 -N '' -f "$remote/key"
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
# shellcheck disable=SC2016 # the root's shell expands them
"$ROOT/tests/in-root" --bind "$remote" "$SUITE" sh -ec '
    printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
    apt-get -qq update || true
    apt-get -qq install --no-install-recommends openssh-server >/dev/null
    mkdir -p /run/sshd /root/.ssh && cp key.pub /root/.ssh/authorized_keys && touch /remote-only
    /usr/sbin/sshd -o "ListenAddress=127.0.0.1:$0" -o PasswordAuthentication=no -o UsePAM=no
    touch ready
    while [ -e ready ]; do sleep 1; done' "$port" >"$SCRATCH/sshd.log" 2>&1 &
server=$!
until [ -e "$remote/ready" ]; do
    kill -0 $server 2>/dev/null || fail "sshd did not start: $(cat "$SCRATCH/sshd.log")"
    sleep 1
done
ssh=(-- ssh -H 127.0.0.1 -p "$port" -l root -i "$remote/key")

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

step "a host that is down is no verdict on the packages"
as_root rm "$remote/ready"
wait $server
exits 3 debflavor test --debs debs --only a-cpu "${ssh[@]}" --timeout-ssh 2
says 'autopkgtest. failed' '[Tt]imed out.* ssh' 'whole log'
