// Command queues, command lists and fences.

#include "schedule.h"

struct Queue : Object, Engine {
    using Object::Object;
    uint32_t ordinal;
};

struct List : Object, Engine {
    using Object::Object;
    uint32_t ordinal;
    bool immediate = false, closed = false;
    std::vector<Command> commands;
    // Not even a reset frees them.
    int patterns = 0;
};

struct Fence : Object {
    using Object::Object;
    std::shared_ptr<Task> end;
};

static void check_queue(ze_device_handle_t device, const ze_command_queue_desc_t *desc) {
    TAGGED(desc, COMMAND_QUEUE_DESC);
    REQUIRE(is_device(device), "the device must be this driver's");
    REQUIRE(desc->ordinal < GROUP_COUNT && desc->index == 0, "the ordinal and the index must be the device's");
    REQUIRE(desc->mode != ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS, "this driver has no synchronous queues");
}

static ze_result_t queue_create(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_command_queue_desc_t *desc, ze_command_queue_handle_t *out) {
    LOCKED;
    check_queue(device, desc);
    auto *queue = new Queue(FIND(Context, context));
    queue->ordinal = desc->ordinal;
    return give(out, queue);
}

static ze_result_t queue_destroy(ze_command_queue_handle_t queue) {
    ALONE(queue);
    return destroy(__func__, FIND(Queue, queue));
}

// A command that ends after all before it, and holds up none after it.
static Command tail(std::vector<Object *> used) {
    Command command;
    command.used = std::move(used);
    command.follows_all = true;
    return command;
}

static ze_result_t queue_execute(ze_command_queue_handle_t handle, uint32_t count,
                                 ze_command_list_handle_t *lists, ze_fence_handle_t fence_handle) {
    LOCKED;
    Queue *queue = FIND(Queue, handle);
    for (uint32_t index = 0; index < count; index++) {
        List *list = FIND(List, lists[index]);
        REQUIRE(list->closed && !list->immediate, "the list must be a closed, regular one");
        REQUIRE(list->uses == 0, "the device must have finished with the list");
        REQUIRE(list->context == queue->context, "the list must be of the queue's context");
        REQUIRE(list->ordinal == queue->ordinal, "the list must have the queue's ordinal");
        for (const Command &command : list->commands)
            queue->submit(command);
        // A list runs on past the event of its last command.
        queue->submit(tail({queue, list}));
    }
    if (fence_handle) {
        Fence *fence = FIND(Fence, fence_handle);
        REQUIRE(fence->parent == queue && !fence->end, "the fence must be the queue's, and reset");
        fence->end = queue->submit(tail({queue, fence}));
    }
    return OK;
}

static ze_result_t queue_synchronize(ze_command_queue_handle_t handle, uint64_t timeout) {
    LOCKED;
    Queue *queue = FIND(Queue, handle);
    return queue->pending.empty() ? OK : await_task(locked, queue->pending.back(), timeout);
}

static ze_result_t fence_create(ze_command_queue_handle_t queue, const ze_fence_desc_t *desc,
                                ze_fence_handle_t *out) {
    LOCKED;
    TAGGED(desc, FENCE_DESC);
    return give(out, new Fence(FIND(Queue, queue)));
}

static ze_result_t fence_destroy(ze_fence_handle_t fence) {
    ALONE(fence);
    return destroy(__func__, FIND(Fence, fence));
}

static ze_result_t fence_synchronize(ze_fence_handle_t handle, uint64_t timeout) {
    LOCKED;
    Fence *fence = FIND(Fence, handle);
    REQUIRE(fence->end || timeout != UINT64_MAX, "a fence must be submitted before it is waited for");
    return fence->end ? await_task(locked, fence->end, timeout) : ZE_RESULT_NOT_READY;
}

static ze_result_t fence_query_status(ze_fence_handle_t fence) { return fence_synchronize(fence, 0); }

static ze_result_t fence_reset(ze_fence_handle_t handle) {
    LOCKED;
    Fence *fence = FIND(Fence, handle);
    REQUIRE(fence->uses == 0, "the device must have finished with the fence");
    fence->end.reset();
    return OK;
}

static ze_result_t list_create(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_list_desc_t *desc, ze_command_list_handle_t *out) {
    LOCKED;
    TAGGED(desc, COMMAND_LIST_DESC);
    REQUIRE(is_device(device) && desc->commandQueueGroupOrdinal < GROUP_COUNT, "the ordinal must be the device's");
    auto *list = new List(FIND(Context, context));
    list->ordinal = desc->commandQueueGroupOrdinal;
    return give(out, list);
}

static ze_result_t list_create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                                         const ze_command_queue_desc_t *desc, ze_command_list_handle_t *out) {
    LOCKED;
    check_queue(device, desc);
    auto *list = new List(FIND(Context, context));
    list->ordinal = desc->ordinal;
    list->immediate = true;
    return give(out, list);
}

static ze_result_t list_destroy(ze_command_list_handle_t list) {
    ALONE(list);
    return destroy(__func__, FIND(List, list));
}

static ze_result_t list_close(ze_command_list_handle_t handle) {
    ALONE(handle);
    List *list = FIND(List, handle);
    REQUIRE(!list->immediate && !list->closed, "the list must be an open, regular one");
    list->closed = true;
    return OK;
}

