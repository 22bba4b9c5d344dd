// The C face of TBB, which has none of its own.

#include <algorithm>
#include <cstddef>
#include <map>
#include <mutex>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

// An arena of `width` threads keeps TBB from waking more. It outlives the static destructors.
static tbb::task_arena &arena_of(std::size_t width) {
    static std::mutex mutex;
    static auto &arenas = *new std::map<std::size_t, tbb::task_arena>;
    const std::lock_guard lock(mutex);
    // TBB warns of an arena that is wider than the program allows.
    const auto allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
    width = std::min(width, allowed);
    return arenas.try_emplace(width, static_cast<int>(width)).first->second;
}

// Calls `body` once for each worker, among at most `width` threads. The static partitioner sends a
// worker's number to the same thread every time, which keeps its data in that core's cache.
// Isolation stops a waiting thread from starting an unrelated task on top of the caller's
// thread-local scratch memory.
extern "C" void primula_tbb_run(std::size_t width, std::size_t workers,
                                void (*body)(const void *, std::size_t), const void *state) noexcept {
    const auto run = [=] {
        tbb::this_task_arena::isolate([=] {
            tbb::parallel_for(
                std::size_t{0}, workers, [=](std::size_t worker) { body(state, worker); },
                tbb::static_partitioner{});
        });
    };
    if (width < static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()))
        arena_of(width).execute(run);
    else
        run();
}
