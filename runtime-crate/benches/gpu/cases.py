"""The problems of the GPU benchmark, and the goals that they count towards."""

from dataclasses import dataclass

ROWS, COLUMNS = 16384, 4096
BATCH = 32
STENCIL_SIDE = 160
POOLING = "kind=max kernel=3x3 strides=2x2 pad=1x1"

# Every distinct convolution of ResNet-50 v1.5: input channels and side, output channels, kernel, stride.
RESNET_50 = [
    (3, 224, 64, 7, 2),
    (64, 56, 64, 1, 1), (64, 56, 64, 3, 1), (64, 56, 256, 1, 1), (256, 56, 64, 1, 1),
    (256, 56, 128, 1, 1), (128, 56, 128, 3, 2), (128, 28, 512, 1, 1), (256, 56, 512, 1, 2),
    (512, 28, 128, 1, 1), (128, 28, 128, 3, 1),
    (512, 28, 256, 1, 1), (256, 28, 256, 3, 2), (256, 14, 1024, 1, 1), (512, 28, 1024, 1, 2),
    (1024, 14, 256, 1, 1), (256, 14, 256, 3, 1),
    (1024, 14, 512, 1, 1), (512, 14, 512, 3, 2), (512, 7, 2048, 1, 1), (1024, 14, 2048, 1, 2),
    (2048, 7, 512, 1, 1), (512, 7, 512, 3, 1),
]  # fmt: skip

# Layers of VGG, U-Net, Inception and the like.
OTHER_LAYERS = [
    (64, 112, 128, 3, 1), (256, 56, 256, 3, 1), (512, 28, 512, 3, 1), (320, 32, 320, 3, 1), (640, 16, 1280, 3, 2),
    (96, 35, 96, 3, 1), (48, 35, 64, 5, 1), (192, 17, 320, 3, 2), (32, 112, 64, 3, 1), (384, 14, 1536, 1, 1),
    (144, 56, 24, 1, 1), (1280, 8, 1280, 3, 1),
]  # fmt: skip

GEMM_SHAPES = [
    (4096, 4096, 4096), (1024, 1024, 1024), (4095, 4097, 4093), (3000, 3000, 3000), (1000, 1000, 1000),
    (256, 256, 256), (1, 8192, 8192), (12, 8192, 4096), (64, 8192, 4096), (8192, 8, 4096), (128, 128, 32768),
    (512, 3072, 768), (2048, 2048, 2048), (8192, 8192, 128), (100000, 48, 96),
]  # fmt: skip


@dataclass(frozen=True)
class Case:
    name: str
    problem: str
    # The function of peers.py that does the same work, and its arguments.
    work: tuple[str | int, ...]
    peers: tuple[str, ...]


@dataclass(frozen=True)
class Goal:
    """The geometric mean of the ratios of the cases whose names start with `prefix`."""

    prefix: str
    peer: str
    target: float
    floor: float


GOALS = [
    Goal("gemm f32 4096x4096x4096", "CLBlast", 1.3, 1.0),
    Goal("gemm f32 4096x4096x4096", "cuBLAS", 0.85, 0.6),
    Goal("gemm bf16 4096x4096x4096", "cuBLAS", 1.0, 0.85),
    Goal("gemm f64", "cuBLAS", 0.8, 0.6),
    Goal("attention bf16", "PyTorch", 0.8, 0.55),
    Goal("other convolutions", "cuDNN", 0.95, 0.75),
    Goal("resnet-50", "cuDNN", 0.5, 0.25),
    Goal("softmax f32", "PyTorch", 1.1, 0.9),
    Goal("layer norm f32", "PyTorch", 1.2, 0.9),
    Goal("eltwise", "copy", 0.95, 0.85),
    Goal("spmv stencil", "cuSPARSE", 1.0, 0.8),
]