static ze_result_t list_reset(ze_command_list_handle_t handle) {
    ALONE(handle);
    List *list = FIND(List, handle);
    REQUIRE(list->uses == 0, "the device must have finished with the list");
    list->commands.clear();
    list->closed = false;
    return OK;
}

static ze_result_t append(std::unique_lock<std::mutex> &locked, List *list, Command command,
                          ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
    REQUIRE(!list->closed, "the list must be open");
    if (signal)
        command.used.push_back(command.signal = FIND(Event, signal));
    for (uint32_t index = 0; index < count; index++) {
        command.waits.push_back(FIND(Event, waits[index]));
        command.used.push_back(command.waits.back());
    }
    command.used.push_back(list);
    for (Object *object : command.used)
        REQUIRE(object->context == list->context, "memory, kernels and events must be of the list's context");
    if (!list->immediate) {
        list->commands.push_back(std::move(command));
        return OK;
    }
    auto task = list->submit(std::move(command));
    // The real driver waits for good.
    REQUIRE(!imitation.appends_block || await_task(locked, task, 2'000'000'000) == OK,
            "an append that blocks must not wait for an event that nothing signals");
    return OK;
}

static ze_result_t append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal, uint32_t count,
                                  ze_event_handle_t *waits) {
    ALONE(list);
    Command command;
    command.follows_all = count == 0;
    command.blocks_later = true;
    return append(locked, FIND(List, list), command, signal, count, waits);
}

static ze_result_t append_wait(ze_command_list_handle_t list, uint32_t count, ze_event_handle_t *waits) {
    REQUIRE(count > 0, "there must be an event to wait for");
    return append_barrier(list, nullptr, count, waits);
}

static void use_range(Command &command, const void *pointer, size_t size) {
    REQUIRE(size > 0, "the size must not be zero");
    if (Allocation *found = allocation_at(pointer)) {
        REQUIRE(size <= (size_t)(found->start + found->size - (const char *)pointer),
                "the range must end within its allocation");
        command.used.push_back(found);
    }
}

static ze_result_t append_copy(ze_command_list_handle_t list, void *to, const void *from, size_t size,
                               ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
    ALONE(list);
    Command command;
    use_range(command, to, size);
    use_range(command, from, size);
    REQUIRE((size_t)std::abs((intptr_t)to - (intptr_t)from) >= size, "the ranges must not overlap");
    command.action = [=] { memcpy(to, from, size); };
    return append(locked, FIND(List, list), command, signal, count, waits);
}

static ze_result_t append_fill(ze_command_list_handle_t handle, void *to, const void *pattern, size_t step,
                               size_t size, ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
    ALONE(handle);
    List *list = FIND(List, handle);
    REQUIRE(step && (step & (step - 1)) == 0 && step <= MAX_PATTERN[list->ordinal] && size % step == 0,
            "the pattern's size must be a power of two, up to maxMemoryFillPatternSize");
    Command command;
    use_range(command, to, size);
    REQUIRE(!command.used.empty(), "only allocations can be filled");
    if (imitation.keeps_patterns && step > 1 && ++list->patterns > 200)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    char *start = (char *)to - (imitation.misplaces_fills && step > 1 ? (size_t)to % 4 : 0);
    command.action = [=, bytes = std::string((const char *)pattern, step)] {
        for (size_t offset = 0; offset < size; offset += step)
            memcpy(start + offset, bytes.data(), step);
    };
    return append(locked, list, command, signal, count, waits);
}

static ze_result_t append_launch(ze_command_list_handle_t handle, ze_kernel_handle_t kernel,
                                 const ze_group_count_t *groups, ze_event_handle_t signal, uint32_t count,
                                 ze_event_handle_t *waits) {
    ALONE(handle);
    List *list = FIND(List, handle);
    REQUIRE(list->ordinal == COMPUTE_GROUP, "the list's queue group must run kernels");
    Command command;
    command.action = snapshot_launch(kernel, *groups, command.used);
    return append(locked, list, command, signal, count, waits);
}

TABLE(CommandQueue, command_queue) {
    table.pfnCreate = queue_create;
    table.pfnDestroy = queue_destroy;
    table.pfnExecuteCommandLists = queue_execute;
    table.pfnSynchronize = queue_synchronize;
}

TABLE(Fence, fence) {
    table.pfnCreate = fence_create;
    table.pfnDestroy = fence_destroy;
    table.pfnHostSynchronize = fence_synchronize;
    table.pfnQueryStatus = fence_query_status;
    table.pfnReset = fence_reset;
}

TABLE(CommandList, command_list) {
    table.pfnCreate = list_create;
    table.pfnCreateImmediate = list_create_immediate;
    table.pfnDestroy = list_destroy;
    table.pfnClose = list_close;
    table.pfnReset = list_reset;
    table.pfnAppendBarrier = append_barrier;
    table.pfnAppendWaitOnEvents = append_wait;
    table.pfnAppendMemoryCopy = append_copy;
    table.pfnAppendMemoryFill = append_fill;
    table.pfnAppendLaunchKernel = append_launch;
}
