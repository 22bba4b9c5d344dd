// The C face of TBB, which has none of its own.

#include <cstddef>

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

extern "C" std::size_t primula_tbb_threads() noexcept {
    return static_cast<std::size_t>(tbb::this_task_arena::max_concurrency());
}

// Calls `body` once for each worker. The static partitioner sends a worker's number to the same
// thread every time, which keeps its data in that core's cache. Isolation stops a waiting thread
// from starting an unrelated task on top of the caller's thread-local scratch memory.
extern "C" void primula_tbb_run(std::size_t workers, void (*body)(const void *, std::size_t),
                                const void *state) noexcept {
    tbb::this_task_arena::isolate([=] {
        tbb::parallel_for(
            std::size_t{0}, workers, [=](std::size_t worker) { body(state, worker); },
            tbb::static_partitioner{});
    });
}
