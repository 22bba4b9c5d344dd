"""What the sweeps of the guard and of the audit share: the archive's libraries, and measuring a run."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "debflavor-tests"
DEBFLAVOR = os.environ.get("DEBFLAVOR", str(ROOT / "target/release/debflavor"))
MAX_BYTES = 5_000_000
LONG_RUN_SECONDS = 60

Package = dict[str, str]


@dataclass
class Outcome:
    name: str
    status: int
    report: dict[str, Any]
    seconds: float
    megabytes: float


def archive(command: str, *arguments: str) -> str:
    """Runs a function of archive.sh."""
    script = f'. tests/lib.sh; . tests/abi/archive.sh; {command} "$@"'
    return subprocess.run(["bash", "-c", script, "bash", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def source(package: Package) -> str:
    return package.get("Source", package["Package"]).split()[0]


def libraries(suite: str) -> dict[str, Package]:
    """The small library packages that a -dev package of their source depends on, each with that under "Dev"."""
    stanzas = (dict(re.findall(r"^([\w-]+): (.*)$", it, re.M)) for it in archive("list_packages", suite).split("\n\n") if it)
    packages = {it["Package"]: it for it in stanzas}
    found: dict[str, Package] = {}
    for dev in (it for name, it in packages.items() if name.endswith("-dev")):
        for name in re.findall(r"(?:^|, )([\w.+-]+)", dev.get("Depends", "")):
            it = packages.get(name)
            is_library = it and re.fullmatch(r"lib.*\d.*", name) and it["Section"] == "libs" and it["Architecture"] != "all"
            is_beside = re.search(r"-(dev|bin|common|data|utils|tools|plugins?|modules)$", name)
            if it and is_library and not is_beside and source(it) == source(dev) and int(it["Size"]) < MAX_BYTES:
                devs = [dev["Package"], found.get(name, {}).get("Dev", dev["Package"])]
                found[name] = {**it, "Dev": max(devs, key=lambda it: (len(os.path.commonprefix([it, name])), -len(it)))}
    return found


def megabytes(pid: int) -> float:
    """Of a process and its descendants, with each shared page counted once."""
    total = 0.0
    with contextlib.suppress(OSError, IndexError):
        total = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1000
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(megabytes(int(child)) for child in children.read_text().split())
    return total


def cpu_seconds(command: list[str]) -> float:
    usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def measure(name: str, arguments: list[str], folder: Path) -> Outcome:
    """Runs debflavor twice: once to fill the cache and to watch memory, once for the time. In a long run the cache hardly counts."""
    command = [DEBFLAVOR, "--json", *arguments]
    report, log = folder / f"{name}.json", folder / f"{name}.log"
    with report.open("w") as out, log.open("w") as err:
        child, peak, started = subprocess.Popen(command, stdout=out, stderr=err), 0.0, time.monotonic()
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            peak = max(peak, megabytes(child.pid))
            time.sleep(min(1, 0.02 + (time.monotonic() - started) / 100))
    seconds = ended[2].ru_utime + ended[2].ru_stime
    seconds = seconds if seconds > LONG_RUN_SECONDS else cpu_seconds(command)
    return Outcome(name, os.waitstatus_to_exitcode(ended[1]), json.loads(report.read_text() or "{}"), seconds, peak)


def read_labels(file: str) -> list[list[str]]:
    lines = (ROOT / "tests/abi" / file).read_text().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def print_rate(what: str, found: list[Outcome], among: list[Outcome], named: bool = True) -> None:
    names = ": " + " ".join(it.name for it in found) if named and found else ""
    print(f"{what}: {len(found)} ({len(found) / len(among):.1%}){names}")


def print_costs(outcomes: list[Outcome]) -> None:
    slowest, largest = max(outcomes, key=lambda it: it.seconds), max(outcomes, key=lambda it: it.megabytes)
    median = statistics.median(it.seconds for it in outcomes)
    print(f"CPU seconds: median {median:.2f}, worst {slowest.seconds:.1f} ({slowest.name})")
    print(f"Megabytes: median {statistics.median(it.megabytes for it in outcomes):.0f}, worst {largest.megabytes:.0f} ({largest.name})")
