"""`abi diff` on the libraries that keep their name and change their upstream version. Labels are in labels.tsv."""

import functools
import random
from pathlib import Path
from typing import Any

from .common import Outcome, Package, libraries, measure, print_rate, read_labels


def upstream(package: Package) -> str:
    return package["Version"].split(":")[-1].rsplit("-", 1)[0]


def breaks(outcome: Outcome) -> list[dict[str, Any]]:
    return [change for change in outcome.report.get("changes", []) if change["sonames"]]


def draw(seed: int, count: int, old: str, new: str) -> list[str]:
    before, after = libraries(old), libraries(new)
    names = sorted(it for it in before.keys() & after.keys() if upstream(before[it]) != upstream(after[it]))
    print(f"Seed {seed} draws {count} of {len(names)} libraries, from {old} to {new}.", flush=True)
    return sorted(random.Random(seed).sample(names, count))


def summarise(outcomes: list[Outcome], labels: dict[str, str]) -> None:
    rate = functools.partial(print_rate, among=outcomes)
    judged = [it for it in outcomes if it.report]
    alarms = [it for it in judged if it.status == 1]
    harmless = [it for it in alarms if labels.get(it.name) == "harmless"]
    rate("Wholly checked", [it for it in judged if not it.report["not_checked"]], named=False)
    rate("Every public header read", [it for it in judged if not it.report["unread"]], named=False)
    rate("No verdict", [it for it in outcomes if not it.report and it.status in (2, 3)])
    rate("Crashed", [it for it in outcomes if it.status not in (0, 1, 2, 3)])
    rate("Stopped by a break", alarms, named=False)
    rate("  real", [it for it in alarms if labels.get(it.name) == "break"], named=False)
    rate("  harmless", harmless)
    rate("  harmless and called certain", [it for it in harmless if any(change["certain"] for change in breaks(it))])
    rate("  with no label", [it for it in alarms if it.name not in labels])
    rate("Passed and labelled", [it for it in judged if it.status == 0 and it.name in labels], named=False)
    rate("Breaks that passed", [it for it in judged if it.status == 0 and labels.get(it.name) == "break"])


def sweep(seed: int, count: int, suites: list[str], folder: Path) -> list[Outcome]:
    outcomes = []
    for name in draw(seed, count, *suites):
        it = measure(name, ["abi", "diff", *(f"{name}/{suite}" for suite in suites)], folder)
        print(f"{name}\t{it.report.get('verdict', '-')}\texit {it.status}\t{it.seconds:.2f} s\t{it.megabytes:.0f} MB", flush=True)
        outcomes.append(it)
    summarise(outcomes, {row[0]: row[2] for row in read_labels("labels.tsv") if row[1] == "..".join(suites)})
    return outcomes
