/* A GEMM on a program's own OpenCL context, queue and buffers. Link with -lOpenCL. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "common.h"

#define CL(call) EXPECT((call) == CL_SUCCESS)

static example_gemm gemm;

static cl_device_id find_device(cl_device_type type) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16; i++) {
        if (clGetDeviceIDs(platforms[i], type, 1, &device, NULL) == CL_SUCCESS)
            return device;
    }
    FAIL("clGetDeviceIDs", "OpenCL has no device of this type");
}

int main(int argc, char **argv) {
    bool gpu = example_wants_gpu(argc, argv);
    example_gemm_fill(&gemm);

    /* The program's own objects, and its own uploads, which have not finished. */
    cl_device_id own_device = find_device(gpu ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
    cl_context own_context = clCreateContext(NULL, 1, &own_device, NULL, NULL, NULL);
    EXPECT(own_context);
    cl_command_queue own_queue = clCreateCommandQueue(own_context, own_device, 0, NULL);
    EXPECT(own_queue);
    const size_t sizes[] = {sizeof gemm.a, sizeof gemm.b, sizeof gemm.c};
    cl_mem buffers[3];
    for (int i = 0; i < 3; i++) {
        buffers[i] = clCreateBuffer(own_context, CL_MEM_READ_WRITE, sizes[i], NULL, NULL);
        EXPECT(buffers[i]);
    }
    CL(clEnqueueWriteBuffer(own_queue, buffers[0], CL_FALSE, 0, sizes[0], gemm.a, 0, NULL, NULL));
    CL(clEnqueueWriteBuffer(own_queue, buffers[1], CL_FALSE, 0, sizes[1], gemm.b, 0, NULL, NULL));

    /* primula borrows them. Each buffer gets an address that stands for it. */
    const prim_device *device;
    prim_context *context;
    prim_queue *queue;
    void *matrices[3];
    CHECK(prim_device_from_native(PRIM_BACKEND_OPENCL, own_device, &device));
    CHECK(prim_context_from_native(device, own_context, PRIM_OWNERSHIP_KEEP, &context));
    CHECK(prim_queue_from_native(context, PRIM_NATIVE_OPENCL_QUEUE, own_queue, 0, 0,
                                 PRIM_OWNERSHIP_KEEP, &queue));
    for (int i = 0; i < 3; i++)
        CHECK(prim_memory_from_native(context, PRIM_NATIVE_OPENCL_BUFFER, buffers[i], sizes[i],
                                      PRIM_OWNERSHIP_KEEP, &matrices[i]));
    example_gemm_submit(queue, matrices[0], matrices[1], matrices[2]);

    /* Asking for the handle makes sure that the driver has the GEMM before the download. */
    prim_native_queue form;
    void *handle;
    CHECK(prim_queue_native(queue, PRIM_BACKEND_OPENCL, &form, &handle));
    EXPECT(handle == own_queue);
    CL(clEnqueueReadBuffer(own_queue, buffers[2], CL_TRUE, 0, sizes[2], gemm.c, 0, NULL, NULL));
    example_gemm_check(&gemm);

    /* OpenCL counts references, so the order of these does not matter. */
    for (int i = 0; i < 3; i++) {
        CHECK(prim_free(matrices[i]));
        CL(clReleaseMemObject(buffers[i]));
    }
    CL(clReleaseCommandQueue(own_queue));
    CL(clReleaseContext(own_context));
    prim_context_release(context);
    return example_passed(queue);
}
