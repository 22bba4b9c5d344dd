"""As much of the C ABI as the comparisons with Python's libraries need. PRIMULA_LIBRARY names the library."""

import os
from ctypes import CDLL, Array, Structure, byref, c_char_p, c_int32, c_size_t, c_void_p

import numpy

DST, WEIGHTS, BIAS, MASK, INDICES, LENGTHS, COS, SIN, POSITIONS = 1, 2, 3, 11, 12, 13, 14, 15, 16
POST_OP, SRC = 512, 1024
SELECT_DEFAULT, SELECT_CPU, SELECT_GPU = 0, 1, 2
MEMORY_DEVICE = 2
NO_EVENTS = (c_size_t(0), None, None)


class Operand(Structure):
    _fields_ = (("arg", c_int32), ("data", c_void_p))


def listed(addresses: dict[int, int]) -> tuple[c_size_t, Array[Operand]]:
    return c_size_t(len(addresses)), (Operand * len(addresses))(*addresses.items())


def to_bf16(array: numpy.ndarray) -> numpy.ndarray:
    bits = numpy.ascontiguousarray(array, numpy.float32).view(numpy.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(numpy.uint16)


def from_bf16(array: numpy.ndarray) -> numpy.ndarray:
    return (array.astype(numpy.uint32) << 16).view(numpy.float32)


class Primula:
    """One queue. What it makes lasts as long as the process."""

    def __init__(self, selector: int) -> None:
        self.library = CDLL(os.environ["PRIMULA_LIBRARY"])
        self.library.prim_last_error.restype = c_char_p
        self.queue = self.create("queue_create", self.create("device_select", selector), 0)

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"prim_{name}")(*arguments):
            raise RuntimeError(self.library.prim_last_error().decode())

    def create(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def wait(self) -> None:
        self.call("queue_wait", self.queue)

    def allocate(self, size: int) -> int:
        return self.create("malloc", self.queue, MEMORY_DEVICE, c_size_t(max(size, 1))).value or 0

    def copy(self, to: int, source: int, size: int) -> None:
        self.call("queue_copy", self.queue, c_void_p(to), c_void_p(source), c_size_t(size), *NO_EVENTS)
        self.wait()

    def upload(self, array: numpy.ndarray) -> int:
        dense, memory = numpy.ascontiguousarray(array), self.allocate(array.nbytes)
        self.copy(memory, dense.ctypes.data, dense.nbytes)
        return memory

    def download(self, memory: int, like: numpy.ndarray) -> numpy.ndarray:
        array = numpy.empty(like.shape, like.dtype)
        self.copy(array.ctypes.data, memory, array.nbytes)
        return array

    def prepare(self, problem: str, constants: dict[int, numpy.ndarray]) -> c_void_p:
        addresses = {arg: array.ctypes.data for arg, array in constants.items()}
        return self.create("primitive_create", self.queue, self.create("op_parse", problem.encode()), *listed(addresses))

    def execute(self, problem: str, operands: dict[int, int]) -> None:
        self.call("primitive_execute", self.queue, self.prepare(problem, {}), *listed(operands), *NO_EVENTS)

    def recording(self) -> c_void_p:
        return self.create("recording_create", self.queue)

    def record(self, recording: c_void_p, primitive: c_void_p, operands: dict[int, int]) -> None:
        self.call("recording_add", recording, primitive, c_size_t(0), None, *listed(operands))

    def replay(self, recording: c_void_p) -> None:
        self.call("recording_replay", self.queue, recording, *NO_EVENTS)
