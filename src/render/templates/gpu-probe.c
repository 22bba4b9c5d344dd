/* gpu-probe opencl|level-zero [VENDOR]
 *
 * Asks the back end's loader for a GPU. VENDOR is intel, nvidia, amd or a PCI vendor id in hex.
 * Prints "NAME (DRIVER)" and exits 0, or prints why there is none and exits 77. Bad usage is exit 2.
 *
 * Build: cc -o gpu-probe gpu-probe.c -ldl
 * It declares the few types it needs, so that it builds where no driver or header is installed.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { EXIT_USAGE = 2, EXIT_SKIP = 77, MAX_HANDLES = 64, TEXT = 256 };

static const struct {
    const char *name;
    uint32_t id;
} vendors[] = {{"intel", 0x8086}, {"nvidia", 0x10de}, {"amd", 0x1002}};

/* Drivers that compute on the CPU, and can be told to report a GPU. */
static const char *const software[] = {"llvmpipe", "softpipe", "swiftshader", "oclgrind", "emulat",
                                       "simulat",  "software", "null driver", "test driver"};

static uint32_t wanted_vendor;
static const char *wanted_vendor_name;

/* The devices turned down so far, and whether one was a real GPU of another vendor. */
static char rejected[4 * TEXT];
static int saw_other_vendor;

/* Names a GPU's device file that exists but does not open. */
static const char *inaccessible_device(void) {
    static const char *const patterns[] = {"/dev/dri/renderD*", "/dev/kfd", "/dev/nvidiactl",
                                           "/dev/nvidia[0-9]*"};
    static char found[TEXT];
    for (size_t i = 0; i < COUNT(patterns) && !*found; i++) {
        glob_t files;
        if (glob(patterns[i], 0, NULL, &files) != 0)
            continue;
        for (size_t j = 0; j < files.gl_pathc && !*found; j++) {
            int file = open(files.gl_pathv[j], O_RDWR | O_CLOEXEC);
            if (file >= 0)
                close(file);
            else if (errno == EACCES || errno == EPERM)
                snprintf(found, sizeof found, "%s: %s", files.gl_pathv[j], strerror(errno));
        }
        globfree(&files);
    }
    return *found ? found : NULL;
}

/* Prints the reason for a skip, and returns its exit status. */
static int skip(const char *reason) {
    const char *device = inaccessible_device();
    if (device)
        printf("a GPU is present but not accessible (%s); ", device);
    printf("%s%s%s\n", reason, *rejected ? ": " : "", rejected);
    return EXIT_SKIP;
}

static int skip_all_devices(const char *backend) {
    char reason[TEXT];
    if (saw_other_vendor)
        snprintf(reason, sizeof reason, "no %s GPU of vendor %s", backend, wanted_vendor_name);
    else if (*rejected)
        snprintf(reason, sizeof reason, "no GPU among the %s devices", backend);
    else
        snprintf(reason, sizeof reason, "no %s driver has a device", backend);
    return skip(reason);
}

static int is_software(const char *text) {
    for (size_t i = 0; i < COUNT(software); i++)
        if (strcasestr(text, software[i]))
            return 1;
    return 0;
}

/* Prints the device if it is the GPU we want; else notes why it is not. */
static int accept(const char *name, const char *driver, uint32_t vendor, int is_gpu, int emulated) {
    const char *why;
    if (!is_gpu) {
        why = "not a GPU";
    } else if (emulated || vendor == 0 || is_software(name) || is_software(driver)) {
        why = "software";
    } else if (wanted_vendor && vendor != wanted_vendor) {
        why = "other vendor";
        saw_other_vendor = 1;
    } else {
        printf("%s (%s)\n", name, driver);
        return 1;
    }
    size_t used = strlen(rejected);
    snprintf(rejected + used, sizeof rejected - used, "%s%s [%s]", used ? ", " : "", name, why);
    return 0;
}

typedef int32_t (*cl_info_function)(void *, uint32_t, size_t, void *, size_t *);

static void cl_text(cl_info_function info, void *handle, uint32_t key, char text[TEXT]) {
    if (info(handle, key, TEXT, text, NULL) != 0)
        strcpy(text, "unknown");
}

