/* gpu-probe API[,API...] [VENDOR]
 *
 * Asks each API's loader for a GPU: cuda, hip, level-zero, vulkan, opencl, or opencl-spirv for one that takes SPIR-V.
 * VENDOR is intel, nvidia, amd or a PCI vendor id in hex.
 * $GPU_DRIVERS names the vendors that count and their drivers' packages, as in "intel=intel-opencl-icd amd=".
 * Prints "NAME (DRIVER)" and exits 0, or prints why there is none and exits 77. Bad usage is exit 2.
 *
 * Build: cc -o gpu-probe gpu-probe.c -ldl
 */
#include "gpu-devices.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_SKIP = 77 };

static void *lookup(void *library, const char *name) {
    return library ? dlsym(library, name) : NULL;
}

static void list_numbered(void *library, const char *prefix, struct device blank, struct devices *list) {
    int (*init)(unsigned) = lookup_prefixed(library, prefix, "Init");
    int (*get_count)(int *) = lookup_prefixed(library, prefix, blank.vendor == AMD ? "GetDeviceCount" : "DeviceGetCount");
    int count = 0;
    list->count = 0;
    if (init && get_count && init(0) == 0 && get_count(&count) == 0)
        for (int number = 0; number < count && list->count < MAX_DEVICES; number++) {
            list->at[list->count] = blank;
            list->count += describe_numbered(library, prefix, number, &list->at[list->count]);
        }
}

static const char *list_cuda(void *loader, struct devices *list) {
    list_numbered(loader, "cu", CUDA_DEVICE, list);
    return loader ? NULL : "no CUDA driver (libcuda.so.1)";
}

static const char *list_hip(void *loader, struct devices *list) {
    /* Its soname changes with each release of ROCm. */
    for (int version = 20; !loader && version >= 4; version--) {
        char name[TEXT];
        snprintf(name, sizeof name, "libamdhip64.so.%d", version);
        loader = dlopen(name, RTLD_NOW);
    }
    list_numbered(loader, "hip", HIP_DEVICE, list);
    return loader ? NULL : "no HIP runtime (libamdhip64.so)";
}

static const char *list_vulkan(void *loader, struct devices *list) {
    const struct {
        uint32_t type;
        void *next;
        uint32_t flags;
        void *rest[5];
    } about = {.type = 1};
    int (*create)(const void *, void *, void **) = lookup(loader, "vkCreateInstance");
    int (*enumerate)(void *, uint32_t *, void **) = lookup(loader, "vkEnumeratePhysicalDevices");
    void *instance, *handles[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    list->count = 0;
    if (!create || !enumerate)
        return "no Vulkan loader (libvulkan.so.1)";
    if (create(&about, NULL, &instance) != 0)
        return "no Vulkan driver";
    if (enumerate(instance, &count, handles) >= 0)
        for (; list->count < count; list->count++)
            list->at[list->count] = describe_vulkan(loader, handles[list->count]);
    return NULL;
}

static size_t count_files(const char *pattern) {
    glob_t files = {0};
    size_t count = glob(pattern, 0, NULL, &files) == 0 ? files.gl_pathc : 0;
    globfree(&files);
    return count;
}

static unsigned read_hex(const char *folder, const char *name) {
    char path[2 * TEXT];
    unsigned value = 0;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, "%x", &value) != 1)
        value = 0;
    if (file)
        fclose(file);
    return value;
}

/* Whether the kernel knows of a GPU that may be this vendor's, with or without a driver. */
static int host_has(uint32_t vendor) {
    enum { DISPLAY = 0x03, ACCELERATOR = 0x12 };
    glob_t folders = {0};
    int has = 0;
    if (glob("/sys/bus/pci/devices/*", 0, NULL, &folders) == 0)
        for (size_t i = 0; i < folders.gl_pathc; i++) {
            unsigned class = read_hex(folders.gl_pathv[i], "class") >> 16;
            has |= (class == DISPLAY || (class == ACCELERATOR && vendor == AMD)) &&
                   read_hex(folders.gl_pathv[i], "vendor") == vendor;
        }
    globfree(&folders);
    if (vendor == NVIDIA)
        return has || count_files("/dev/nvidia[0-9]*");
    /* Without sysfs, a render node may be anybody's. */
    int is_untold = count_files("/dev/dri/renderD*") && !count_files("/sys/class/drm/renderD*");
    return has || is_untold || (vendor == AMD && count_files("/dev/kfd"));
}

/* The vendors of the GPUs that some driver has listed. */
static uint32_t driven[MAX_DEVICES];
static size_t driven_count;

