/* Lists devices, and tells which are real GPUs. The probe and the witness share it.
 * It declares the few types it needs, so that it builds where no driver or header is installed.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MAX_DEVICES = 64, TEXT = 256, INTEL = 0x8086, NVIDIA = 0x10de, AMD = 0x1002 };

struct device {
    void *handle, *platform;
    char name[TEXT], driver[2 * TEXT];
    uint32_t vendor;
    int is_gpu, is_emulated, takes_spirv;
};

struct devices {
    size_t count;
    struct device at[MAX_DEVICES];
};

/* A library's own function. */
static void *lookup(void *library, const char *name);

/* The PCI id of a vendor given by name or in hex; zero if it is neither. */
static uint32_t parse_vendor(const char *text) {
    static const struct {
        const char *name;
        uint32_t id;
    } vendors[] = {{"intel", INTEL}, {"nvidia", NVIDIA}, {"amd", AMD}};
    for (size_t i = 0; i < COUNT(vendors); i++)
        if (strcasecmp(text, vendors[i].name) == 0)
            return vendors[i].id;
    char *end;
    unsigned long id = strtoul(text, &end, 16);
    return *end || id > UINT32_MAX ? 0 : (uint32_t)id;
}

/* Drivers that compute on the CPU can be told to report a GPU. */
static int is_software(const char *text) {
    static const char *const marks[] = {"@SOFTWARE@"};
    for (size_t i = 0; i < COUNT(marks); i++)
        if (strcasestr(text, marks[i]))
            return 1;
    return 0;
}

static const char OTHER_VENDOR[] = "other vendor";

/* Why a device does not count, or null if it does. A vendor of zero stands for any. */
static const char *objection(const struct device *device, uint32_t vendor) {
    if (!device->is_gpu)
        return "not a GPU";
    if (device->is_emulated || !device->vendor || is_software(device->name) || is_software(device->driver))
        return "software";
    return vendor && device->vendor != vendor ? OTHER_VENDOR : NULL;
}

typedef int32_t cl_info_function(void *, uint32_t, size_t, void *, size_t *);

static inline void cl_text(cl_info_function *info, void *handle, uint32_t key, char text[TEXT]) {
    if (info(handle, key, TEXT, text, NULL) != 0)
        strcpy(text, "unknown");
}

/* Returns why nothing can be listed, or null. */
static inline const char *list_opencl(void *loader, struct devices *list) {
    enum { PLATFORM_NAME = 0x902, DEVICE_TYPE = 0x1000, VENDOR_ID = 0x1001 };
    enum { DEVICE_NAME = 0x102b, DRIVER_VERSION = 0x102d, IL_VERSION = 0x105b, TYPE_CPU = 2, TYPE_GPU = 4 };

    list->count = 0;
    if (!loader)
        return "no OpenCL loader (libOpenCL.so.1)";
    int32_t (*get_platforms)(uint32_t, void **, uint32_t *) = lookup(loader, "clGetPlatformIDs");
    int32_t (*get_devices)(void *, uint64_t, uint32_t, void **, uint32_t *) = lookup(loader, "clGetDeviceIDs");
    cl_info_function *platform_info = lookup(loader, "clGetPlatformInfo");
    cl_info_function *device_info = lookup(loader, "clGetDeviceInfo");
    if (!get_platforms || !get_devices || !platform_info || !device_info)
        return "no OpenCL loader (libOpenCL.so.1 lacks its entry points)";

    void *platforms[MAX_DEVICES], *handles[MAX_DEVICES];
    uint32_t platform_count = 0, count = 0;
    if (get_platforms(MAX_DEVICES, platforms, &platform_count) != 0 || platform_count == 0)
        return "no OpenCL driver";
    for (uint32_t p = 0; p < platform_count && p < MAX_DEVICES; p++) {
        char platform[TEXT], version[TEXT];
        cl_text(platform_info, platforms[p], PLATFORM_NAME, platform);
        if (get_devices(platforms[p], 0xffffffff, MAX_DEVICES, handles, &count) != 0)
            continue;
        for (uint32_t d = 0; d < count && list->count < MAX_DEVICES; d++) {
            struct device *device = &list->at[list->count++];
            uint64_t type = 0;
            *device = (struct device){.handle = handles[d], .platform = platforms[p]};
            device_info(handles[d], DEVICE_TYPE, sizeof type, &type, NULL);
            device_info(handles[d], VENDOR_ID, sizeof device->vendor, &device->vendor, NULL);
            cl_text(device_info, handles[d], DEVICE_NAME, device->name);
            cl_text(device_info, handles[d], DRIVER_VERSION, version);
            snprintf(device->driver, sizeof device->driver, "%s %s", platform, version);
            char languages[16 * TEXT] = "";
            device_info(handles[d], IL_VERSION, sizeof languages - 1, languages, NULL);
            device->takes_spirv = strstr(languages, "SPIR-V") != NULL;
            device->is_gpu = (type & TYPE_GPU) != 0;
            device->is_emulated = (type & TYPE_CPU) != 0;
        }
    }
    return NULL;
}

