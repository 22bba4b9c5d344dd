#!/usr/bin/python3
"""Disturbs each command that writes, and checks that nothing is lost.

A command is killed at random moments, run on a disk that fills up, and run twice at once. After
that each file must be the old one or the new one, and another run must give the whole new tree.
tests/slow/survival.sh gives it what it needs: a folder that is a small tmpfs, and a signing key.
"""

import argparse
import errno
import fnmatch
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

GREET = Path(__file__).resolve().parent.parent / "fixtures/greet"
BUILD = "debflavor build --no-lintian"
# Scratch files, which the next run takes over.
UNKEPT = ["target/*", "*.debflavor-new", "*/.lock"]
APT_READS_THE_REPOSITORY = """
    state=$(mktemp -d) && trap 'rm -rf $state' EXIT && mkdir -p $state/lists/partial
    set -- -qq -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts=$PWD/sources -o Dir::State=$state \
        -o Dir::State::status=/dev/null -o Dir::Cache=$state -o APT::Sandbox::User=root
    apt-get "$@" --error-on=any update
    cd $state && apt-cache "$@" pkgnames | xargs apt-get "$@" download && test -f libgreet1_*.deb
"""

Tree = dict[str, bytes]


@dataclass(frozen=True)
class Case:
    command: str
    # Its share of the kills.
    weight: int
    # Turns the tree that the case before it left into this one's start.
    prepare: str = ""
    # Files whose bytes differ from run to run, and a script that judges them instead.
    varying: str = ""
    judge: str = ""
    # Once the profiles are written it refuses to run again, and `generate` does what is left.
    repeatable: bool = True


CASES = [
    Case("init", 10, "mv debian ../debian", repeatable=False),
    Case("set quiet summary=hushed", 20, "rm -rf debian; mv ../debian .; mv debian/profiles/loud.toml loud"),
    Case("generate", 30),
    Case("generate --force", 30, "echo '# mine' >>debian/rules; mv debian/profiles/quiet.toml debian/profiles/default.toml"),
    Case("build --no-lintian --out out", 15, varying="out/*[so]"),
    Case("abi accept", 25),
    # With the new symbols file, it packs again.
    Case("build --no-lintian --out out", 10, varying="out/*[so]"),
    Case(
        "publish --out repo",
        25,
        "mkdir first sources; cp out/libgreet1_* first; debflavor publish --debs first --out repo >sources/greet.sources",
        varying="repo/dists/*",
        judge=APT_READS_THE_REPOSITORY,
    ),
    Case("bundle --out kit.tar.gz", 5, varying="kit.tar.gz", judge="! test -e kit.tar.gz || tar tf kit.tar.gz"),
    Case(
        "abi bump",
        40,
        f"""debflavor set project library.0.force-soversion=true
        sed -i 's/greet_plugins/greet_extras/' greet.c include/greet.h examples/hello.c; {BUILD} || test $? = 1""",
        repeatable=False,
    ),
]


class Trial:
    """One case, with the tree as it is before and after an undisturbed run."""

    def __init__(self, case: Case, folder: Path, saved: Path) -> None:
        self.case, self.folder, self.saved = case, folder, saved
        self.allowed = [0] if case.repeatable else [0, 2]
        self.shell(case.prepare)
        copy(folder, saved)
        self.old = self.read()
        started = time.monotonic()
        self.finish(self.start(), 0)
        self.seconds = time.monotonic() - started
        self.new = self.read()
        self.pages = (size(folder) - size(saved)) // 4096
        self.check(self.new != self.old or bool(case.varying), "it wrote nothing")

    def check(self, holds: bool, fault: str) -> None:
        if not holds:
            sys.exit(f"FAILED: debflavor {self.case.command}: {fault}")

    def shell(self, script: str) -> None:
        done = subprocess.run(["sh", "-ec", script], cwd=self.folder, capture_output=True, text=True)
        self.check(done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}")

    def read(self) -> Tree:
        paths = {str(it.relative_to(self.folder)): it for it in self.folder.rglob("*") if it.is_file()}
        left_out = [*UNKEPT, self.case.varying]
        return {
            name: b"%o " % path.stat().st_mode + path.read_bytes()
            for name, path in paths.items()
            if not any(fnmatch.fnmatch(name, it) for it in left_out)
        }

    def start(self) -> subprocess.Popen[str]:
        return subprocess.Popen(
            ["debflavor", *self.case.command.split()],
            cwd=self.folder,
            start_new_session=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, run: subprocess.Popen[str], *allowed: int) -> int:
        errors = run.communicate()[1]
        self.check(run.returncode in allowed, f"exit {run.returncode}\n{errors}")
        return run.returncode

    def recover(self) -> None:
        now = self.read()
        for name in now.keys() | self.old.keys():
            self.check(now.get(name) in (self.old.get(name), self.new.get(name)), f"{name} is neither old nor new")
        self.shell(self.case.judge)
        if self.finish(self.start(), *self.allowed) != 0:
            self.shell("debflavor generate")
        self.check_is_new()

    def check_is_new(self) -> None:
        now = self.read()
        wrong = [name for name in now.keys() | self.new.keys() if now.get(name) != self.new.get(name)]
        self.check(not wrong, f"the next run did not mend {wrong}")
        self.shell(self.case.judge)

    def kill(self, chance: random.Random) -> bool:
        """Whether it was still running. Half of the time its children are spared."""
        copy(self.saved, self.folder)
        run = self.start()
        time.sleep(chance.uniform(0, self.seconds))
        chance.choice([os.kill, os.killpg])(run.pid, signal.SIGKILL)
        was_running = self.finish(run, 0, -signal.SIGKILL) != 0
        self.recover()
        return was_running

    def fill_disk(self, free_pages: int) -> bool:
        """Whether it ran out of space."""
        copy(self.saved, self.folder)
        filler = self.folder.parent / "filler"
        with filler.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 20))
            except OSError as error:
                self.check(error.errno == errno.ENOSPC, str(error))
            file.truncate(file.tell() - free_pages * 4096)
        status = self.finish(self.start(), 0, 3)
        filler.unlink()
        self.recover()
        return status != 0

    def run_twice(self) -> None:
        copy(self.saved, self.folder)
        runs = [self.start(), self.start()]
        self.check(0 in [self.finish(run, *self.allowed) for run in runs], "both runs failed")
        self.check_is_new()


def size(folder: Path) -> int:
    return sum(it.lstat().st_blocks * 512 for it in folder.rglob("*"))


def copy(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", source, target], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("disk", type=Path, help="a small, empty file system")
    parser.add_argument("spare", type=Path, help="a folder on another one")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, folder = random.Random(options.seed), options.disk / "greet-1.0"
    os.environ.update(SOURCE_DATE_EPOCH="1700000000", DEBFULLNAME="Test Maintainer", DEBEMAIL="maintainer@example.org")
    copy(GREET, folder)

    total = 0
    for case in CASES:
        trial = Trial(case, folder, options.spare / "saved")
        wanted, kills = -(-options.kills * case.weight // sum(it.weight for it in CASES)), 0
        while kills < wanted:
            kills += trial.kill(chance)
        shortages = sum(trial.fill_disk(pages) for pages in {0, *chance.choices(range(max(trial.pages, 1)), k=2)})
        trial.check(shortages > 0, "it never met a full disk")
        trial.run_twice()
        total += kills
        print(f"{case.command}: {kills} kills, {shortages} full disks, two runs at once", flush=True)
    print(f"nothing was lost in {total} kills")


if __name__ == "__main__":
    main()
