#!/usr/bin/env python3
"""Runs whole models with real weights in primula and in its peers, compares their outputs, and reports the ratios.

Exits 1 when an output differs, or a ratio is on the wrong side of its floor.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy
from safetensors import safe_open
from worker import Worker

HERE = Path(__file__).resolve().parent
CRATE = HERE.parents[1]
MODELS = {
    "decoder": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "resnet-18": "timm/resnet18.a1_in1k",
    "resnet-50": "timm/resnet50.a1_in1k",
}
# "The capital of France is", in the decoder's tokens.
QUESTION = [1, 504, 3575, 282, 4649, 314]
LENGTHS = [9, 17, 30, 52, 77, 128, 181, 250, 333, 500]
CAPACITY, GENERATED, ROUNDS = 512, 64, 7


@dataclass
class Result:
    work: str
    against: str
    ours: float
    theirs: float
    unit: str
    # None if the figure has no goal.
    target: float | None = None
    floor: float | None = None
    lower_is_better: bool = False

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.lower_is_better else self.theirs / self.ours

    @property
    def verdict(self) -> str:
        sign = -1 if self.lower_is_better else 1
        goals = (("target met", self.target), ("floor met", self.floor))
        met = [name for name, goal in goals if goal is not None and sign * self.ratio >= sign * goal]
        return "" if self.target is None else met[0] if met else "MISSES THE FLOOR"


def require(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(f"wrong output: {fault}")


def compare_scores(ours: Worker, theirs: Worker, tolerance: float) -> None:
    """By the distance between them, as a share of their spread."""
    own, other = (numpy.array(worker.ask("scores")) for worker in (ours, theirs))
    distance = numpy.sqrt(numpy.mean((own - other) ** 2)) / other.std()
    print(f"  the scores differ by {distance:.1e}", file=sys.stderr)
    require(distance <= tolerance, f"the scores differ by {distance:.1e}, not at most {tolerance}")


def in_turns(workers: tuple[Worker, Worker], measure: Callable[[Worker], float]) -> list[float]:
    """The median milliseconds of each."""
    rounds = [[measure(worker) for worker in workers] for _ in range(ROUNDS)]
    return [1000 * statistics.median(times) for times in zip(*rounds)]


def per_token(worker: Worker) -> float:
    worker.ask("prompt", *QUESTION)
    return worker.ask("generate", GENERATED)[0] / GENERATED


class Bench:
    def __init__(self, options: argparse.Namespace, work: str) -> None:
        self.options, self.device, self.work = options, options.device, work
        self.environment = {
            "OMP_NUM_THREADS": str(options.threads),
            "PRIMULA_LIBRARY": str(options.library),
            "PYTHONPATH": os.pathsep.join([str(CRATE / "tests/peers"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]),
        }
        for source in (HERE / "decoder_primula.c", CRATE.parent / "examples/decoder.c"):
            command = ["cc", "-O2", source, f"-I{CRATE}/include", f"-I{CRATE.parent}/examples", options.library, "-lm"]
            subprocess.run([*command, f"-Wl,-rpath,{options.library.parent}", "-o", f"{work}/{source.stem}"], check=True)

    def folder(self, model: str) -> str:
        if self.options.models:
            return str(self.options.models / model)
        from huggingface_hub import snapshot_download, utils

        utils.disable_progress_bars()
        return snapshot_download(MODELS[model], allow_patterns=["config.json", "model.safetensors"])

    def python(self, script: str, *arguments: object, **settings: str) -> Worker:
        return Worker([sys.executable, str(HERE / script), *map(str, arguments)], self.environment | settings)

    def decoder(self, weights: str) -> Worker:
        return Worker([f"{self.work}/decoder_primula", self.device, self.folder("decoder"), weights, str(CAPACITY)], self.environment)

    def f32_decoder(self) -> Iterator[Result]:
        folder, draw = self.folder("decoder"), random.Random(1)
        with self.decoder("f32") as ours, self.python("decoder_pytorch.py", self.device, folder) as theirs:
            wanted = theirs.ask("prompt", *QUESTION)[1:] + theirs.ask("generate", GENERATED - 1)[1:]
            example = [f"{self.work}/decoder", self.device, folder, "f32", *map(str, [GENERATED, *QUESTION])]
            tokens = [int(token) for token in subprocess.check_output(example).split()]
            require(tokens == wanted, f"the example continues with {tokens}, and PyTorch with {wanted}")
            print(f"  the example's {len(tokens)} tokens are PyTorch's", file=sys.stderr)
            ours.ask("prompt", *QUESTION)
            logarithms = []
            # Each length is new to both, and is timed once.
            for length in LENGTHS:
                prompt = (QUESTION + tokens) * 8
                prompt = prompt[: length - 1] + [draw.choice(tokens)]
                answers = [worker.ask("prompt", *prompt) for worker in (ours, theirs)]
                print(f"  {length} tokens: {answers[0][0] * 1000:.1f} and {answers[1][0] * 1000:.1f} ms", file=sys.stderr)
                compare_scores(ours, theirs, 1e-4)
                logarithms.append([math.log(1000 * answer[0]) for answer in answers])
            times = [math.exp(statistics.mean(each)) for each in zip(*logarithms)]
            on_cpu = self.device == "cpu"
            yield Result("SmolLM2-135M, f32, a prompt of a new length", "PyTorch", *times, "ms", *((1.2, 1.0) if on_cpu else ()))
            if on_cpu:
                sizes = (resident_bytes(ours) / 2**20, needed_bytes(folder) / 2**20)
                yield Result("its memory after ten lengths", "the weights plus the cache", *sizes, "MiB", 1.15, 1.3, True)
            yield Result("SmolLM2-135M, f32, the next token", "PyTorch", *in_turns((ours, theirs), per_token), "ms")

    def small_decoders(self) -> Iterator[Result]:
        for bits, weights in ((8, "s8"), (4, "u4")):
            peer = self.python("decoder_llama_cpp.py", self.folder("decoder"), bits, self.options.threads)
            with self.decoder(weights) as ours, peer as theirs:
                with self.python("decoder_pytorch.py", "cpu", self.folder("decoder"), bits) as exact:
                    for worker in (ours, theirs, exact):
                        worker.ask("prompt", *QUESTION)
                    # llama.cpp also rounds the source of each product to 8 bits.
                    compare_scores(ours, theirs, 0.15)
                    for worker in (ours, exact):
                        worker.ask("generate", 4)
                    compare_scores(ours, exact, 1e-4)
                times = in_turns((ours, theirs), per_token)
                yield Result(f"SmolLM2-135M, {bits} bits, the next token", "llama.cpp", *times, "ms", 1.1, 0.85)

    def resnet_18(self) -> Iterator[Result]:
        folder = self.folder("resnet-18")
        with self.python("resnet.py", "primula-cpu", folder) as ours, self.python("resnet.py", "onnxruntime", folder) as theirs:
            compare_scores(ours, theirs, 1e-4)
            times = in_turns((ours, theirs), lambda worker: worker.ask("run", 20)[0])
            yield Result("ResNet-18, f32, one image", "ONNX Runtime", *times, "ms", 1.05, 0.95)

    def resnet_50(self) -> Iterator[Result]:
        folder, cold = self.folder("resnet-50"), {"PRIMULA_CACHE_DIR": "off", "CUDA_CACHE_DISABLE": "1"}
        with self.python("resnet.py", "primula-gpu", folder, **cold) as ours:
            yield Result("preparing ResNet-50 with cold caches", "one second", ours.ask("prepared")[0], 1, "s", 4, 8, True)
            with self.python("resnet.py", "pytorch-gpu", folder) as theirs:
                times = in_turns((ours, theirs), lambda worker: worker.ask("run", 100)[0])
                # Both round each layer to bf16, and PyTorch also before its bias and its residual.
                compare_scores(ours, theirs, 0.1)
                yield Result("ResNet-50, bf16, one image", "PyTorch from a CUDA graph", *times, "ms", 0.9, 0.75)


def resident_bytes(worker: Worker) -> int:
    return int(Path(f"/proc/{worker.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def needed_bytes(folder: str) -> int:
    """Of the weights and the cache in f32. The embedding that also makes the scores counts once."""
    config = json.loads(Path(folder, "config.json").read_text())
    with safe_open(f"{folder}/model.safetensors", "numpy") as file:
        weights = sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())
    keys = config["hidden_size"] // config["num_attention_heads"] * config["num_key_value_heads"]
    return 4 * (weights + 2 * keys * config["num_hidden_layers"] * CAPACITY)


PARTS = {"cpu": ["f32_decoder", "small_decoders", "resnet_18"], "gpu": ["f32_decoder", "resnet_50"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=PARTS)
    parser.add_argument("--library", type=lambda path: Path(path).resolve(), required=True, help="the built libprimula.so")
    parser.add_argument("--models", type=Path, help=f"has the folders {', '.join(MODELS)}; else they are downloaded")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", default="", metavar="TEXT", help=f"the parts whose names hold TEXT, of {PARTS}")
    parser.add_argument("--json", type=Path, help="also writes the results there")
    options = parser.parse_args()
    parts = [part for part in PARTS[options.device] if options.only in part]
    if not parts:
        parser.error(f"no part of the {options.device} matches {options.only}")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(options, work)
        results = [result for part in parts for result in getattr(bench, part)()]
    print("| Work | Against | primula | Peer | Ratio | Target | Floor | |\n" + "|---" * 8 + "|")
    for it in results:
        goals = f"{it.target or ''} | {it.floor or ''} | {it.verdict}"
        print(f"| {it.work} | {it.against} | {it.ours:.3g} {it.unit} | {it.theirs:.3g} {it.unit} | {it.ratio:.2f} | {goals} |")
    if options.json:
        report = {"format": 1, "results": [asdict(it) | {"ratio": it.ratio} for it in results]}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(any(it.verdict == "MISSES THE FLOOR" for it in results))


if __name__ == "__main__":
    sys.exit(main())