/* Fills in all but the driver, and tells whether it could. */
static inline int describe_level_zero(void *loader, void *handle, struct device *device) {
    enum { DEVICE_PROPERTIES = 3, TYPE_GPU = 1 };
    struct {
        uint32_t stype;
        void *next;
        uint32_t type, vendor, device_id, flags, subdevice_id, clock_rate;
        uint64_t max_allocation;
        uint32_t topology[7];
        uint64_t timer_resolution;
        uint32_t timestamp_bits[2];
        uint8_t uuid[16];
        char name[256];
    } about = {.stype = DEVICE_PROPERTIES};
    int (*device_info)(void *, void *) = lookup(loader, "zeDeviceGetProperties");
    if (!device_info || device_info(handle, &about) != 0)
        return 0;
    *device = (struct device){.handle = handle, .vendor = about.vendor, .is_gpu = about.type == TYPE_GPU};
    snprintf(device->name, sizeof device->name, "%.255s", about.name);
    return 1;
}

/* Returns why nothing can be listed, or null. */
static inline const char *list_level_zero(void *loader, struct devices *list) {
    enum { DRIVER_PROPERTIES = 1 };

    list->count = 0;
    if (!loader)
        return "no Level Zero loader (libze_loader.so.1)";
    int (*init)(uint32_t) = lookup(loader, "zeInit");
    int (*get_drivers)(uint32_t *, void **) = lookup(loader, "zeDriverGet");
    int (*get_devices)(void *, uint32_t *, void **) = lookup(loader, "zeDeviceGet");
    int (*driver_info)(void *, void *) = lookup(loader, "zeDriverGetProperties");
    if (!init || !get_drivers || !get_devices || !driver_info)
        return "no Level Zero loader (libze_loader.so.1 lacks its entry points)";

    void *drivers[MAX_DEVICES], *handles[MAX_DEVICES];
    uint32_t driver_count = 0;
    if (init(0) != 0 || get_drivers(&driver_count, NULL) != 0 || driver_count == 0)
        return "no Level Zero driver";
    driver_count = driver_count < MAX_DEVICES ? driver_count : MAX_DEVICES;
    if (get_drivers(&driver_count, drivers) != 0)
        return "no Level Zero driver";
    for (uint32_t p = 0; p < driver_count; p++) {
        struct {
            uint32_t stype;
            void *next;
            uint8_t uuid[16];
            uint32_t version;
        } about = {.stype = DRIVER_PROPERTIES};
        uint32_t count = MAX_DEVICES;
        if (driver_info(drivers[p], &about) != 0 || get_devices(drivers[p], &count, handles) != 0)
            continue;
        for (uint32_t d = 0; d < count && list->count < MAX_DEVICES; d++) {
            struct device *device = &list->at[list->count];
            if (!describe_level_zero(loader, handles[d], device))
                continue;
            snprintf(device->driver, sizeof device->driver, "Level Zero driver %u.%u.%u", about.version >> 24,
                     (about.version >> 16) & 0xff, about.version & 0xffff);
            list->count++;
        }
    }
    return NULL;
}

/* For CUDA and HIP, which number their devices, and name their functions alike. */
static inline void *lookup_prefixed(void *library, const char *prefix, const char *rest) {
    char name[TEXT];
    snprintf(name, sizeof name, "%s%s", prefix, rest);
    return lookup(library, name);
}

/* Adds its name and its driver's version, and tells whether it could. */
static inline int describe_numbered(void *library, const char *prefix, int number, struct device *device) {
    int version = 0;
    int (*get_version)(int *) = lookup_prefixed(library, prefix, "DriverGetVersion");
    int (*get_name)(char *, int, int) = lookup_prefixed(library, prefix, "DeviceGetName");
    if (!get_name || get_name(device->name, TEXT, number) != 0)
        return 0;
    if (get_version && get_version(&version) == 0)
        snprintf(strchr(device->driver, '\0'), TEXT, " driver %d", version);
    return 1;
}

#define CUDA_DEVICE ((struct device){.driver = "CUDA", .vendor = NVIDIA, .is_gpu = 1})
#define HIP_DEVICE ((struct device){.driver = "HIP", .vendor = AMD, .is_gpu = 1})

enum { VK_INTEGRATED_GPU = 1, VK_DISCRETE_GPU, VK_VIRTUAL_GPU };

struct vk_properties {
    uint32_t api, version, vendor, id, type;
    char name[256];
    uint64_t limits[128];
};

static inline struct device describe_vulkan(void *loader, void *handle) {
    struct vk_properties about = {0};
    void (*describe)(void *, void *) = lookup(loader, "vkGetPhysicalDeviceProperties");
    if (describe)
        describe(handle, &about);
    struct device device = {.vendor = about.vendor};
    device.is_gpu = about.type >= VK_INTEGRATED_GPU && about.type <= VK_VIRTUAL_GPU;
    snprintf(device.name, sizeof device.name, "%.255s", about.name);
    snprintf(device.driver, sizeof device.driver, "Vulkan %u.%u", about.api >> 22 & 0x7f, about.api >> 12 & 0x3ff);
    return device;
}