def gemm(kind: str, m: int, n: int, k: int, batch: int = 1) -> Case:
    factors, result = {"tf32": ("f32", "f32"), "s8": ("s8", "s32")}.get(kind, (kind, kind))
    # cuBLAS wants these two with k innermost in both factors, so both sides get that layout.
    order = ":acb" if kind in ("s8", "tf32") else ""
    problem = f"matmul src={factors}:{batch}x{m}x{k} weights={factors}:{batch}x{k}x{n}{order} dst={result}:{batch}x{m}x{n}"
    return Case(
        f"gemm {kind} {m}x{n}x{k}" + (f" batch {batch}" if batch > 1 else ""),
        problem + (" allow_tf32=true" if kind == "tf32" else ""),
        ("gemm", kind, m, n, k, batch),
        ("cuBLAS", "CLBlast") if kind == "f32" and batch == 1 else ("cuBLAS",),
    )


def convolution(name: str, layer: tuple[int, ...], kind: str = "bf16", order: str = "acdb", groups: int = 1) -> Case:
    inputs, side, outputs, kernel, stride = layer
    result, pad = (side - 1) // stride + 1, kernel // 2
    return Case(
        f"{name} {inputs}x{side}x{side} to {outputs}, {kernel}x{kernel}/{stride}",
        f"convolution src={kind}:{BATCH}x{inputs}x{side}x{side}:{order} "
        f"weights={kind}:{outputs}x{inputs // groups}x{kernel}x{kernel}:{order} "
        f"dst={kind}:{BATCH}x{outputs}x{result}x{result}:{order} strides={stride}x{stride} pad={pad}x{pad}",
        ("convolution", kind, order, groups, BATCH, *layer),
        ("cuDNN",),
    )


def deconvolution(kind: str, inputs: int, side: int, outputs: int) -> Case:
    """Doubles the side."""
    return Case(
        f"deconv {kind} {inputs}x{side}x{side} to {outputs}, 4x4/2",
        f"deconvolution src={kind}:{BATCH}x{inputs}x{side}x{side}:acdb weights={kind}:{outputs}x{inputs}x4x4:acdb "
        f"dst={kind}:{BATCH}x{outputs}x{2 * side}x{2 * side}:acdb strides=2x2 pad=1x1",
        ("deconvolution", kind, BATCH, inputs, side, outputs),
        ("cuDNN",),
    )


def streaming(name: str, operation: str, src: str, dst: str = "", fields: str = "") -> Case:
    """Memory-bound work. `name` is a key of `STREAMING` in peers.py."""
    problem = f"{operation} src={src} dst={dst or src} {fields}".strip()
    return Case(f"{name}, {src}", problem, ("streaming", name, src), ("PyTorch",))


def attention(kind: str, batch: int, heads: int, queries: int, keys: int, width: int, causal: bool, label: str = "") -> Case:
    query, key = (f"{kind}:{batch}x{heads}x{length}x{width}" for length in (queries, keys))
    return Case(
        f"{label}attention {kind} {batch}x{heads}x{keys}x{width}" + ", causal" * causal,
        f"attention query={query} key={key} value={key} causal={str(causal).lower()}",
        ("attention", kind, batch, heads, queries, keys, width, causal),
        ("PyTorch",),
    )


def single_row(kind: str, tables: str = "") -> Case:
    """Against a product with bf16 weights, which streams them at the speed of memory."""
    problem = f"matmul src=bf16:1x8192 weights={kind}:8192x28672:ba {tables}"
    return Case(f"one row, {kind} weights", problem.strip(), ("gemm", "bf16", 1, 28672, 8192, 1), ("cuBLAS",))


def sparse(name: str, size: int, columns: int = 1) -> Case:
    label = f"spmv {name}" if columns == 1 else f"spmm {name}, {columns} columns"
    return Case(label, f"{name} {size} {columns}", ("sparse", name, size, columns), ("cuSPARSE",))


