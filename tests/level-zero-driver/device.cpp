// The driver, and its one device of two tiles.

#include <chrono>
#include <cstdio>

#include "driver.h"

Backing opencl;

static char the_driver, the_devices[3];
constexpr uint64_t NANOSECONDS_PER_TICK = 80;

bool is_device(ze_device_handle_t device) {
    return (char *)device >= the_devices && (char *)device < std::end(the_devices);
}

uint64_t ticks() {
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return (5ull << 32) + std::chrono::nanoseconds(now).count() / NANOSECONDS_PER_TICK;
}

static std::string device_text(cl_device_id device, cl_device_info key) {
    char text[8192] = "";
    clGetDeviceInfo(device, key, sizeof text, text, nullptr);
    return text;
}

static bool find_backing() {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint index = 0; index < std::min(count, 16u); index++) {
        cl_device_id device;
        if (clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_CPU, 1, &device, nullptr) != CL_SUCCESS ||
            device_text(device, CL_DEVICE_IL_VERSION).find("SPIR-V") == std::string::npos)
            continue;
        cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
        opencl = {device, context, clCreateCommandQueueWithProperties(context, device, nullptr, nullptr)};
        return opencl.queue;
    }
    fprintf(stderr, "Level Zero test driver: no OpenCL CPU device takes SPIR-V\n");
    return false;
}

static ze_result_t init(ze_init_flags_t flags) {
    static const bool found = find_backing();
    return found && flags == 0 ? OK : ZE_RESULT_ERROR_UNINITIALIZED;
}

static ze_result_t driver_get(uint32_t *count, ze_driver_handle_t *out) {
    return give_list(count, out, 1, [](auto &one, auto) { one = (ze_driver_handle_t)&the_driver; });
}

static ze_result_t driver_get_api_version(ze_driver_handle_t, ze_api_version_t *version) {
    *version = ZE_API_VERSION_1_3;
    return OK;
}

// Loaders ask for these with no stype.
static ze_result_t driver_get_properties(ze_driver_handle_t, ze_driver_properties_t *out) {
    *out = {out->stype, out->pNext, {}, imitation.driver_version};
    return OK;
}

static ze_result_t driver_get_extensions(ze_driver_handle_t, uint32_t *count,
                                         ze_driver_extension_properties_t *) {
    *count = 0;
    return OK;
}

static ze_result_t driver_get_extension_function(ze_driver_handle_t, const char *, void **) {
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static ze_result_t device_get(ze_driver_handle_t, uint32_t *count, ze_device_handle_t *out) {
    return give_list(count, out, 1, [](auto &one, auto) { one = (ze_device_handle_t)the_devices; });
}

static ze_result_t device_get_sub_devices(ze_device_handle_t device, uint32_t *count,
                                          ze_device_handle_t *out) {
    return give_list(count, out, (char *)device == the_devices ? 2 : 0, [](auto &one, auto index) {
        one = (ze_device_handle_t)&the_devices[1 + index];
    });
}

static ze_result_t device_get_properties(ze_device_handle_t device, ze_device_properties_t *out) {
    bool rate = out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    if (!rate)
        TAGGED(out, DEVICE_PROPERTIES);
    *out = {out->stype, out->pNext, ZE_DEVICE_TYPE_CPU, imitation.vendor_id, imitation.device_id};
    out->flags = (char *)device == the_devices ? 0 : ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE;
    out->maxMemAllocSize = MAX_ALLOCATION;
    out->numSlices = out->numSubslicesPerSlice = out->numThreadsPerEU = 1;
    clGetDeviceInfo(opencl.device, CL_DEVICE_MAX_COMPUTE_UNITS, 4, &out->numEUsPerSubslice, nullptr);
    out->timerResolution = rate ? 1000000000 / NANOSECONDS_PER_TICK : NANOSECONDS_PER_TICK;
    out->timestampValidBits = 64;
    out->kernelTimestampValidBits = 32;
    strcpy(out->name, "Level Zero test driver");
    return OK;
}

static ze_result_t device_get_compute(ze_device_handle_t, ze_device_compute_properties_t *out) {
    TAGGED(out, DEVICE_COMPUTE_PROPERTIES);
    *out = {out->stype,      out->pNext,      MAX_GROUP_SIZE,  MAX_GROUP_SIZE,
            MAX_GROUP_SIZE,  MAX_GROUP_SIZE,  MAX_GROUP_COUNT, MAX_GROUP_COUNT,
            MAX_GROUP_COUNT, LOCAL_MEMORY,    3,               {8, 16, 32}};
    return OK;
}

static ze_result_t device_get_module(ze_device_handle_t, ze_device_module_properties_t *out) {
    TAGGED(out, DEVICE_MODULE_PROPERTIES);
    *out = {out->stype, out->pNext, ZE_MAKE_VERSION(1, 2)};
    out->flags = imitation.has_fp64 ? ZE_DEVICE_MODULE_FLAG_FP64 : 0;
    out->maxArgumentsSize = 1024;
    return OK;
}

static ze_result_t device_get_groups(ze_device_handle_t, uint32_t *count,
                                     ze_command_queue_group_properties_t *out) {
    return give_list(count, out, GROUP_COUNT, [](auto &group, auto ordinal) {
        TAGGED(&group, COMMAND_QUEUE_GROUP_PROPERTIES);
        group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        if (ordinal == COMPUTE_GROUP)
            group.flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
        group.maxMemoryFillPatternSize = MAX_PATTERN[ordinal];
        group.numQueues = 1;
    });
}

static ze_result_t device_get_memory(ze_device_handle_t, uint32_t *count,
                                     ze_device_memory_properties_t *out) {
    return give_list(count, out, 1, [](auto &memory, auto) {
        TAGGED(&memory, DEVICE_MEMORY_PROPERTIES);
        memory = {memory.stype, memory.pNext, 0, 0, 64, ALL_MEMORY, "DDR"};
    });
}

static ze_result_t device_get_access(ze_device_handle_t, ze_device_memory_access_properties_t *out) {
    TAGGED(out, DEVICE_MEMORY_ACCESS_PROPERTIES);
    ze_memory_access_cap_flags_t usable = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    *out = {out->stype, out->pNext, usable, usable, usable, 0, 0};
    return OK;
}

static ze_result_t device_get_timestamps(ze_device_handle_t, uint64_t *host, uint64_t *device) {
    *device = ticks();
    *host = *device * NANOSECONDS_PER_TICK;
    return OK;
}

TABLE(Global, global) { table.pfnInit = init; }

TABLE(Driver, driver) {
    table.pfnGet = driver_get;
    table.pfnGetApiVersion = driver_get_api_version;
    table.pfnGetProperties = driver_get_properties;
    table.pfnGetExtensionProperties = driver_get_extensions;
    table.pfnGetExtensionFunctionAddress = driver_get_extension_function;
}

TABLE(Device, device) {
    table.pfnGet = device_get;
    table.pfnGetSubDevices = device_get_sub_devices;
    table.pfnGetProperties = device_get_properties;
    table.pfnGetComputeProperties = device_get_compute;
    table.pfnGetModuleProperties = device_get_module;
    table.pfnGetCommandQueueGroupProperties = device_get_groups;
    table.pfnGetMemoryProperties = device_get_memory;
    table.pfnGetMemoryAccessProperties = device_get_access;
    table.pfnGetGlobalTimestamps = device_get_timestamps;
}
