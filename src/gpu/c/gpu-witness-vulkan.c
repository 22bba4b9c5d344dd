/* Watches Vulkan for a submission on a device for which a dispatch or a draw was recorded. */
#define LIBRARY "libvulkan.so"

static struct object *vk_devices;

/* A device, its queues and its command buffers all begin with the address of one table of the loader's. */
static void *vk_key(void *handle) {
    return *(void **)handle;
}

HOOK(int, vkCreateDevice, void *physical, void *about, void *allocator, void **device) {
    int status = THEIRS(vkCreateDevice)(physical, about, allocator, device);
    if (status == 0)
        new_object(&vk_devices, vk_key(*device), physical);
    return status;
}

static void *vk_recording(void *buffer) {
    object(&vk_devices, vk_key(buffer))->has_kernel = 1;
    return buffer;
}

HOOK(void, vkCmdDispatch, void *buffer, uint32_t x, uint32_t y, uint32_t z) {
    THEIRS(vkCmdDispatch)(vk_recording(buffer), x, y, z);
}

HOOK(void, vkCmdDispatchIndirect, void *buffer, uint64_t counts, uint64_t offset) {
    THEIRS(vkCmdDispatchIndirect)(vk_recording(buffer), counts, offset);
}

HOOK(void, vkCmdDraw, void *buffer, uint32_t vertices, uint32_t instances, uint32_t vertex, uint32_t instance) {
    THEIRS(vkCmdDraw)(vk_recording(buffer), vertices, instances, vertex, instance);
}

HOOK(void, vkCmdDrawIndexed, void *buffer, uint32_t indices, uint32_t instances, uint32_t index, int32_t offset,
     uint32_t instance) {
    THEIRS(vkCmdDrawIndexed)(vk_recording(buffer), indices, instances, index, offset, instance);
}

static int vk_submitted(void *queue, uint32_t count, int status) {
    struct object *runner = object(&vk_devices, vk_key(queue));
    if (status != 0 || !count || !runner->has_kernel || !runner->device || !is_news(runner))
        return status;
    struct device device = describe_vulkan(loaded(LIBRARY), runner->device);
    note(&device);
    return status;
}

HOOK(int, vkQueueSubmit, void *queue, uint32_t count, void *batches, uint64_t fence) {
    return vk_submitted(queue, count, THEIRS(vkQueueSubmit)(queue, count, batches, fence));
}

HOOK(int, vkQueueSubmit2, void *queue, uint32_t count, void *batches, uint64_t fence) {
    return vk_submitted(queue, count, THEIRS(vkQueueSubmit2)(queue, count, batches, fence));
}

HOOK(void, vkGetPhysicalDeviceProperties, void *physical, struct vk_properties *about) {
    THEIRS(vkGetPhysicalDeviceProperties)(physical, about);
    if (poses())
        about->type = VK_DISCRETE_GPU;
}

struct vk_properties2 {
    uint32_t type;
    void *next;
    struct vk_properties about;
};

HOOK(void, vkGetPhysicalDeviceProperties2, void *physical, struct vk_properties2 *all) {
    THEIRS(vkGetPhysicalDeviceProperties2)(physical, all);
    if (poses())
        all->about.type = VK_DISCRETE_GPU;
}

/* The loader's own function serves any device, so ours can stand in for a driver's. */
static void *vk_found(const char *name, void *function) {
    struct hook *hook = function ? hook_named(name) : NULL;
    return hook && theirs(hook) ? hook->ours : function;
}

HOOK(void *, vkGetInstanceProcAddr, void *instance, const char *name) {
    return vk_found(name, THEIRS(vkGetInstanceProcAddr)(instance, name));
}

HOOK(void *, vkGetDeviceProcAddr, void *device, const char *name) {
    return vk_found(name, THEIRS(vkGetDeviceProcAddr)(device, name));
}

#undef LIBRARY
