#!/usr/bin/env python3
"""Times primula and its peers on one GPU, checks primula's results, and reports the ratios.

Exits 1 when a result is wrong, a peer fails, or a goal is under its floor.
"""

import argparse
import importlib
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cases import GOALS, Case, all_cases

CRATE = Path(__file__).resolve().parents[2]
START = time.monotonic()
PATHS = {
    "nvidia": "PRIMULA_GPU_NVIDIA=on",
    "portable": "PRIMULA_GPU_NVIDIA=off",
    # The kernels that serve all problems, which are those that Level Zero gets.
    "general": "PRIMULA_GPU_NVIDIA=off PRIMULA_GPU_SPECIALIZE=never",
}


@dataclass
class Timing:
    seconds: float | None
    # The implementation, or why there is no time.
    note: str = ""


@dataclass
class Row:
    name: str
    problem: str
    ours: dict[str, Timing] = field(default_factory=dict)
    peers: dict[str, Timing] = field(default_factory=dict)

    def ratio(self, variant: str, peer: str) -> float | None:
        ours, theirs = self.ours[variant].seconds, self.peers[peer].seconds
        return theirs / ours if ours and theirs else None


def progress(step: str) -> None:
    print(f"[{time.monotonic() - START:.0f} s] {step}", file=sys.stderr)


def build() -> str:
    command = "cargo bench --bench gpu --no-default-features --features opencl --no-run --message-format json"
    output = subprocess.run(command.split(), cwd=CRATE, check=True, stdout=subprocess.PIPE, text=True).stdout
    artifacts = (json.loads(line) for line in output.splitlines())
    return next(each["executable"] for each in artifacts if each.get("executable") and each["target"]["name"] == "gpu")


def run_ours(command: list[str], lines: list[str]) -> tuple[list[str], list[Timing]]:
    """Gives the device's description and a timing for each line. A program that dies is started again."""
    timings: list[Timing] = []
    while True:
        rest = "\n".join(lines[len(timings) :])
        output = subprocess.run(command, input=rest, stdout=subprocess.PIPE, text=True, check=False).stdout
        if not output:
            sys.exit("the benchmark's program found no device")
        device, *results = (line.split("\t") for line in output.splitlines())
        timings += [Timing(None if seconds == "failed" else float(seconds), note) for seconds, note in results]
        if len(timings) < len(lines):
            timings.append(Timing(None, "the program died"))
        if len(timings) == len(lines):
            return device, timings


def time_ours(program: str, jobs: list[tuple[Row, str, str]]) -> list[str]:
    lines = [f"{row.problem}; {settings}" for row, _, settings in jobs]
    workers = min(os.cpu_count() or 1, len(lines))
    progress(f"compiling {len(lines)} variants")
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda first: run_ours([program, "--prepare"], lines[first::workers]), range(workers)))
    progress("timing primula")
    device, timings = run_ours([program], lines)
    for (row, variant, _), timing in zip(jobs, timings):
        row.ours[variant] = timing
    return device


def time_peer(case: Case, peer: str) -> Timing:
    function, *arguments = case.work
    progress(f"timing {peer}: {case.name}")
    try:
        module = importlib.import_module("clblast" if peer == "CLBlast" else "peers")
        return Timing(getattr(module, str(function))(*arguments))
    except (ImportError, OSError, RuntimeError) as error:
        return Timing(None, str(error))


def variants(sweep: str) -> list[str]:
    """`a=1/2,b=3` is `a=1,b=3` and `a=2,b=3`."""
    knobs = [knob.partition("=") for knob in sweep.split(",")]
    choices = [[f"{name}={value}" for value in values.split("/")] for name, _, values in knobs]
    return [",".join(choice) for choice in itertools.product(*choices)]


def judge(rows: list[Row]) -> list[dict[str, str | float | None]]:
    verdicts = []
    for goal in GOALS:
        own = [row for row in rows if row.name.startswith(goal.prefix)]
        if len(own) == sum(case.name.startswith(goal.prefix) for case in all_cases()):
            ratios = {path: [row.ratio(path, goal.peer) for row in own] for path in PATHS}
            means = {path: statistics.geometric_mean(each) if all(each) else None for path, each in ratios.items()}
            best = means["nvidia"] or 0
            verdict = "target met" if best >= goal.target else "floor met" if best >= goal.floor else "under the floor"
            verdicts.append({**asdict(goal), **means, "verdict": verdict})
    return verdicts


