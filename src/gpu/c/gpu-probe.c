/* gpu-probe API[,API...] [VENDOR]
 *
 * Asks each API's loader for a GPU: level-zero, opencl, or opencl-spirv for one that takes SPIR-V.
 * VENDOR is intel, nvidia, amd or a PCI vendor id in hex.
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
    return dlsym(library, name);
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
            {"level-zero", "Level Zero", "libze_loader.so.1", list_level_zero, 0}};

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
    fputs("usage: gpu-probe opencl|opencl-spirv|level-zero[,...] [intel|nvidia|amd|HEX-ID]\n", stderr);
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
    puts(text);
    return EXIT_SKIP;
}
