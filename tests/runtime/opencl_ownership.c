/* Who holds which reference after an adoption, and a caller's own events and SVM. */

#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <unistd.h>

#include "common.h"

#define CL(call) EXPECT((call) == CL_SUCCESS)

static cl_device_id own_device;
static cl_context own_context;
static prim_context *context;

static cl_uint references(cl_mem buffer) {
    cl_uint count;
    CL(clGetMemObjectInfo(buffer, CL_MEM_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

static void buffers_are_counted(void) {
    cl_mem buffer = clCreateBuffer(own_context, CL_MEM_READ_WRITE, 64, NULL, NULL);
    void *pointer;
    CHECK(prim_memory_from_native(context, PRIM_NATIVE_OPENCL_BUFFER, buffer, 64,
                                  PRIM_OWNERSHIP_KEEP, &pointer));
    EXPECT(references(buffer) == 2);
    CHECK(prim_free(pointer));
    EXPECT(references(buffer) == 1);

    CL(clRetainMemObject(buffer));
    CHECK(prim_memory_from_native(context, PRIM_NATIVE_OPENCL_BUFFER, buffer, 64,
                                  PRIM_OWNERSHIP_TRANSFER, &pointer));
    CHECK(prim_free(pointer));
    EXPECT(references(buffer) == 1);
    CL(clReleaseMemObject(buffer));
}

static void a_failed_adoption_takes_nothing(void) {
    cl_context other = clCreateContext(NULL, 1, &own_device, NULL, NULL, NULL);
    cl_mem buffer = clCreateBuffer(other, CL_MEM_READ_WRITE, 64, NULL, NULL);
    cl_command_queue foreign = clCreateCommandQueue(other, own_device, 0, NULL);
    void *pointer;
    prim_queue *queue;
    EXPECT(prim_memory_from_native(context, PRIM_NATIVE_OPENCL_BUFFER, buffer, 64,
                                   PRIM_OWNERSHIP_TRANSFER, &pointer) == PRIM_ERROR_INVALID_ARGUMENT);
    EXPECT(references(buffer) == 1);
    EXPECT(prim_queue_from_native(context, PRIM_NATIVE_OPENCL_QUEUE, foreign, 0, 0,
                                  PRIM_OWNERSHIP_TRANSFER, &queue) == PRIM_ERROR_INVALID_ARGUMENT);
    EXPECT(strstr(prim_last_error(), "another cl_context") && !queue);
    EXPECT(prim_queue_from_native(context, PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST, foreign, 0, 0,
                                  PRIM_OWNERSHIP_TRANSFER, &queue) == PRIM_ERROR_BACKEND_MISMATCH);
    CL(clReleaseCommandQueue(foreign));
    CL(clReleaseMemObject(buffer));
    CL(clReleaseContext(other));
}

/* An in-order queue of ours over an out-of-order one, behind the caller's event. */
static void commands_follow_a_user_event(void) {
    cl_command_queue unordered =
        clCreateCommandQueue(own_context, own_device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_event start = clCreateUserEvent(own_context, NULL);
    void *svm = clSVMAlloc(own_context, CL_MEM_READ_WRITE, 64, 0), *pointer;
    prim_queue *queue;
    prim_event *started, *done;
    CHECK(prim_queue_from_native(context, PRIM_NATIVE_OPENCL_QUEUE, unordered, 0, 0,
                                 PRIM_OWNERSHIP_TRANSFER, &queue));
    CHECK(prim_event_from_native(context, start, PRIM_OWNERSHIP_KEEP, &started));
    CHECK(prim_memory_from_native(context, PRIM_NATIVE_POINTER, svm, 64, PRIM_OWNERSHIP_TRANSFER,
                                  &pointer));
    EXPECT(pointer == svm);

    int seven = 7, back[16] = {0};
    bool complete;
    CHECK(prim_queue_fill(queue, pointer, &seven, sizeof seven, 64, 1, &started, NULL));
    /* More than a queue keeps in flight: waiting for room would never end. */
    for (int i = 0; i < 1100; i++)
        CHECK(prim_queue_barrier(queue, 0, NULL, NULL));
    CHECK(prim_queue_copy(queue, back, pointer, sizeof back, 0, NULL, &done));
    CHECK(prim_free(pointer));
    usleep(20000);
    CHECK(prim_event_is_complete(done, &complete));
    EXPECT(!complete);
    CL(clSetUserEventStatus(start, CL_COMPLETE));
    CHECK(prim_event_wait(done));
    EXPECT(back[0] == 7 && back[15] == 7);

    CL(clReleaseEvent(start));
    prim_event_release(started);
    prim_event_release(done);
    prim_queue_release(queue);
}

static int never(void *user) { return (void)user, FAIL("never", "a cancelled task ran"), 1; }

static void a_failed_event_reaches_whoever_waits(void) {
    cl_event broken = clCreateUserEvent(own_context, NULL);
    prim_queue *queue;
    prim_event *event;
    CHECK(prim_queue_create_in(context, 0, &queue));
    CHECK(prim_event_from_native(context, broken, PRIM_OWNERSHIP_TRANSFER, &event));
    CHECK(prim_queue_host_task(queue, never, NULL, 0, NULL, 1, &event, NULL));
    CL(clSetUserEventStatus(broken, CL_OUT_OF_RESOURCES));
    EXPECT(prim_queue_wait(queue) == PRIM_ERROR_EXECUTION);
    EXPECT(strstr(prim_last_error(), "failed on the device"));
    CHECK(prim_queue_wait(queue));
    prim_event_release(event);
    prim_queue_release(queue);
}

int main(void) {
    cl_platform_id platform;
    const prim_device *device;
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &own_device, NULL));
    own_context = clCreateContext(NULL, 1, &own_device, NULL, NULL, NULL);
    CHECK(prim_device_from_native(PRIM_BACKEND_OPENCL, own_device, &device));
    CL(clRetainContext(own_context));
    CHECK(prim_context_from_native(device, own_context, PRIM_OWNERSHIP_TRANSFER, &context));

    buffers_are_counted();
    a_failed_adoption_takes_nothing();
    commands_follow_a_user_event();
    a_failed_event_reaches_whoever_waits();

    prim_context_release(context);
    CL(clReleaseContext(own_context));
    puts("OpenCL ownership holds");
}
