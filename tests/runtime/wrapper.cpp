// What the C++ example leaves out of primula.hpp. It needs a device that builds OpenCL C, and no SPIR-V.

#include <primula.hpp>

#include <array>
#include <cassert>
#include <iostream>

using namespace primula;
using Floats = std::vector<float>;

template <class Action> static void refuses(prim_status status, const char *words, Action action) {
    try {
        action();
    } catch (const Error &error) {
        if (error.status() == status && std::string(error.what()).find(words) != std::string::npos)
            return;
        throw;
    }
    throw std::logic_error(std::string("nothing was thrown for: ") + words);
}

static void memory(const Queue &queue) {
    Memory<float> three(queue, 3), one(queue, {3});
    assert(three.size() == 3 && queue.download(one) == Floats{3});
    Event filled = queue.fill(three, 2);
    Event copied = queue.copy(std::span(three).subspan(1), one, {filled});
    queue.barrier({filled, copied}).wait();
    assert(copied.is_complete());
    Memory<float> moved = std::move(three);
    assert((queue.download(moved) == Floats{2, 3, 2}));
    refuses(PRIM_ERROR_INVALID_ARGUMENT, "has 4 bytes, but needs 12", [&] { queue.copy(one, moved); });
    refuses(PRIM_ERROR_OUT_OF_MEMORY, "do not fit", [&] { Memory<float>(queue, SIZE_MAX / 2); });
}

static void primitives(const Queue &queue) {
    Op op("binary kind=add src=f32:Mx2 src1=f32:2");
    assert(op.problem().ends_with("dst=f32:Mx2"));
    assert(op.tensor(PRIM_ARG_DST, {{'M', 5}}).dims() == Tensor(PRIM_F32, {5, 2}).dims());
    assert(Tensor("bf16:3x4").bytes() == 24);
    Memory<float> x(queue, {1, 2, 3, 4});
    Recording twice(queue);
    {
        Primitive add(queue, op, {{PRIM_ARG_SRC + 1, std::array{10.f, 20.f}}});
        assert(add.implementation().starts_with("gpu:"));
        twice.add(add, {{PRIM_ARG_SRC, x}, {PRIM_ARG_DST, x}}, {{'M', 2}});
        twice.add(add, {{PRIM_ARG_SRC, x.data()}, {PRIM_ARG_DST, x.data()}}, {{'M', 1}});
        refuses(PRIM_ERROR_INVALID_ARGUMENT, "has 16 bytes, but needs 24",
                [&] { add.execute(queue, {{PRIM_ARG_SRC, x}, {PRIM_ARG_DST, x}}, {{'M', 3}}); });
        refuses(PRIM_ERROR_INVALID_ARGUMENT, "M", [&] { add.execute(queue, {{PRIM_ARG_SRC, x}, {PRIM_ARG_DST, x}}); });
    }
    assert((queue.download(x, {twice.replay(queue)}) == Floats{21, 42, 13, 24}));
    refuses(PRIM_ERROR_INVALID_ARGUMENT, "has 4 bytes, but needs 8",
            [&] { Primitive(queue, op, {{PRIM_ARG_SRC + 1, Floats{1}}}); });
    refuses(PRIM_ERROR_INVALID_ARGUMENT, "unknown operation", [] { Op("matmull"); });
}

static void kernels(const Queue &queue) {
    Kernel count = Bundle::from_source(queue, "kernel void count(global float *x) { x[get_global_id(0)] = get_local_id(0); }")
                       .kernel("count");
    Memory<float> x(queue, 4);
    queue.launch(count, {4}, {2}, {{PRIM_KERNEL_ARG_POINTER, x.data(), 0}});
    assert((queue.download(x) == Floats{0, 1, 0, 1}));
    refuses(PRIM_ERROR_INVALID_ARGUMENT, "as many dimensions", [&] { queue.launch(count, {4, 4}, {2}, {}); });
    refuses(PRIM_ERROR_UNSUPPORTED, "SPIR-V", [&] { Bundle::from_spirv(queue, std::array<std::uint32_t, 5>{}); });
}

int main() {
    Queue queue;
    Device device = queue.device();
    assert(Device::all() == std::vector{device});
    assert(device.has(PRIM_ASPECT_ONLINE_COMPILER) && device.info(PRIM_DEVICE_COMPUTE_UNITS) > 0);
    memory(queue);
    primitives(queue);
    kernels(queue);
    queue.wait();
    std::cout << "the wrapper passes\n";
}
