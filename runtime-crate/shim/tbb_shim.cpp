// The C face of TBB, which has none of its own.

#include <algorithm>
#include <bitset>
#include <climits>
#include <cstddef>
#include <map>
#include <mutex>
#include <pthread.h>
#include <utility>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

// A thread that TBB knows takes TBB's locks when it ends, also in `exit`. In a child one of them may
// belong to a worker that is gone, so there the thread forgets what TBB stored for it.
using Keys = std::bitset<PTHREAD_KEYS_MAX>;
static thread_local Keys keys_of_tbb;

static Keys keys_in_use() {
    Keys keys;
    for (pthread_key_t key = 0; key < keys.size(); key++)
        keys[key] = pthread_getspecific(key);
    return keys;
}

static void forget_tbb() {
    for (pthread_key_t key = 0; key < keys_of_tbb.size(); key++)
        if (keys_of_tbb[key])
            pthread_setspecific(key, nullptr);
}

static void introduce_this_thread() {
    static thread_local bool is_known = false;
    if (std::exchange(is_known, true))
        return;
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, forget_tbb);
    const Keys before = keys_in_use();
    tbb::this_task_arena::isolate([] {});
    keys_of_tbb = keys_in_use() & ~before;
}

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
    introduce_this_thread();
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
