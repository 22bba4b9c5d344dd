"""`check --no-lintian` on libraries, each with its -dev package. Labels are in audit-labels.tsv."""

import functools
import itertools
import os
import random
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .common import CACHE, Outcome, Package, archive, cpu_seconds, libraries, measure, print_rate, read_labels, source

# Sources whose libraries choose their code by the CPU as they run.
DISPATCHING = """aom blis c-blosc dav1d ffmpeg fftw3 flac gf-complete gnutls28 highway isa-l jpeg-xl libdeflate libgav1 libgcrypt20
    libjpeg-turbo libsodium libvpx libwebp libyuv libzstd mpg123 nettle openh264 openssl opus pixman simdjson svt-av1 volk wavpack
    x264 x265 xvidcore xxhash""".split()
DRAWN_DISPATCHING = 10
# lintian is timed on one in so many.
LINTIAN_ONE_IN = 5


def draw(seed: int, count: int, suite: str) -> list[Package]:
    """Ten with run-time dispatch, and then any. One whose files the mirror lacks is passed over."""
    found, chance = libraries(suite), random.Random(seed)
    names = chance.sample(sorted(found), len(found))
    dispatching = list({source(found[it]): it for it in reversed(names) if source(found[it]) in DISPATCHING}.values())
    drawn: dict[str, Package] = {}
    archive("update_suite", suite)
    for candidates, limit in ((chance.sample(dispatching, len(dispatching)), min(count, DRAWN_DISPATCHING)), (names, count)):
        for name in candidates:
            if len(drawn) < limit:
                try:
                    archive("download_release", name, suite, name, found[name]["Dev"])
                    drawn[name] = found[name]
                except subprocess.CalledProcessError:
                    print(f"{name} does not download.")
    print(f"Seed {seed} draws {len(drawn)} of {len(names)} libraries of {suite}.", flush=True)
    return list(drawn.values())


def errors(outcome: Outcome) -> set[str]:
    return {it["name"] for it in outcome.report.get("findings", []) if it["severity"] == "error"}


def summarise(outcomes: list[Outcome], labels: dict[tuple[str, str], str]) -> None:
    def labelled(label: str | None) -> list[Outcome]:
        return [it for it in outcomes if any(labels.get((it.name, error)) == label for error in errors(it))]

    rate = functools.partial(print_rate, among=outcomes)
    rate("Wholly checked", [it for it in outcomes if it.report and not it.report["not_checked"]], named=False)
    rate("No report", [it for it in outcomes if not it.report])
    rate("With an error", [it for it in outcomes if errors(it)], named=False)
    rate("  a true one", labelled("true"), named=False)
    rate("  a false one", labelled("false"))
    rate("  one with no label", labelled(None))


def sweep(seed: int, count: int, suite: str, folder: Path) -> list[Outcome]:
    ratios = []

    def audit(index: int, name: str) -> Outcome:
        debs = [str(it) for it in sorted((CACHE / "archive" / name / suite).glob("*.deb"))]
        it = measure(name, ["check", "--no-lintian", *debs], folder)
        unchecked = len(it.report.get("not_checked", []))
        print(f"{name}\t{' '.join(sorted(errors(it))) or '-'}\t{unchecked} not checked\t{it.seconds:.2f} s\t{it.megabytes:.0f} MB", flush=True)
        if index % LINTIAN_ONE_IN == 0:
            ratios.append(it.seconds / cpu_seconds(["lintian", "--no-cfg", "--allow-root", *debs]))
        return it

    # Some wait for downloads.
    with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
        outcomes = list(pool.map(audit, itertools.count(), (it["Package"] for it in draw(seed, count, suite))))
    summarise(outcomes, {(row[0], row[2]): row[3] for row in read_labels("audit-labels.tsv") if row[1] == suite})
    print(f"CPU time against lintian's, on {len(ratios)}: median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")
    return outcomes
