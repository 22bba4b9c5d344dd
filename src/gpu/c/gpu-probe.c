/* gpu-probe opencl|level-zero [VENDOR]
 *
 * Asks the back end's loader for a GPU. VENDOR is intel, nvidia, amd or a PCI vendor id in hex.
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
} apis[] = {{"opencl", "OpenCL", "libOpenCL.so.1", list_opencl},
            {"level-zero", "Level Zero", "libze_loader.so.1", list_level_zero}};

static int probe(const struct api *api, const char *vendor_name, uint32_t vendor) {
    static struct devices list;
    const char *lack = api->list(dlopen(api->loader, RTLD_NOW), &list);
    int has_other_vendor = 0;
    for (size_t i = 0; i < list.count; i++) {
        const char *why = objection(&list.at[i], vendor);
        if (!why) {
            printf("%s (%s)\n", list.at[i].name, list.at[i].driver);
            return 0;
        }
        has_other_vendor |= why == OTHER_VENDOR;
    }

    const char *file = inaccessible_device();
    if (file)
        printf("a GPU is present but not accessible (%s); ", file);
    if (lack)
        printf("%s", lack);
    else if (has_other_vendor)
        printf("no %s GPU of vendor %s", api->title, vendor_name);
    else if (list.count)
        printf("no GPU among the %s devices", api->title);
    else
        printf("no %s driver has a device", api->title);
    for (size_t i = 0; i < list.count; i++)
        printf("%s%s [%s]", i ? ", " : ": ", list.at[i].name, objection(&list.at[i], vendor));
    putchar('\n');
    return EXIT_SKIP;
}

int main(int argc, char **argv) {
    uint32_t vendor = argc == 3 ? parse_vendor(argv[2]) : 0;
    for (size_t i = 0; i < COUNT(apis) && (argc == 2 || vendor); i++)
        if (strcmp(argv[1], apis[i].name) == 0)
            return probe(&apis[i], argv[2], vendor);
    fputs("usage: gpu-probe opencl|level-zero [intel|nvidia|amd|HEX-ID]\n", stderr);
    return EXIT_USAGE;
}
