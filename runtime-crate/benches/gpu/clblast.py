"""Times CLBlast's SGEMM on the first OpenCL GPU."""

import random
import statistics
import time
from array import array
from ctypes import CDLL, byref, c_float, c_size_t, c_ulong, c_void_p
from functools import cache

ROUNDS = 5
GPU, COPY_HOST_POINTER, ROW_MAJOR, NO_TRANSPOSE = 4, 32, 101, 111

opencl, clblast = CDLL("libOpenCL.so.1"), CDLL("libclblast.so.1")
for creator in (opencl.clCreateContext, opencl.clCreateCommandQueue, opencl.clCreateBuffer):
    creator.restype = c_void_p


@cache
def context_and_queue() -> tuple[c_void_p, c_void_p]:
    platforms, device = (c_void_p * 16)(), c_void_p()
    opencl.clGetPlatformIDs(len(platforms), platforms, None)
    if all(opencl.clGetDeviceIDs(c_void_p(each), c_ulong(GPU), 1, byref(device), None) for each in platforms if each):
        raise RuntimeError("OpenCL has no GPU")
    context = c_void_p(opencl.clCreateContext(None, 1, byref(device), None, None, None))
    return context, c_void_p(opencl.clCreateCommandQueue(context, device, c_ulong(0), None))


def buffer(count: int) -> c_void_p:
    data = array("f", (random.uniform(-1, 1) for _ in range(10007))) * (count // 10007 + 1)
    size, address = c_size_t(4 * count), c_void_p(data.buffer_info()[0])
    return c_void_p(opencl.clCreateBuffer(context_and_queue()[0], c_ulong(COPY_HOST_POINTER), size, address, None))


def gemm(_kind: str, m: int, n: int, k: int, _batch: int) -> float:
    queue, sizes = context_and_queue()[1], [c_size_t(size) for size in (m, n, k)]
    shape = (ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, *sizes)
    a, b, c = ((buffer(rows * pitch), c_size_t(0), c_size_t(pitch)) for rows, pitch in ((m, k), (k, n), (m, n)))
    # With a workspace of its own, as ours has, it allocates nothing in a call.
    needed = c_size_t()
    clblast.CLBlastSGemmTempBufferSize(*shape, *a[1:], *b[1:], *c[1:], byref(queue), byref(needed))
    workspace = buffer(needed.value // 4 + 1)

    def run(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            status = clblast.CLBlastSgemmWithTempBuffer(*shape, c_float(1), *a, *b, c_float(0), *c, byref(queue), None, workspace)
            if status != 0:
                raise RuntimeError(f"CLBlast failed with status {status}")
        opencl.clFinish(queue)
        return (time.perf_counter() - start) / count

    run(2)
    count = max(3, int(0.004 / run(3)))
    seconds = statistics.median(run(count) for _ in range(ROUNDS))
    for memory in (a[0], b[0], c[0], workspace):
        opencl.clReleaseMemObject(memory)
    return seconds
