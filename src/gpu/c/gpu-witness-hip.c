/* Watches AMD's HIP runtime for kernels. */
#define LIBRARY "libamdhip64.so"

static struct object *hip_devices;

static int hip_launched(int status) {
    static int (*current_device)(int *);
    int number;
    if (!current_device)
        current_device = lookup(loaded(LIBRARY), "hipGetDevice");
    if (status == 0 && current_device && current_device(&number) == 0 &&
        is_news(object(&hip_devices, (void *)(intptr_t)number)))
        note_numbered(loaded(LIBRARY), "hip", number, HIP_DEVICE);
    return status;
}

struct hip_extent {
    uint32_t x, y, z;
};

HOOK(int, hipLaunchKernel, void *kernel, struct hip_extent grid, struct hip_extent block, void *arguments,
     size_t shared, void *stream) {
    return hip_launched(THEIRS(hipLaunchKernel)(kernel, grid, block, arguments, shared, stream));
}

#define HIP_GRID uint32_t gx, uint32_t gy, uint32_t gz, uint32_t bx, uint32_t by, uint32_t bz

HOOK(int, hipModuleLaunchKernel, void *kernel, HIP_GRID, uint32_t shared, void *stream, void *arguments, void *extra) {
    return hip_launched(THEIRS(hipModuleLaunchKernel)(kernel, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra));
}

#define HIP_TIMED_LAUNCH(function)                                                                              \
    HOOK(int, function, void *kernel, HIP_GRID, size_t shared, void *stream, void *arguments, void *extra,      \
         void *start, void *stop, uint32_t flags) {                                                             \
        return hip_launched(                                                                                    \
            THEIRS(function)(kernel, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra, start, stop, flags)); \
    }
HIP_TIMED_LAUNCH(hipExtModuleLaunchKernel)
/* The same function, under its C++ name. */
HIP_TIMED_LAUNCH(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j)

#undef LIBRARY