/* Tells a host with no GPU from one whose GPU lacks a driver. */
static void explain_host(uint32_t wanted) {
    const char *given = getenv("GPU_DRIVERS"), *lead = "; this host has a GPU that no driver offers: ";
    char *words = strdup(given && *given ? given : "intel amd nvidia");
    int has_any = 0;
    for (char *package; (package = strsep(&words, " "));) {
        const char *name = strsep(&package, "=");
        uint32_t vendor = parse_vendor(name);
        int is_left_out = (wanted && vendor != wanted) || !host_has(vendor);
        for (size_t i = 0; i < driven_count; i++)
            is_left_out |= driven[i] == vendor;
        if (is_left_out)
            continue;
        printf("%sfor %s", has_any++ ? ", " : lead, name);
        if (package)
            printf(*package ? " the package is %s" : " this suite has none", package);
    }
    int has_file = count_files("/dev/dri/renderD*") || count_files("/dev/nvidia[0-9]*");
    int has_other = has_file || host_has(INTEL) || host_has(AMD) || host_has(NVIDIA);
    if (has_any && !has_file)
        fputs("; /dev has no file for it", stdout);
    else if (!has_any && !driven_count)
        printf("; this host has no GPU%s", has_other ? " that suits" : "");
}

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

static const struct api {
    const char *name, *title, *loader;
    const char *(*list)(void *loader, struct devices *);
    int needs_spirv;
} apis[] = {{"opencl", "OpenCL", "libOpenCL.so.1", list_opencl, 0},
            {"opencl-spirv", "OpenCL", "libOpenCL.so.1", list_opencl, 1},
            {"level-zero", "Level Zero", "libze_loader.so.1", list_level_zero, 0},
            {"cuda", "CUDA", "libcuda.so.1", list_cuda, 0},
            {"hip", "HIP", "libamdhip64.so", list_hip, 0},
            {"vulkan", "Vulkan", "libvulkan.so.1", list_vulkan, 0}};

static const char NO_SPIRV[] = "takes no SPIR-V";

static const char *objection_under(const struct api *api, const struct device *device, uint32_t vendor) {
    const char *why = objection(device, vendor);
    return why || !api->needs_spirv || device->takes_spirv ? why : NO_SPIRV;
}

/* Prints a GPU and tells that it has, or adds to `reasons` why there is none. */
static int probe(const struct api *api, const char *vendor_name, uint32_t vendor, FILE *reasons) {
    static struct devices list;
    const char *lack = api->list(dlopen(api->loader, RTLD_NOW), &list);
    int has_other_vendor = 0, lacks_spirv = 0;
    for (size_t i = 0; i < list.count; i++) {
        const char *why = objection_under(api, &list.at[i], vendor);
        if (!why) {
            printf("%s (%s)\n", list.at[i].name, list.at[i].driver);
            return 1;
        }
        if (!objection(&list.at[i], 0) && driven_count < MAX_DEVICES)
            driven[driven_count++] = list.at[i].vendor;
        has_other_vendor |= why == OTHER_VENDOR;
        lacks_spirv |= why == NO_SPIRV;
    }

    fputs(ftell(reasons) ? "; " : "", reasons);
    if (lack)
        fputs(lack, reasons);
    else if (lacks_spirv)
        fprintf(reasons, "no %s GPU that runs SYCL's kernels", api->title);
    else if (has_other_vendor)
        fprintf(reasons, "no %s GPU of vendor %s", api->title, vendor_name);
    else if (list.count)
        fprintf(reasons, "no GPU among the %s devices", api->title);
    else
        fprintf(reasons, "no %s driver has a device", api->title);
    for (size_t i = 0; i < list.count; i++)
        fprintf(reasons, "%s%s [%s]", i ? ", " : ": ", list.at[i].name, objection_under(api, &list.at[i], vendor));
    return 0;
}

static int usage(void) {
    fputs("usage: gpu-probe cuda|hip|level-zero|opencl|opencl-spirv|vulkan[,...] [intel|nvidia|amd|HEX-ID]\n", stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    uint32_t vendor = argc == 3 ? parse_vendor(argv[2]) : 0;
    char *text;
    size_t length;
    FILE *reasons = open_memstream(&text, &length);
    if (!reasons || (argc != 2 && !vendor))
        return usage();
    for (char *names = argv[1], *name; (name = strsep(&names, ","));) {
        const struct api *api = apis;
        while (strcmp(name, api->name) != 0)
            if (++api == apis + COUNT(apis))
                return usage();
        if (probe(api, argv[2], vendor, reasons))
            return 0;
    }
    fclose(reasons);
    const char *file = inaccessible_device();
    if (file)
        printf("a GPU is present but not accessible (%s); ", file);
    fputs(text, stdout);
    if (!file)
        explain_host(vendor);
    putchar('\n');
    return EXIT_SKIP;
}
