// Events, and the order in which commands run.

#include "schedule.h"

constexpr int POLLS_BEFORE_RUNNING = 50;
// Told when an event is signalled or gets its source.
static std::condition_variable &progress = *new std::condition_variable;

struct EventPool : Object {
    using Object::Object;
    ze_event_pool_flags_t flags;
    std::vector<bool> taken;
};

static EventPool *pool_of(Event *event) { return static_cast<EventPool *>(event->parent); }

std::shared_ptr<Task> Engine::submit(Command command) {
    auto task = std::make_shared<Task>();
    static_cast<Command &>(*task) = std::move(command);
    for (Object *object : task->used)
        FIND(Object, object)->uses++;
    if (task->signal) {
        REQUIRE(!task->signal->signalled && !task->signal->source, "an event must be reset before it is used again");
        task->signal->source = task;
    }
    task->after.push_back(gate);
    for (auto earlier = pending.rbegin(); task->follows_all && earlier != pending.rend(); ++earlier) {
        task->after.push_back(*earlier);
        if ((*earlier)->follows_all)
            break;
    }
    // The newest of them is at the back, and so runs first.
    std::reverse(task->after.begin(), task->after.end());
    if (task->blocks_later)
        gate = task;
    task->engine = this;
    task->place = pending.insert(pending.end(), task);
    progress.notify_all();
    return task;
}

static void run(Task &task) {
    uint64_t started = ticks();
    if (task.action)
        task.action();
    task.done = true;
    if (Event *event = task.signal) {
        event->signalled = true;
        event->source.reset();
        event->started = started;
        event->ended = ticks();
    }
    for (Object *object : task.used)
        object->uses--;
    task.engine->pending.erase(task.place);
}

// Gives false when it meets an event that nothing submitted will signal.
static bool run_with_dependencies(std::shared_ptr<Task> goal) {
    std::vector<std::shared_ptr<Task>> stack = {goal};
    while (!stack.empty()) {
        std::shared_ptr<Task> task = stack.back();
        if (task->done) {
            stack.pop_back();
        } else if (!task->after.empty()) {
            auto earlier = task->after.back().lock();
            if (earlier && !earlier->done)
                stack.push_back(earlier);
            else
                task->after.pop_back();
        } else if (task->waits.empty()) {
            run(*task);
        } else if (task->waits.back()->signalled) {
            task->waits.pop_back();
        } else if (task->waits.back()->source) {
            stack.push_back(task->waits.back()->source);
        } else {
            return false;
        }
    }
    return true;
}

static bool sleep(std::unique_lock<std::mutex> &locked, uint64_t timeout) {
    if (timeout == UINT64_MAX)
        progress.wait(locked);
    else if (timeout > 0)
        return progress.wait_for(locked, std::chrono::nanoseconds(timeout)) == std::cv_status::no_timeout;
    return timeout > 0;
}

ze_result_t await_task(std::unique_lock<std::mutex> &locked, std::shared_ptr<Task> task, uint64_t timeout) {
    if (!task->done && timeout == 0 && ++task->polls < POLLS_BEFORE_RUNNING)
        return ZE_RESULT_NOT_READY;
    while (!task->done) {
        open_device_memory(true);
        bool ran = run_with_dependencies(task);
        open_device_memory(false);
        if (!ran && !sleep(locked, timeout))
            return ZE_RESULT_NOT_READY;
    }
    return OK;
}

static ze_result_t pool_create(ze_context_handle_t context, const ze_event_pool_desc_t *desc, uint32_t,
                               ze_device_handle_t *, ze_event_pool_handle_t *out) {
    LOCKED;
    TAGGED(desc, EVENT_POOL_DESC);
    auto *pool = new EventPool(FIND(Context, context));
    pool->flags = desc->flags;
    pool->taken.resize(desc->count);
    return give(out, pool);
}

static ze_result_t pool_destroy(ze_event_pool_handle_t pool) {
    ALONE(pool);
    return destroy(__func__, FIND(EventPool, pool));
}

static ze_result_t event_create(ze_event_pool_handle_t handle, const ze_event_desc_t *desc,
                                ze_event_handle_t *out) {
    ALONE(handle);
    TAGGED(desc, EVENT_DESC);
    EventPool *pool = FIND(EventPool, handle);
    REQUIRE(desc->index < pool->taken.size() && !pool->taken[desc->index], "the place in the pool must be free");
    pool->taken[desc->index] = true;
    auto *event = new Event(pool);
    event->index = desc->index;
    return give(out, event);
}

static ze_result_t event_destroy(ze_event_handle_t handle) {
    ALONE(handle);
    Event *event = FIND(Event, handle);
    pool_of(event)->taken[event->index] = false;
    return destroy(__func__, event);
}

static Event *host_event(ze_event_handle_t handle) {
    Event *event = FIND(Event, handle);
    REQUIRE(pool_of(event)->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE, "the event must be visible to the host");
    return event;
}

static ze_result_t event_host_signal(ze_event_handle_t handle) {
    LOCKED;
    host_event(handle)->signalled = true;
    progress.notify_all();
    return OK;
}

static ze_result_t event_host_reset(ze_event_handle_t handle) {
    LOCKED;
    Event *event = host_event(handle);
    REQUIRE(event->uses == 0, "the device must have finished with the event");
    event->signalled = false;
    return OK;
}

static ze_result_t event_host_synchronize(ze_event_handle_t handle, uint64_t timeout) {
    LOCKED;
    while (!host_event(handle)->signalled) {
        if (auto source = host_event(handle)->source)
            return await_task(locked, source, timeout);
        if (!sleep(locked, timeout))
            return ZE_RESULT_NOT_READY;
    }
    return OK;
}

static ze_result_t event_query_status(ze_event_handle_t handle) { return event_host_synchronize(handle, 0); }

static ze_result_t event_query_timestamp(ze_event_handle_t handle, ze_kernel_timestamp_result_t *out) {
    LOCKED;
    Event *event = FIND(Event, handle);
    REQUIRE(pool_of(event)->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, "the pool must have timestamps");
    if (!event->signalled)
        return ZE_RESULT_NOT_READY;
    out->global = out->context = {event->started & KERNEL_STAMP_MASK, event->ended & KERNEL_STAMP_MASK};
    return OK;
}

TABLE(EventPool, event_pool) {
    table.pfnCreate = pool_create;
    table.pfnDestroy = pool_destroy;
}

TABLE(Event, event) {
    table.pfnCreate = event_create;
    table.pfnDestroy = event_destroy;
    table.pfnHostSignal = event_host_signal;
    table.pfnHostReset = event_host_reset;
    table.pfnHostSynchronize = event_host_synchronize;
    table.pfnQueryStatus = event_query_status;
    table.pfnQueryKernelTimestamp = event_query_timestamp;
}
