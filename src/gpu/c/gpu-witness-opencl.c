/* Watches OpenCL for kernels, and lists the platform of the GPU first. */
#define LIBRARY "libOpenCL.so"

static struct object *cl_queues;

/* The first platform that has a GPU which counts. */
static void *cl_gpu_platform(void) {
    struct devices list;
    list_opencl(loaded(LIBRARY), &list);
    for (size_t i = 0; i < list.count; i++)
        if (!objection(&list.at[i], wanted_vendor()))
            return list.at[i].platform;
    return NULL;
}

HOOK(int32_t, clGetPlatformIDs, uint32_t room, void **platforms, uint32_t *total) {
    uint32_t count = 0;
    int32_t status = THEIRS(clGetPlatformIDs)(room, platforms, total);
    if (status != 0 || !platforms || THEIRS(clGetPlatformIDs)(0, NULL, &count) != 0)
        return status;
    void *first = cl_gpu_platform(), *moving = first;
    for (uint32_t i = 0; first && i < room && i < count; i++) {
        void *displaced = platforms[i];
        platforms[i] = moving;
        if (displaced == first)
            break;
        moving = displaced;
    }
    return status;
}

enum { CL_TYPE = 0x1000, CL_GPU = 4 };

static uint64_t cl_asked(uint64_t type) {
    return poses() && type & CL_GPU ? 0xffffffff : type;
}

HOOK(int32_t, clGetDeviceIDs, void *platform, uint64_t type, uint32_t room, void **devices, uint32_t *total) {
    return THEIRS(clGetDeviceIDs)(platform ? platform : cl_gpu_platform(), cl_asked(type), room, devices, total);
}

HOOK(void *, clCreateContextFromType, void *keys, uint64_t type, void *notify, void *data, int32_t *status) {
    return THEIRS(clCreateContextFromType)(keys, cl_asked(type), notify, data, status);
}

HOOK(int32_t, clGetDeviceInfo, void *device, uint32_t key, size_t room, void *value, size_t *size) {
    int32_t status = THEIRS(clGetDeviceInfo)(device, key, room, value, size);
    if (status == 0 && key == CL_TYPE && value && poses())
        memcpy(value, &(uint64_t){CL_GPU}, sizeof(uint64_t));
    return status;
}

static void *cl_created(void *queue, void *device) {
    new_object(&cl_queues, queue, device);
    return queue;
}

HOOK(void *, clCreateCommandQueue, void *context, void *device, uint64_t flags, int32_t *status) {
    return cl_created(THEIRS(clCreateCommandQueue)(context, device, flags, status), device);
}

HOOK(void *, clCreateCommandQueueWithProperties, void *context, void *device, void *keys, int32_t *status) {
    return cl_created(THEIRS(clCreateCommandQueueWithProperties)(context, device, keys, status), device);
}

static void *cl_handle(const char *function, void *of, uint32_t key) {
    cl_info_function *info = lookup(loaded(LIBRARY), function);
    void *handle = NULL;
    return info && info(of, key, sizeof handle, &handle, NULL) == 0 ? handle : NULL;
}

static int32_t cl_launched(void *queue, int32_t status) {
    enum { QUEUE_DEVICE = 0x1091, PARENT_DEVICE = 0x1042, DEEPEST = 4 };
    struct object *runner = object(&cl_queues, queue);
    if (status != 0 || !is_news(runner))
        return status;
    struct devices list;
    list_opencl(loaded(LIBRARY), &list);
    /* Extensions create queues too. */
    void *handle = runner->device ? runner->device : cl_handle("clGetCommandQueueInfo", queue, QUEUE_DEVICE);
    for (int depth = 0; handle && !listed(&list, handle) && depth < DEEPEST; depth++)
        handle = cl_handle("clGetDeviceInfo", handle, PARENT_DEVICE);
    if (listed(&list, handle))
        note(listed(&list, handle));
    return status;
}

HOOK(int32_t, clEnqueueNDRangeKernel, void *queue, void *kernel, uint32_t rank, void *offset, void *global,
     void *local, uint32_t waits, void *events, void *event) {
    return cl_launched(queue, THEIRS(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, waits,
                                                             events, event));
}

HOOK(int32_t, clEnqueueTask, void *queue, void *kernel, uint32_t waits, void *events, void *event) {
    return cl_launched(queue, THEIRS(clEnqueueTask)(queue, kernel, waits, events, event));
}

#undef LIBRARY