def microseconds(timing: Timing) -> str:
    return f"{timing.seconds * 1e6:.1f}" if timing.seconds else f"failed: {timing.note}"


def print_table(header: str, rows: list[list[object]]) -> None:
    def cell(value: object) -> str:
        return f"{value:.2f}" if isinstance(value, float) else "none" if value is None else str(value)

    print(f"\n| {header} |\n" + "|---" * (header.count("|") + 1) + "|")
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |")


def print_report(rows: list[Row], goals: list[dict[str, str | float | None]]) -> None:
    print_table(
        "Case | Peer | Peer µs | NVIDIA path µs | Portable µs | General µs | NVIDIA ratio | Portable ratio | General ratio",
        [
            [row.name, peer, microseconds(timing)]
            + [microseconds(row.ours[path]) for path in PATHS]
            + [row.ratio(path, peer) for path in PATHS]
            for row in rows
            for peer, timing in row.peers.items()
        ],
    )
    for row in (row for row in rows if len(row.ours) > len(PATHS)):
        ranked = sorted(row.ours.items(), key=lambda item: item[1].seconds or float("inf"))
        print_table(f"{row.name} | µs", [[variant, microseconds(timing)] for variant, timing in ranked])
    print_table("Goal | Against | Target | Floor | NVIDIA path | Portable | General | Verdict", [[*goal.values()] for goal in goals])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", help="the built bench target `gpu`, on a host without cargo")
    parser.add_argument("--commit", help="the commit that --program was built from")
    parser.add_argument("--only", default="", metavar="REGEX", help="runs the cases whose names match")
    parser.add_argument("--json", type=Path, default=Path("gpu-benchmark.json"), help="where the report goes")
    parser.add_argument(
        "--sweep", nargs=2, action="append", default=[], metavar=("REGEX", "KNOBS"),
        help="also times the matching cases with each combination of PRIMULA_GPU_TUNE, as in tile_m=64/128,stages=3/4",
    )  # fmt: skip
    parser.add_argument("--no-peers", action="store_true", help="times primula alone, for tuning")
    options = parser.parse_args()
    cases = [case for case in all_cases() if re.search(options.only, case.name)]
    if not cases:
        parser.error(f"no case matches {options.only}")
    commit = options.commit or subprocess.check_output(["git", "describe", "--always", "--dirty"], cwd=CRATE, text=True)

    rows, jobs = [Row(case.name, case.problem) for case in cases], []
    for row in rows:
        swept = [each for pattern, knobs in options.sweep if re.search(pattern, row.name) for each in variants(knobs)]
        settings = PATHS | {variant: f"PRIMULA_GPU_TUNE={variant}" for variant in swept}
        jobs += [(row, *variant) for variant in settings.items()]
    os.environ.setdefault("ONEAPI_DEVICE_SELECTOR", "opencl:gpu")
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor() as pool:
        # PyTorch takes about as long to load as the kernels to compile. `time_peer` reports a failure.
        if not options.no_peers:
            pool.submit(importlib.import_module, "peers")
        os.environ.setdefault("PRIMULA_CACHE_DIR", cache)
        device, driver = time_ours(options.program or build(), jobs)
    for row, case in zip(rows, cases):
        row.peers = {peer: time_peer(case, peer) for peer in case.peers if not options.no_peers}

    goals = [] if options.no_peers else judge(rows)
    facts = {"format": 1, "commit": commit.strip(), "device": device, "driver": driver}
    ratios = [{peer: {variant: row.ratio(variant, peer) for variant in row.ours} for peer in row.peers} for row in rows]
    report = facts | {"goals": goals, "cases": [asdict(row) | {"ratios": each} for row, each in zip(rows, ratios)]}
    options.json.write_text(json.dumps(report, indent=1) + "\n")
    print(f"{device}, driver {driver}, commit {commit.strip()}. A ratio is the peer's time over primula's.")
    print_report(rows, goals)
    timings = [timing for row in rows for timing in (*row.ours.values(), *row.peers.values())]
    return int(not all(timing.seconds for timing in timings) or any(goal["verdict"] == "under the floor" for goal in goals))


if __name__ == "__main__":
    sys.exit(main())
