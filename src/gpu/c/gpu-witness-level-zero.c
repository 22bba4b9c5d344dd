/* Watches Level Zero for kernels in an immediate command list, or in one that is executed. */
#define LIBRARY "libze_loader.so"

static struct object *ze_lists;

static void ze_submitted(struct object *list) {
    if (!list->has_kernel || !list->device || !is_news(list))
        return;
    struct devices all;
    struct device part;
    list_level_zero(loaded(LIBRARY), &all);
    if (listed(&all, list->device)) {
        note(listed(&all, list->device));
    } else if (describe_level_zero(loaded(LIBRARY), list->device, &part)) {
        strcpy(part.driver, "Level Zero");
        note(&part);
    }
}

HOOK(int, zeCommandListCreate, void *context, void *device, void *about, void **list) {
    int status = THEIRS(zeCommandListCreate)(context, device, about, list);
    if (status == 0)
        new_object(&ze_lists, *list, device);
    return status;
}

HOOK(int, zeCommandListCreateImmediate, void *context, void *device, void *about, void **list) {
    int status = THEIRS(zeCommandListCreateImmediate)(context, device, about, list);
    if (status == 0)
        new_object(&ze_lists, *list, device)->runs_at_once = 1;
    return status;
}

HOOK(int, zeCommandListReset, void *list) {
    object(&ze_lists, list)->has_kernel = 0;
    return THEIRS(zeCommandListReset)(list);
}

static int ze_launched(void *list, int status) {
    struct object *holder = object(&ze_lists, list);
    holder->has_kernel |= status == 0;
    if (holder->runs_at_once)
        ze_submitted(holder);
    return status;
}

#define ZE_LAUNCH(function)                                                                                  \
    HOOK(int, function, void *list, void *kernel, void *groups, void *event, uint32_t waits, void *events) { \
        return ze_launched(list, THEIRS(function)(list, kernel, groups, event, waits, events));              \
    }
ZE_LAUNCH(zeCommandListAppendLaunchKernel)
ZE_LAUNCH(zeCommandListAppendLaunchKernelIndirect)
ZE_LAUNCH(zeCommandListAppendLaunchCooperativeKernel)

struct ze_sizes {
    uint32_t x, y, z;
};

HOOK(int, zeCommandListAppendLaunchKernelWithArguments, void *list, void *kernel, struct ze_sizes groups,
     struct ze_sizes group, void *arguments, void *next, void *event, uint32_t waits, void *events) {
    return ze_launched(list, THEIRS(zeCommandListAppendLaunchKernelWithArguments)(
                                 list, kernel, groups, group, arguments, next, event, waits, events));
}

HOOK(int, zeCommandListAppendLaunchKernelWithParameters, void *list, void *kernel, void *groups, void *next,
     void *event, uint32_t waits, void *events) {
    return ze_launched(list, THEIRS(zeCommandListAppendLaunchKernelWithParameters)(list, kernel, groups, next, event,
                                                                                   waits, events));
}

HOOK(int, zeCommandQueueExecuteCommandLists, void *queue, uint32_t count, void **lists, void *fence) {
    int status = THEIRS(zeCommandQueueExecuteCommandLists)(queue, count, lists, fence);
    for (uint32_t i = 0; status == 0 && i < count; i++)
        ze_submitted(object(&ze_lists, lists[i]));
    return status;
}

#undef LIBRARY
