"""Times NVIDIA's libraries, through PyTorch. Each function gives the seconds of one execution."""

import statistics
from collections.abc import Callable

import torch
import torch.nn.functional as functional

ROUND_SECONDS = 0.004
ROUNDS = 5

torch.backends.cudnn.benchmark = True


def elapsed(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000


def time(work: Callable[[], object]) -> float:
    """Replays a graph, so that neither Python nor the launches count against the peer."""
    for _ in range(3):
        once = elapsed(work)
    count = max(3, int(ROUND_SECONDS / once))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(count):
            work()
    return statistics.median([elapsed(graph.replay) for _ in range(ROUNDS + 1)][1:]) / count


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    scale = 127 if dtype == torch.int8 else 1
    return ((torch.rand(shape, device="cuda") * 2 - 1) * scale).to(dtype)


def gemm(kind: str, m: int, n: int, k: int, batch: int) -> float:
    torch.backends.cuda.matmul.allow_tf32 = kind == "tf32"
    dtype = {"bf16": torch.bfloat16, "f16": torch.float16, "s8": torch.int8}.get(kind, torch.float32)
    a = random(batch, m, k, dtype=dtype)
    b = random(batch, n, k, dtype=dtype).mT if kind in ("s8", "tf32") else random(batch, k, n, dtype=dtype)
    if batch > 1:
        return time(lambda: torch.bmm(a, b))
    multiply = torch._int_mm if kind == "s8" else torch.mm
    return time(lambda: multiply(a[0], b[0]))


def convolution(batch: int, inputs: int, side: int, outputs: int, kernel: int, stride: int) -> float:
    src, weights = (
        random(*shape, dtype=torch.bfloat16).contiguous(memory_format=torch.channels_last)
        for shape in ((batch, inputs, side, side), (outputs, inputs, kernel, kernel))
    )
    return time(lambda: functional.conv2d(src, weights, stride=stride, padding=kernel // 2))


def softmax(rows: int, columns: int) -> float:
    src = random(rows, columns)
    return time(lambda: torch.softmax(src, 1))


def layer_norm(rows: int, columns: int) -> float:
    src, scale, shift = random(rows, columns), random(columns), random(columns)
    return time(lambda: functional.layer_norm(src, (columns,), scale, shift))


def copy(rows: int, columns: int) -> float:
    """Without a graph, where a copy would leave the multiprocessors for a slower engine."""
    src, dst, count = random(rows, columns), random(rows, columns), 20
    rounds = [elapsed(lambda: [dst.copy_(src) for _ in range(count)]) for _ in range(ROUNDS + 1)]
    return statistics.median(rounds[1:]) / count


def stencil(side: int) -> float:
    row = torch.arange(side**3, device="cuda")[:, None]
    step = torch.tensor([-side * side, -side, -1, 0, 1, side, side * side], device="cuda")
    moved = row // step.abs().clamp(min=1) % side + step.sign()
    inside = (moved >= 0) & (moved < side)
    offsets = functional.pad(inside.sum(1).cumsum(0), (1, 0)).int()
    values = torch.where(step == 0, 6.0, -1.0).expand_as(inside)[inside]
    matrix = torch.sparse_csr_tensor(offsets, (row + step)[inside].int(), values, (side**3, side**3))
    src, dst = random(side**3), random(side**3)
    return time(lambda: torch.addmv(dst, matrix, src, beta=0, out=dst))
