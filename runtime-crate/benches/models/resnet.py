"""A worker that runs a ResNet on one image: primula-cpu|primula-gpu|onnxruntime|pytorch-gpu FOLDER.

All get the same layers, with batch normalisation folded into the convolutions. The CPU computes in f32, and a
GPU in bf16 with channels last.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy
from safetensors.numpy import load_file
from worker import serve

SIDE = 224
IMAGE = numpy.random.default_rng(1).standard_normal((1, 3, SIDE, SIDE), dtype=numpy.float32)


@dataclass
class Layer:
    """`kind` is convolution, max, mean or dense. Tensors are named for the layer that makes them."""

    name: str
    kind: str
    source: str
    weights: numpy.ndarray | None = None
    bias: numpy.ndarray | None = None
    stride: int = 1
    residual: str | None = None
    relu: bool = False

    @property
    def pad(self) -> int:
        return self.weights.shape[-1] // 2 if self.weights is not None else 1


@dataclass
class Network:
    # Runs it and waits.
    run: Callable[[], object]
    scores: Callable[[], numpy.ndarray]
    seconds_to_prepare: float = 0


def read_layers(folder: str) -> list[Layer]:
    tensors = load_file(f"{folder}/model.safetensors")

    def convolution(name: str, norm: str, source: str, stride: int, relu: bool = True) -> Layer:
        factor = tensors[f"{norm}.weight"] / numpy.sqrt(tensors[f"{norm}.running_var"] + numpy.float32(1e-5))
        bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * factor
        return Layer(name, "convolution", source, tensors[f"{name}.weight"] * factor[:, None, None, None], bias, stride, relu=relu)

    layers = [convolution("conv1", "bn1", "image", 2), Layer("pool", "max", "conv1", stride=2)]
    for block in sorted({name.rsplit(".", 2)[0] for name in tensors if name.endswith(".conv1.weight")}):
        shortcut = source = layers[-1].name
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        if f"{block}.downsample.0.weight" in tensors:
            layers.append(convolution(f"{block}.downsample.0", f"{block}.downsample.1", source, stride, relu=False))
            shortcut = layers[-1].name
        depth = 3 if f"{block}.conv3.weight" in tensors else 2
        for place in range(1, depth + 1):
            layers.append(convolution(f"{block}.conv{place}", f"{block}.bn{place}", source, stride if place == depth - 1 else 1))
            source = layers[-1].name
        layers[-1].residual = shortcut
    return [*layers, Layer("mean", "mean", layers[-1].name), Layer("scores", "dense", "mean", tensors["fc.weight"], tensors["fc.bias"])]


def in_primula(layers: list[Layer], on_gpu: bool) -> Network:
    from primula import BIAS, DST, POST_OP, SELECT_CPU, SELECT_GPU, SRC, WEIGHTS, Primula, from_bf16, to_bf16

    primula, kind = Primula(SELECT_GPU if on_gpu else SELECT_CPU), "bf16" if on_gpu else "f32"
    stored = to_bf16 if on_gpu else numpy.ascontiguousarray
    image = stored(IMAGE.transpose(0, 2, 3, 1) if on_gpu else IMAGE)
    descs, memory = {"image": f"{kind}:1x3x{SIDE}x{SIDE}" + ":acdb" * on_gpu}, {"image": primula.upload(image)}
    arrays = {it.name: {WEIGHTS: stored(it.weights), BIAS: stored(it.bias)} for it in layers if it.weights is not None}
    # The layers take turns at four blocks: a block's input, its shortcut, and two for what lies between.
    blocks = [primula.allocate(64 * SIDE * SIDE) for _ in range(4)]
    start, recording = time.perf_counter(), primula.recording()
    for place, layer in enumerate(layers):
        src, window = descs[layer.source], f"strides={layer.stride}x{layer.stride} pad={layer.pad}x{layer.pad}"
        operands, shape = {SRC: memory[layer.source]}, "x".join(map(str, getattr(layer.weights, "shape", ())))
        factors = f"weights={kind}:{shape} bias={kind}:{shape.split('x')[0]}"
        side = (int(src.split(":")[1].split("x")[-1]) - 1) // layer.stride + 1
        channels = len(layer.bias) if layer.bias is not None else src.split("x")[1]
        descs[layer.name] = f"{kind}:1x{channels}" + ("" if layer.kind in ("mean", "dense") else f"x{side}x{side}:acdb")
        problem = {
            "convolution": f"convolution src={src} {factors} dst={descs[layer.name]} {window}",
            "max": f"pooling kind=max src={src} kernel=3x3 {window}",
            "mean": f"reduction kind=mean src={src} axes=2x3",
            "dense": f"inner_product src={src} {factors}",
        }[layer.kind]
        if layer.residual:
            problem += f" post=add:{descs[layer.residual]}"
            operands[POST_OP] = memory[layer.residual]
        needed = {memory.get(name) for later in layers[place:] for name in (later.source, later.residual)}
        operands[DST] = memory[layer.name] = next(block for block in blocks if block not in needed)
        primula.record(recording, primula.prepare(problem + " post=relu" * layer.relu, arrays.get(layer.name, {})), operands)

    def run() -> None:
        primula.replay(recording)
        primula.wait()

    def scores() -> numpy.ndarray:
        result = primula.download(memory["scores"], arrays["scores"][BIAS])
        return from_bf16(result) if on_gpu else result

    run()
    return Network(run, scores, time.perf_counter() - start)


def in_onnxruntime(layers: list[Layer]) -> Network:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = [], []
    for it in layers:
        own = {f"{it.name}.weights": it.weights, f"{it.name}.bias": it.bias} if it.weights is not None else {}
        constants += [numpy_helper.from_array(array, name) for name, array in own.items()]
        window = {"strides": [it.stride] * 2, "pads": [it.pad] * 4}
        steps = {
            "convolution": [("Conv", [*own], window)],
            "max": [("MaxPool", [], window | {"kernel_shape": [3, 3]})],
            "mean": [("GlobalAveragePool", [], {}), ("Flatten", [], {})],
            "dense": [("Gemm", [*own], {"transB": 1})],
        }[it.kind]
        steps += [("Add", [it.residual], {})] * bool(it.residual) + [("Relu", [], {})] * it.relu
        names = [it.source, *(f"{it.name}.{place}" for place in range(1, len(steps))), it.name]
        for (kind, others, attributes), source, result in zip(steps, names, names[1:]):
            nodes.append(helper.make_node(kind, [source, *others], [result], **attributes))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name, shape in (("image", IMAGE.shape), ("scores", None))]
    model = helper.make_model(helper.make_graph(nodes, "resnet", *ends, constants), opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def run() -> numpy.ndarray:
        return session.run(None, {"image": IMAGE})[0][0]

    return Network(run, run)


def in_pytorch(layers: list[Layer]) -> Network:
    import torch
    from torch.nn import functional

    def on_device(array: numpy.ndarray) -> torch.Tensor:
        tensor = torch.from_numpy(array).to("cuda", torch.bfloat16)
        return tensor.contiguous(memory_format=torch.channels_last) if array.ndim == 4 else tensor

    torch.backends.cudnn.benchmark = True
    own = {it.name: (on_device(it.weights), on_device(it.bias)) for it in layers if it.weights is not None}
    tensors = {"image": on_device(IMAGE)}

    def forward() -> None:
        for it in layers:
            x = {
                "convolution": lambda x, it=it: functional.conv2d(x, *own[it.name], it.stride, it.pad),
                "max": lambda x: functional.max_pool2d(x, 3, 2, 1),
                "mean": lambda x: x.mean((2, 3)),
                "dense": lambda x, it=it: functional.linear(x, *own[it.name]),
            }[it.kind](tensors[it.source])
            x = x.add_(tensors[it.residual]) if it.residual else x
            tensors[it.name] = x.relu_() if it.relu else x

    for _ in range(3):
        forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()

    def run() -> None:
        graph.replay()
        torch.cuda.synchronize()

    return Network(run, lambda: tensors["scores"][0].float().cpu().numpy())


def median_seconds(run: Callable[[], object], count: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return statistics.median([once() for _ in range(count + 2)][2:])


def main(library: str, folder: str) -> None:
    layers = read_layers(folder)
    builders = {"onnxruntime": in_onnxruntime, "pytorch-gpu": in_pytorch}
    network = builders[library](layers) if library in builders else in_primula(layers, library == "primula-gpu")
    serve(
        run=lambda count: [median_seconds(network.run, count)],
        scores=network.scores,
        prepared=lambda: [network.seconds_to_prepare],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
