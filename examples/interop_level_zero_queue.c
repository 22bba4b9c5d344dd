/* A GEMM on a program's own Level Zero context, command queue and memory, which it keeps and
 * destroys itself. Link with -lze_loader. */

#include "level_zero.h"

static example_gemm gemm;

/* Executes one copy on the program's queue, and gives its list. */
static ze_command_list_handle_t start_copy(const example_ze *own, ze_command_queue_handle_t queue,
                                           void *to, const void *from, size_t bytes) {
    ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                   .commandQueueGroupOrdinal = own->queue_desc.ordinal};
    ze_command_list_handle_t list;
    ZE(zeCommandListCreate(own->context, own->device, &desc, &list));
    ZE(zeCommandListAppendMemoryCopy(list, to, from, bytes, NULL, 0, NULL));
    ZE(zeCommandListClose(list));
    ZE(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    return list;
}

int main(int argc, char **argv) {
    example_ze own = example_ze_open(argc, argv);
    example_gemm_fill(&gemm);

    /* The program's own objects, and its own uploads, which have not finished. */
    const size_t sizes[] = {sizeof gemm.a, sizeof gemm.b, sizeof gemm.c};
    ze_command_queue_handle_t own_queue;
    ze_command_list_handle_t copies[3];
    void *matrices[3];
    ZE(zeCommandQueueCreate(own.context, own.device, &own.queue_desc, &own_queue));
    for (int i = 0; i < 3; i++)
        matrices[i] = example_ze_allocate(&own, sizes[i]);
    copies[0] = start_copy(&own, own_queue, matrices[0], gemm.a, sizes[0]);
    copies[1] = start_copy(&own, own_queue, matrices[1], gemm.b, sizes[1]);

    /* primula borrows them. Its in-order queue keeps the GEMM between the program's copies. */
    const prim_device *device;
    prim_context *context;
    prim_queue *queue;
    CHECK(prim_device_from_native(PRIM_BACKEND_LEVEL_ZERO, own.device, &device));
    CHECK(prim_context_from_native(device, own.context, PRIM_OWNERSHIP_KEEP, &context));
    CHECK(prim_queue_from_native(context, PRIM_NATIVE_LEVEL_ZERO_QUEUE, own_queue,
                                 own.queue_desc.ordinal, 0, PRIM_OWNERSHIP_KEEP, &queue));
    for (int i = 0; i < 3; i++)
        CHECK(prim_memory_from_native(context, PRIM_NATIVE_POINTER, matrices[i], sizes[i],
                                      PRIM_OWNERSHIP_KEEP, &matrices[i]));
    example_gemm_submit(queue, matrices[0], matrices[1], matrices[2]);

    /* Asking for the handle makes sure that the driver has the GEMM before the download. */
    prim_native_queue form;
    void *handle;
    CHECK(prim_queue_native(queue, PRIM_BACKEND_LEVEL_ZERO, &form, &handle));
    EXPECT(handle == own_queue);
    copies[2] = start_copy(&own, own_queue, gemm.c, matrices[2], sizes[2]);
    ZE(zeCommandQueueSynchronize(own_queue, UINT64_MAX));
    example_gemm_check(&gemm);

    /* Level Zero counts no references: primula lets go first. */
    for (int i = 0; i < 3; i++)
        CHECK(prim_free(matrices[i]));
    prim_context_release(context);
    int status = example_passed(queue);
    for (int i = 0; i < 3; i++) {
        ZE(zeCommandListDestroy(copies[i]));
        ZE(zeMemFree(own.context, matrices[i]));
    }
    ZE(zeCommandQueueDestroy(own_queue));
    ZE(zeContextDestroy(own.context));
    return status;
}
