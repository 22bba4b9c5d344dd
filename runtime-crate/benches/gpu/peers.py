"""Times NVIDIA's libraries, through PyTorch. Each function gives the seconds of one execution."""

import statistics
from collections.abc import Callable

import torch
import torch.nn.functional as functional

ROUND_SECONDS = 0.004
ROUNDS = 5

TYPES = {
    "f64": torch.float64, "f32": torch.float32, "tf32": torch.float32,
    "bf16": torch.bfloat16, "f16": torch.float16, "s8": torch.int8,
}  # fmt: skip
LAYOUTS = {"abcd": torch.contiguous_format, "acdb": torch.channels_last}

# Each takes the source, and a vector as long as its second dimension.
STREAMING: dict[str, Callable[[torch.Tensor, torch.Tensor], object]] = {
    "softmax": lambda x, _: torch.softmax(x, 1),
    "softmax of columns": lambda x, _: torch.softmax(x, 0),
    "layer norm": lambda x, vector: functional.layer_norm(x, vector.shape, vector, vector),
    "group norm": lambda x, vector: functional.group_norm(x, 32, vector, vector),
    "batch norm": lambda x, vector: functional.batch_norm(x, vector, vector, vector, vector),
    "add a row": lambda x, vector: x + vector,
    "bilinear": lambda x, _: functional.interpolate(x, scale_factor=2, mode="bilinear"),
    "gelu": lambda x, _: functional.gelu(x),
    "sum": lambda x, _: x.sum(),
    "sum of columns": lambda x, _: x.sum(0),
    "to NHWC": lambda x, _: x.contiguous(memory_format=torch.channels_last),
    "max pooling": lambda x, _: functional.max_pool2d(x, 3, 2, 1),
}

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False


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
    dtype = TYPES[kind]
    a = random(batch, m, k, dtype=dtype)
    b = random(batch, n, k, dtype=dtype).mT if kind in ("s8", "tf32") else random(batch, k, n, dtype=dtype)
    if batch > 1:
        return time(lambda: torch.bmm(a, b))
    multiply = torch._int_mm if kind == "s8" else torch.mm
    return time(lambda: multiply(a[0], b[0]))


def convolution(kind: str, order: str, groups: int, batch: int, *layer: int) -> float:
    inputs, side, outputs, kernel, stride = layer
    src, weights = (
        random(*shape, dtype=TYPES[kind]).contiguous(memory_format=LAYOUTS[order])
        for shape in ((batch, inputs, side, side), (outputs, inputs // groups, kernel, kernel))
    )
    return time(lambda: functional.conv2d(src, weights, stride=stride, padding=kernel // 2, groups=groups))


def deconvolution(kind: str, batch: int, inputs: int, side: int, outputs: int) -> float:
    src, weights = (
        random(*shape, dtype=TYPES[kind]).contiguous(memory_format=torch.channels_last)
        for shape in ((batch, inputs, side, side), (inputs, outputs, 4, 4))
    )
    return time(lambda: functional.conv_transpose2d(src, weights, stride=2, padding=1))


def attention(kind: str, batch: int, heads: int, queries: int, keys: int, width: int, causal: bool) -> float:
    query, key, value = (random(batch, heads, length, width, dtype=TYPES[kind]) for length in (queries, keys, keys))
    return time(lambda: functional.scaled_dot_product_attention(query, key, value, is_causal=causal))


def streaming(name: str, tensor: str) -> float:
    kind, sizes, *order = tensor.split(":")
    src = random(*map(int, sizes.split("x")), dtype=TYPES[kind])
    src = src.contiguous(memory_format=LAYOUTS[order[0] if order else "abcd"])
    vector = random(src.shape[1], dtype=src.dtype).abs()
    return time(lambda: STREAMING[name](src, vector))


def copy(rows: int, columns: int) -> float:
    """Without a graph, where a copy would leave the multiprocessors for a slower engine."""
    src, dst, count = random(rows, columns), random(rows, columns), 20
    rounds = [elapsed(lambda: [dst.copy_(src) for _ in range(count)]) for _ in range(ROUNDS + 1)]
    return statistics.median(rounds[1:]) / count


def stencil(side: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The lengths of the rows and the column indices, as in matrices.rs."""
    row = torch.arange(side**3, device="cuda")[:, None]
    step = torch.tensor([-side * side, -side, -1, 0, 1, side, side * side], device="cuda")
    moved = row // step.abs().clamp(min=1) % side + step.sign()
    inside = (moved >= 0) & (moved < side)
    return inside.sum(1), (row + step)[inside]


def uneven(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    row = torch.arange(size, device="cuda")
    lengths = 1 + size // 2 // (1 + row * 7919 % size)
    owner = row.repeat_interleave(lengths)
    place = torch.arange(len(owner), device="cuda") - (lengths.cumsum(0) - lengths)[owner]
    gap = (size // lengths)[owner]
    return lengths, place * gap + owner * 104729 % gap


def sparse(name: str, size: int, columns: int) -> float:
    lengths, indices = {"stencil": stencil, "uneven": uneven}[name](size)
    rows, offsets = len(lengths), functional.pad(lengths.cumsum(0), (1, 0))
    matrix = torch.sparse_csr_tensor(offsets.int(), indices.int(), random(len(indices)), (rows, rows))
    src, dst = (random(rows, columns).squeeze() for _ in range(2))
    multiply = torch.addmv if columns == 1 else torch.addmm
    return time(lambda: multiply(dst, matrix, src, beta=0, out=dst))
