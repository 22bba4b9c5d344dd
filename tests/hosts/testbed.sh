#!/bin/bash
# `debflavor test` with the real autopkgtest, in the testbed that it makes.

# shellcheck source=tests/hosts/lib.sh
. "$(dirname "$0")/lib.sh"

step "bad input is refused before any testbed starts"
exits 2 debflavor test
says 'debflavor build'
tiny_project
exits 2 debflavor test --debs debs --require-gpu=opncl
says 'did you mean .opencl'
exits 2 debflavor test --debs debs --only 'c-*'
exits 2 debflavor test --debs debs --suite ../x
printf '%s\n' '[host.a]' 'adress = "x"' 'port = 70000' '[host.b]' 'address = "-oProxyCommand=x"' 'identity = "lost"' >hosts.toml
exits 2 debflavor test --debs debs --hosts hosts.toml
says 'hosts.toml:2' 'did you mean .address' 'port. is out of range' 'not valid for .address' 'there is no file lost'

step "flavors that conflict pass, each in its own root, and GPU tests skip"
exits 0 debflavor test --debs debs --install-deps
says '^a-cpu +passed' '^b-cpu +passed' '^a-opencl-gpu +skipped +no <GPU> & no driver' \
    '^2 passed, 1 skipped, 0 failed' 'Left out.*unbuilt-cpu'
! dpkg -s libtiny-a &>/dev/null || fail "the host was changed"

step "--require-gpu fails on a skip"
exits 1 debflavor test --debs debs --only '*-gpu' --require-gpu
says 'no GPU test passed' 'a-opencl-gpu: no <GPU>'

step "a hang, a failure and a GPU test without proof all fail"
stanza bad-hangs a 'sleep 987654 & sleep 987654'
stanza bad-fails a 'printf "FAIL: got \"]]>\" \033[0m\n"; exit 1'
stanza bad-opencl-gpu a 'echo Sorry' skippable
# shellcheck disable=SC2016 # the test expands it
stanza bad-named-gpu a 'echo "GPU: $NAME"' skippable
exits 1 debflavor test --debs debs --only 'bad-*' --timeout 2 --env 'NAME=Mock (1.0)' --json --junit junit.xml
keeps_shape test
python3 - "$SCRATCH/stdout" <<'END'
import json, sys
from xml.etree import ElementTree

report = json.load(open(sys.argv[1]))
assert [(test["status"], (test["reason"] or test["gpu"])[:10]) for test in report["tests"]] == [
    ("failed", "timed out"), ("failed", 'got "]]>" '), ("failed", "it exited "), ("passed", "Mock (1.0)")], report
suite = ElementTree.parse("junit.xml").find("testsuite")
assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("4", "3", 3)
END
no_leftovers() {
    ! pgrep -xf 'sleep 987654' >/dev/null && ! grep -q '^testbed ' /proc/mounts
}
no_leftovers || fail "the hung test outlived its testbed"

for signal in TERM KILL; do
    step "SIG$signal ends the tests and leaves no mount"
    debflavor --quiet test --debs debs --only bad-hangs &
    timeout 100 sh -c 'until pgrep -xf "sleep 987654" >/dev/null; do sleep 0.3; done'
    kill -s $signal $!
    ! wait $! 2>/dev/null || fail "an interrupted run exited 0"
    for _ in {1..50}; do no_leftovers || sleep 0.2; done
    no_leftovers || fail "SIG$signal left a process or a mount"
done

step "an ordinary user, who is first told to get subordinate ids"
mkdir "$SCRATCH/user"
cp -r debs debian "$SCRATCH/user"
exits 3 as_nobody other:100000:65536 test --debs debs
says 'usermod --add-subuids 165536-231071 .* nobody'
exits 0 as_nobody other:100000:65536 doctor
says 'lacks +subuids' 'fix: sudo usermod'
exits 0 as_nobody nobody:200000:65536 test --debs debs --only a-cpu
says '^1 passed'
exits 0 as_nobody nobody:200000:65536 test --debs debs --only a-cpu
grep -q '^Reusing' "$SCRATCH/user/target/debflavor/tests/a-cpu.log" || fail "an ordinary user's testbed was not kept"
