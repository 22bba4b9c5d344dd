/* A GEMM on a program's own Level Zero context, immediate command list and memory, which it hands
 * over for primula to destroy. Link with -lze_loader. */

#include "level_zero.h"

static example_gemm gemm;

int main(int argc, char **argv) {
    example_ze own = example_ze_open(argc, argv);
    example_gemm_fill(&gemm);

    /* The program's own objects, and its own uploads, which have not finished. */
    const size_t sizes[] = {sizeof gemm.a, sizeof gemm.b, sizeof gemm.c};
    ze_command_list_handle_t list;
    void *matrices[3];
    ZE(zeCommandListCreateImmediate(own.context, own.device, &own.queue_desc, &list));
    for (int i = 0; i < 3; i++)
        matrices[i] = example_ze_allocate(&own, sizes[i]);
    ZE(zeCommandListAppendMemoryCopy(list, matrices[0], gemm.a, sizes[0], NULL, 0, NULL));
    ZE(zeCommandListAppendMemoryCopy(list, matrices[1], gemm.b, sizes[1], NULL, 0, NULL));

    /* primula takes them. Its in-order queue runs the GEMM after the program's copies. */
    const prim_device *device;
    prim_context *context;
    prim_queue *queue;
    CHECK(prim_device_from_native(PRIM_BACKEND_LEVEL_ZERO, own.device, &device));
    CHECK(prim_context_from_native(device, own.context, PRIM_OWNERSHIP_TRANSFER, &context));
    CHECK(prim_queue_from_native(context, PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST, list, 0, 0,
                                 PRIM_OWNERSHIP_TRANSFER, &queue));
    for (int i = 0; i < 3; i++)
        CHECK(prim_memory_from_native(context, PRIM_NATIVE_POINTER, matrices[i], sizes[i],
                                      PRIM_OWNERSHIP_TRANSFER, &matrices[i]));
    example_gemm_submit(queue, matrices[0], matrices[1], matrices[2]);
    example_download(queue, gemm.c, matrices[2], sizes[2]);
    example_gemm_check(&gemm);

    /* Each native handle is destroyed with its last use, in the right order. */
    for (int i = 0; i < 3; i++)
        CHECK(prim_free(matrices[i]));
    prim_context_release(context);
    return example_passed(queue);
}