def other_cases() -> list[Case]:
    """Shapes and primitives that have no goal, but should have no cliff either."""
    norm, image = "epsilon=0.00001 scale=true shift=true", "32x64x112x112"
    return [
        convolution("conv f32", (128, 28, 128, 3, 1), "f32"),
        convolution("conv f32 NCHW", (128, 28, 128, 3, 1), "f32", "abcd"),
        convolution("conv f32 NCHW", (256, 56, 64, 1, 1), "f32", "abcd"),
        convolution("conv bf16 NCHW", (128, 28, 128, 3, 1), "bf16", "abcd"),
        convolution("conv depthwise", (144, 56, 144, 3, 1), groups=144),
        convolution("conv depthwise f32 NCHW", (144, 56, 144, 3, 1), "f32", "abcd", 144),
        convolution("conv depthwise", (384, 14, 384, 7, 1), groups=384),
        convolution("conv bf16", (40, 37, 100, 5, 1)),
        convolution("conv bf16", (64, 128, 3, 3, 1)),
        *(deconvolution(kind, 256, 16, 128) for kind in ("bf16", "f32")),
        convolution("conv 32 groups", (256, 28, 256, 3, 1), groups=32),
        *(
            streaming("softmax", "softmax", src, fields="axis=1")
            for src in ("f32:262144x100", "bf16:32768x1024", "f32:256x50257", "f32:8x151936")
        ),
        streaming("softmax of columns", "softmax", "f32:4096x4096", fields="axis=0"),
        *(streaming("layer norm", "layer_norm", src, fields=norm) for src in ("bf16:32768x768", "f32:2048x12288")),
        streaming("group norm", "group_norm", "f32:8x320x64x64", fields=f"{norm} groups=32"),
        streaming("group norm", "group_norm", "bf16:1x128x256x256:acdb", fields=f"{norm} groups=32"),
        streaming("batch norm", "batch_norm", f"f32:{image}", fields=norm),
        streaming("add a row", "binary", "f32:8191x4095", fields="kind=add src1=f32:4095"),
        streaming("bilinear", "resampling", "f32:8x64x64x64", "f32:8x64x128x128", "kind=linear"),
        streaming("gelu", "eltwise", "bf16:8192x4096", fields="kind=gelu_erf"),
        streaming("sum", "reduction", "f32:8192x4096", "f32:1x1", "kind=sum"),
        streaming("sum of columns", "reduction", "f32:8192x4096", "f32:1x4096", "kind=sum"),
        streaming("to NHWC", "reorder", f"f32:{image}", f"f32:{image}:acdb"),
        streaming("max pooling", "pooling", f"bf16:{image}:acdb", "bf16:32x64x56x56:acdb", POOLING),
        streaming("max pooling", "pooling", f"f32:{image}", "f32:32x64x56x56", POOLING),
        attention("f32", 4, 16, 1024, 1024, 64, True),
        attention("bf16", 8, 32, 1, 4096, 128, False, "decoding: "),
        single_row("f16"),
        single_row("s8", "weights_scales=f16:28672"),
        single_row("u4", "weights_scales=f16:64x28672:ba weights_zero=8"),
        sparse("uneven", 1 << 20),
        sparse("stencil", 80, 32),
    ]


def all_cases() -> list[Case]:
    tensor = f"f32:{ROWS}x{COLUMNS}"
    tensors = f"src={tensor} dst={tensor}"
    norm = f"layer_norm {tensors} epsilon=0.00001 scale=true shift=true"
    return [
        *(gemm(kind, *shape) for kind in ("f32", "bf16") for shape in GEMM_SHAPES),
        *(gemm(kind, 4096, 4096, 4096) for kind in ("f16", "tf32", "s8")),
        gemm("f64", 2048, 2048, 2048),
        *(gemm(kind, *shape) for kind in ("f32", "bf16") for shape in ((128, 128, 64, 384), (8, 8, 8, 16384))),
        *(convolution("resnet-50", layer) for layer in RESNET_50),
        *(convolution("other convolutions", layer) for layer in OTHER_LAYERS),
        *(
            attention("bf16", 16384 // length, 2048 // width, length, length, width, causal)
            for length in (512, 2048, 8192)
            for width in (64, 128)
            for causal in (False, True)
        ),
        Case(f"softmax f32 {ROWS}x{COLUMNS}", f"softmax {tensors} axis=1", ("streaming", "softmax", tensor), ("PyTorch",)),
        Case(f"layer norm f32 {ROWS}x{COLUMNS}", norm, ("streaming", "layer norm", tensor), ("PyTorch",)),
        Case("eltwise relu", f"eltwise kind=relu {tensors}", ("copy", ROWS, COLUMNS), ("copy",)),
        sparse("stencil", STENCIL_SIDE),
        *other_cases(),
    ]
