/* Watches CUDA's driver API for kernels. The runtime API launches through it too. */
#define LIBRARY "libcuda.so"

static struct object *cu_devices;

static int cu_launched(int status) {
    static int (*current_device)(int *);
    int number;
    if (!current_device)
        current_device = lookup(loaded(LIBRARY), "cuCtxGetDevice");
    if (status == 0 && current_device && current_device(&number) == 0 &&
        is_news(object(&cu_devices, (void *)(intptr_t)number)))
        note_numbered(loaded(LIBRARY), "cu", number, CUDA_DEVICE);
    return status;
}

#define CU_GRID unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared
#define CU_LAUNCHES(ending)                                                                                       \
    HOOK(int, cuLaunchKernel##ending, void *kernel, CU_GRID, void *stream, void *arguments, void *extra) {        \
        return cu_launched(                                                                                       \
            THEIRS(cuLaunchKernel##ending)(kernel, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra));    \
    }                                                                                                             \
    HOOK(int, cuLaunchCooperativeKernel##ending, void *kernel, CU_GRID, void *stream, void *arguments) {          \
        return cu_launched(                                                                                       \
            THEIRS(cuLaunchCooperativeKernel##ending)(kernel, gx, gy, gz, bx, by, bz, shared, stream, arguments)); \
    }                                                                                                             \
    HOOK(int, cuLaunchKernelEx##ending, void *settings, void *kernel, void *arguments, void *extra) {             \
        return cu_launched(THEIRS(cuLaunchKernelEx##ending)(settings, kernel, arguments, extra));                 \
    }
CU_LAUNCHES()
/* For a default stream in each thread. */
CU_LAUNCHES(_ptsz)

/* One name stands for several versions of a function, so the address tells which was found. */
static int cu_found(int status, const char *name, void **function) {
    for (struct hook *hook = __start_hooks; status == 0 && *function && hook < __stop_hooks; hook++)
        if (strncmp(hook->name, name, strlen(name)) == 0 && *function == theirs(hook))
            *function = hook->ours;
    return status;
}

HOOK(int, cuGetProcAddress, const char *name, void **function, int version, uint64_t flags) {
    return cu_found(THEIRS(cuGetProcAddress)(name, function, version, flags), name, function);
}

HOOK(int, cuGetProcAddress_v2, const char *name, void **function, int version, uint64_t flags, void *why) {
    return cu_found(THEIRS(cuGetProcAddress_v2)(name, function, version, flags, why), name, function);
}

#undef LIBRARY
