/* An OpenCL layer that makes PoCL answer and fail like the driver that TEST_DRIVER_IMITATES names, as far
 * as docs/drivers.md records it. Its device calls itself a GPU, so that selectors would choose it. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *platform, *version, *language, *extensions;
    /* What every build gets, and what it must have been given. */
    const char *added_option, *needed_option;
} Imitation;

static const Imitation IMITATIONS[] = {
    {"clover", "Clover", "OpenCL 1.1 Mesa 22.3.6", "OpenCL C 1.1 ", "cl_khr_fp64", "-cl-std=CL1.1", NULL},
    {"rocm", "AMD Accelerated Parallel Processing", "OpenCL 2.0 on PoCL", "OpenCL C 2.0 ", "cl_khr_fp64 cl_khr_subgroups", "", NULL},
    {"neo", "Intel(R) OpenCL HD Graphics", NULL, NULL, NULL, "", "-cl-intel-greater-than-4GB-buffer-required"},
    {"broken-compiler", "Broken", NULL, NULL, NULL, "-Dkernel=nothing_builds", NULL},
};

static const Imitation *imitation;
static const cl_icd_dispatch *pocl;
static cl_icd_dispatch ours;

static cl_int give(const void *value, size_t size, size_t room, void *out, size_t *needed) {
    if (out && room < size) return CL_INVALID_VALUE;
    if (out) memcpy(out, value, size);
    if (needed) *needed = size;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info key, size_t room, void *out, size_t *needed) {
    if (key == CL_PLATFORM_NAME) return give(imitation->platform, strlen(imitation->platform) + 1, room, out, needed);
    return pocl->clGetPlatformInfo(platform, key, room, out, needed);
}

static cl_int device_info(cl_device_id device, cl_device_info key, size_t room, void *out, size_t *needed) {
    const char *text = key == CL_DEVICE_VERSION            ? imitation->version
                       : key == CL_DEVICE_OPENCL_C_VERSION ? imitation->language
                       : key == CL_DEVICE_EXTENSIONS       ? imitation->extensions
                                                           : NULL;
    if (text) return give(text, strlen(text) + 1, room, out, needed);
    if (key == CL_DEVICE_TYPE) return give(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), room, out, needed);
    /* Queries of later versions. */
    bool is_1_1 = imitation->version && imitation->version[7] == '1';
    if ((imitation->version && key == CL_DEVICE_MAX_NUM_SUB_GROUPS) || (is_1_1 && key == CL_DEVICE_SVM_CAPABILITIES))
        return CL_INVALID_VALUE;
    return pocl->clGetDeviceInfo(device, key, room, out, needed);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *given,
                    void (*notify)(cl_program, void *), void *user) {
    char options[4096];
    snprintf(options, sizeof options, "%s %s", given ? given : "", imitation->added_option);
    if (imitation->needed_option) {
        char *place = strstr(options, imitation->needed_option);
        if (!place) return CL_INVALID_BUILD_OPTIONS;
        memset(place, ' ', strlen(imitation->needed_option));
    }
    if (imitation->version && strstr(options, "-cl-std=CL3")) return CL_INVALID_BUILD_OPTIONS;
    /* PoCL has the sub-groups of OpenCL C 2.0 only in 3.0. */
    char *language = strstr(options, "-cl-std=CL2.0");
    if (language) language[10] = '3';
    return pocl->clBuildProgram(program, count, devices, options, notify, user);
}

static void *find_function(cl_platform_id platform, const char *name) {
    if (strcmp(name, "clGetKernelSubGroupInfoKHR") == 0) return (void *)pocl->clGetKernelSubGroupInfo;
    return pocl->clGetExtensionFunctionAddressForPlatform(platform, name);
}

static void later_function(void) {
    fputs("OpenCL layer: a function of OpenCL 2.1 must not be called on an older driver\n", stderr);
    abort();
}

cl_int clGetLayerInfo(cl_layer_info key, size_t room, void *out, size_t *needed) {
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    return key == CL_LAYER_API_VERSION ? give(&version, sizeof version, room, out, needed) : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *next, cl_uint *our_entries, const cl_icd_dispatch **table) {
    for (size_t i = 0; i < sizeof IMITATIONS / sizeof *IMITATIONS; i++)
        if (strcmp(IMITATIONS[i].name, getenv("TEST_DRIVER_IMITATES") ?: "") == 0) imitation = &IMITATIONS[i];
    if (!imitation) {
        fputs("OpenCL layer: TEST_DRIVER_IMITATES must be a name in imitate.c\n", stderr);
        abort();
    }
    pocl = next;
    ours.clGetPlatformInfo = platform_info;
    ours.clGetDeviceInfo = device_info;
    ours.clBuildProgram = build;
    ours.clGetExtensionFunctionAddressForPlatform = find_function;
    if (imitation->version) {
        ours.clGetKernelSubGroupInfo = (void *)later_function;
        ours.clCreateProgramWithIL = (void *)later_function;
    }
    *our_entries = entries < sizeof ours / sizeof(void *) ? entries : sizeof ours / sizeof(void *);
    *table = &ours;
    return CL_SUCCESS;
}