static int probe_opencl(void) {
    enum { PLATFORM_NAME = 0x902, DEVICE_TYPE = 0x1000, VENDOR_ID = 0x1001 };
    enum { DEVICE_NAME = 0x102b, DRIVER_VERSION = 0x102d, TYPE_CPU = 2, TYPE_GPU = 4 };

    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    if (!loader)
        return skip("no OpenCL loader (libOpenCL.so.1)");
    int32_t (*get_platforms)(uint32_t, void **, uint32_t *) = dlsym(loader, "clGetPlatformIDs");
    int32_t (*get_devices)(void *, uint64_t, uint32_t, void **, uint32_t *) =
        dlsym(loader, "clGetDeviceIDs");
    cl_info_function platform_info = dlsym(loader, "clGetPlatformInfo");
    cl_info_function device_info = dlsym(loader, "clGetDeviceInfo");
    if (!get_platforms || !get_devices || !platform_info || !device_info)
        return skip("no OpenCL loader (libOpenCL.so.1 lacks its entry points)");

    void *platforms[MAX_HANDLES], *devices[MAX_HANDLES];
    uint32_t platform_count = 0, device_count = 0;
    if (get_platforms(MAX_HANDLES, platforms, &platform_count) != 0 || platform_count == 0)
        return skip("no OpenCL driver");
    for (uint32_t p = 0; p < platform_count && p < MAX_HANDLES; p++) {
        char platform[TEXT], name[TEXT], version[TEXT], driver[2 * TEXT];
        cl_text(platform_info, platforms[p], PLATFORM_NAME, platform);
        if (get_devices(platforms[p], 0xffffffff, MAX_HANDLES, devices, &device_count) != 0)
            continue;
        for (uint32_t d = 0; d < device_count && d < MAX_HANDLES; d++) {
            uint64_t type = 0;
            uint32_t vendor = 0;
            device_info(devices[d], DEVICE_TYPE, sizeof type, &type, NULL);
            device_info(devices[d], VENDOR_ID, sizeof vendor, &vendor, NULL);
            cl_text(device_info, devices[d], DEVICE_NAME, name);
            cl_text(device_info, devices[d], DRIVER_VERSION, version);
            snprintf(driver, sizeof driver, "%s %s", platform, version);
            int emulated = (type & TYPE_CPU) || strstr(platform, "Portable Computing Language");
            if (accept(name, driver, vendor, (type & TYPE_GPU) != 0, emulated))
                return 0;
        }
    }
    return skip_all_devices("OpenCL");
}

struct ze_driver_properties {
    uint32_t stype;
    void *next;
    uint8_t uuid[16];
    uint32_t version;
};

struct ze_device_properties {
    uint32_t stype;
    void *next;
    uint32_t type, vendor, device_id, flags, subdevice_id, clock_rate;
    uint64_t max_allocation;
    uint32_t topology[7];
    uint64_t timer_resolution;
    uint32_t timestamp_bits[2];
    uint8_t uuid[16];
    char name[256];
};

static int probe_level_zero(void) {
    enum { DRIVER_PROPERTIES = 1, DEVICE_PROPERTIES = 3, TYPE_GPU = 1 };

    void *loader = dlopen("libze_loader.so.1", RTLD_NOW);
    if (!loader)
        return skip("no Level Zero loader (libze_loader.so.1)");
    int (*init)(uint32_t) = dlsym(loader, "zeInit");
    int (*get_drivers)(uint32_t *, void **) = dlsym(loader, "zeDriverGet");
    int (*get_devices)(void *, uint32_t *, void **) = dlsym(loader, "zeDeviceGet");
    int (*driver_info)(void *, void *) = dlsym(loader, "zeDriverGetProperties");
    int (*device_info)(void *, void *) = dlsym(loader, "zeDeviceGetProperties");
    if (!init || !get_drivers || !get_devices || !driver_info || !device_info)
        return skip("no Level Zero loader (libze_loader.so.1 lacks its entry points)");

    void *drivers[MAX_HANDLES], *devices[MAX_HANDLES];
    uint32_t driver_count = 0;
    if (init(0) != 0 || get_drivers(&driver_count, NULL) != 0 || driver_count == 0)
        return skip("no Level Zero driver");
    driver_count = driver_count < MAX_HANDLES ? driver_count : MAX_HANDLES;
    if (get_drivers(&driver_count, drivers) != 0)
        return skip("no Level Zero driver");
    for (uint32_t p = 0; p < driver_count; p++) {
        struct ze_driver_properties about = {.stype = DRIVER_PROPERTIES};
        char driver[TEXT];
        uint32_t device_count = MAX_HANDLES;
        if (driver_info(drivers[p], &about) != 0 ||
            get_devices(drivers[p], &device_count, devices) != 0)
            continue;
        snprintf(driver, sizeof driver, "Level Zero driver %u.%u.%u", about.version >> 24,
                 (about.version >> 16) & 0xff, about.version & 0xffff);
        for (uint32_t d = 0; d < device_count && d < MAX_HANDLES; d++) {
            struct ze_device_properties device = {.stype = DEVICE_PROPERTIES};
            if (device_info(devices[d], &device) != 0)
                continue;
            device.name[sizeof device.name - 1] = '\0';
            if (accept(device.name, driver, device.vendor, device.type == TYPE_GPU, 0))
                return 0;
        }
    }
    return skip_all_devices("Level Zero");
}

/* The PCI id of a vendor given by name or in hex; zero if it is neither. */
static uint32_t parse_vendor(const char *text) {
    for (size_t i = 0; i < COUNT(vendors); i++)
        if (strcasecmp(text, vendors[i].name) == 0)
            return vendors[i].id;
    char *end;
    unsigned long id = strtoul(text, &end, 16);
    return *end || id > UINT32_MAX ? 0 : (uint32_t)id;
}

int main(int argc, char **argv) {
    if (argc == 3) {
        wanted_vendor_name = argv[2];
        wanted_vendor = parse_vendor(argv[2]);
    }
    if (argc == 2 || wanted_vendor) {
        if (strcmp(argv[1], "opencl") == 0)
            return probe_opencl();
        if (strcmp(argv[1], "level-zero") == 0)
            return probe_level_zero();
    }
    fputs("usage: gpu-probe opencl|level-zero [intel|nvidia|amd|HEX-ID]\n", stderr);
    return EXIT_USAGE;
}
