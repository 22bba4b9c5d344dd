"""Runs ONNX's test cases for Attention, RotaryEmbedding and Gather on the default device, and compares every output."""

import importlib
import math
import sys
from typing import Any

import numpy
import onnx
import primula
from numpy import ndarray
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.runner import Runner

TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "bool": "u8", "int32": "s32", "int64": "s64"}
ARGS = {
    **{"src": primula.SRC, "query": primula.SRC, "key": primula.SRC + 1, "value": primula.SRC + 2},
    **{"mask": primula.MASK, "lengths": primula.LENGTHS, "indices": primula.INDICES, "weights": primula.WEIGHTS},
    **{"cos": primula.COS, "sin": primula.SIN, "positions": primula.POSITIONS, "bias": primula.BIAS},
}
device = primula.Primula(primula.SELECT_DEFAULT)


def described(array: ndarray) -> str:
    strides = (stride // array.itemsize for stride in array.strides)
    return f"{TYPES[array.dtype.name]}:{'x'.join(map(str, array.shape))}@{'x'.join(map(str, strides))}"


def span(array: ndarray) -> int:
    return array.itemsize + sum((size - 1) * stride for size, stride in zip(array.shape, array.strides))


def run(problem: str, dst: ndarray, **inputs: ndarray | None) -> ndarray:
    """Every array keeps its layout."""
    operands = {}
    for name, array in {**inputs, "dst": dst}.items():
        if array is not None:
            arg = ARGS.get(name, primula.DST)
            operands[arg] = device.allocate(span(array))
            device.copy(operands[arg], array.ctypes.data, span(array))
            problem += f" {name}={described(array)}"
    device.execute(problem, operands)
    device.copy(dst.ctypes.data, operands[primula.DST], span(dst))
    return dst


def by_heads(array: ndarray, heads: int | None) -> ndarray:
    return array if array.ndim == 4 else array.reshape(*array.shape[:2], heads, -1).swapaxes(1, 2)


def gather(given: dict[str, Any], inputs: list[Any], outputs: list[Any]) -> None:
    run(f"gather axis={given.get('axis', 0)}", outputs[0], src=inputs[0], indices=inputs[1])


def rotary(given: dict[str, Any], inputs: list[Any], outputs: list[Any]) -> None:
    src, dst = (by_heads(array, given.get("num_heads")) for array in (inputs[0], outputs[0]))
    problem = f"rotary interleaved={bool(given.get('interleaved'))}"
    run(problem, dst, src=src, cos=inputs[1], sin=inputs[2], positions=inputs[3])


def appended(past: ndarray, new: ndarray, cache: ndarray) -> ndarray:
    cache[:, :, : past.shape[2]] = past
    return run("append", cache, src=new, lengths=numpy.full(len(cache), cache.shape[2]))


def within(mask: ndarray | None, seen: ndarray) -> ndarray:
    return seen if mask is None else mask & seen if mask.dtype == bool else numpy.where(seen, mask, -math.inf).astype(mask.dtype)


def attention(given: dict[str, Any], inputs: list[Any], outputs: list[Any]) -> None:
    query, dst = (by_heads(array, given.get("q_num_heads")) for array in (inputs[0], outputs[0]))
    key, value = (by_heads(array, given.get("kv_num_heads")) for array in inputs[1:3])
    (mask, past_key, past_value, lengths), (batch, heads, queries, width) = inputs[3:7], query.shape
    if past_key is not None:
        key, value = appended(past_key, key, outputs[1]), appended(past_value, value, outputs[2])
    keys, causal = key.shape[2], bool(given.get("is_causal"))
    if mask is not None and mask.shape[-1] < keys:
        mask = within(numpy.pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])]), numpy.arange(keys) < mask.shape[-1])

    # ONNX's queries follow the past keys, and ours end with the last key.
    ends = numpy.full(batch, queries + (0 if past_key is None else past_key.shape[2])) if lengths is None else lengths
    ahead = numpy.arange(keys) - (ends.reshape(-1, 1, 1, 1) - queries + numpy.arange(queries).reshape(-1, 1))
    if causal and ends.max() > keys:
        mask, causal = within(mask, ahead <= 0), False
    for side, distance in ("left", -ahead), ("right", ahead):
        if (size := given.get(f"{side}_window_size", -1)) >= 0:
            mask = within(mask, distance <= size)
    scale, softcap = given.get("scale", width**-0.5), given.get("softcap", 0)
    problem = f"attention causal={causal} scale={scale} softcap={softcap}"
    operands = {"query": query, "key": key, "mask": mask, "lengths": ends if causal else lengths}
    run(problem, dst, value=value, **operands)

    # Fused attention stores no scores. Its weights are what it makes of the identity.
    scores, stage = outputs[3], given.get("qk_matmul_output_mode", 0)
    if scores is not None and stage == 3:
        run(problem, scores, value=numpy.broadcast_to(numpy.eye(keys, dtype=key.dtype), (*key.shape[:3], keys)), **operands)
    elif scores is not None:
        capping = f"post=linear:{1 / softcap} post=tanh post=linear:{softcap}" if softcap and stage else ""
        bias = within(mask, (ahead <= 0) | (not causal)) if stage == 2 else None
        columns = key.repeat(heads // key.shape[1], 1).swapaxes(2, 3)
        run(f"matmul src_scales={scale} {capping}", scores, src=query, weights=columns, bias=bias)


OPERATIONS = {"Attention": attention, "RotaryEmbedding": rotary, "Gather": gather}


def check(case: TestCase) -> None:
    (operation,) = case.model.graph.node
    given = {it.name: onnx.helper.get_attribute_value(it) for it in operation.attribute}

    def placed(names: list[str], arrays: list[ndarray]) -> list[ndarray | None]:
        rest = iter(arrays)
        return [next(rest) if name else None for name in [*names, *[""] * 7]]

    for inputs, expected in case.data_sets:
        results = [numpy.full(array.shape, math.nan, array.dtype) for array in expected]
        OPERATIONS[operation.op_type](given, placed(operation.input, inputs), placed(operation.output, results))
        Runner.assert_similar_outputs(expected, results, case.rtol, case.atol)


def main() -> int:
    for name in OPERATIONS:
        importlib.import_module(f"{node.__name__}.{name.lower()}")
    # The expanded ones spell the same cases in other operations.
    cases = [case for case in node._NodeTestCases if "_expanded" not in case.name]
    failed = 0
    for case in cases:
        try:
            check(case)
        except (AssertionError, RuntimeError) as error:
            failed += 1
            print(f"{case.name} FAILED: {error}")
    print(f"{len(cases) - failed} of the {len(cases)} cases of ONNX {onnx.__version__} pass")
    return 1 if failed or {case.model.graph.node[0].op_type for case in cases} != set(OPERATIONS) else 0


if __name__ == "__main__":
    sys.exit(main())
