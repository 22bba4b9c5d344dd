/* intel_driver FORM: what only a caller's own handles can bring about on an imitation of Intel's driver.
 * FORM is that of primula's own queues there: queue or immediate. */

#include "level_zero.h"

static example_ze own;
static prim_context *context;

static void own_queues_have_the_form(const char *wanted) {
    prim_queue *queue;
    prim_native_queue form;
    void *handle;
    CHECK(prim_queue_create_in(context, 0, &queue));
    CHECK(prim_queue_native(queue, PRIM_BACKEND_LEVEL_ZERO, &form, &handle));
    EXPECT(strcmp(wanted, form == PRIM_NATIVE_LEVEL_ZERO_QUEUE ? "queue" : "immediate") == 0);
    prim_queue_release(queue);
}

/* The caller signals its event only after the submissions have returned. */
static void submissions_do_not_wait(bool on_a_callers_list) {
    ze_event_pool_desc_t pool_desc = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
    ze_event_pool_handle_t pool;
    ze_event_handle_t start;
    ze_command_list_handle_t list;
    prim_queue *queue;
    prim_event *started;
    void *cell;
    int value = 0x01020304, back = 0;
    ZE(zeEventPoolCreate(own.context, &pool_desc, 0, NULL, &pool));
    ZE(zeEventCreate(pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC}, &start));
    if (on_a_callers_list) {
        ZE(zeCommandListCreateImmediate(own.context, own.device, &own.queue_desc, &list));
        CHECK(prim_queue_from_native(context, PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST, list, 0, 0,
                                     PRIM_OWNERSHIP_TRANSFER, &queue));
    } else {
        CHECK(prim_queue_create_in(context, 0, &queue));
    }
    CHECK(prim_malloc(queue, PRIM_MEMORY_DEVICE, sizeof value, &cell));
    CHECK(prim_event_from_native(context, start, PRIM_OWNERSHIP_TRANSFER, &started));
    CHECK(prim_queue_fill(queue, cell, &value, sizeof value, sizeof value, 1, &started, NULL));
    CHECK(prim_queue_copy(queue, &back, cell, sizeof back, 0, NULL, NULL));
    ZE(zeEventHostSignal(start));
    CHECK(prim_queue_wait(queue));
    EXPECT(back == value);
    prim_queue_release(queue);
}

static void kernels_reach_past_4_gib(void) {
    const size_t bytes = 5ull << 30;
    ze_relaxed_allocation_limits_exp_desc_t relaxed = {ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, NULL,
                                                       ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
    ze_device_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, &relaxed, 0, 0};
    void *memory;
    prim_queue *queue;
    prim_op *op;
    prim_primitive *absolute;
    float minus_two = -2, back[4];
    ZE(zeMemAllocDevice(own.context, &desc, bytes, 64, own.device, &memory));
    CHECK(prim_memory_from_native(context, PRIM_NATIVE_POINTER, memory, bytes, PRIM_OWNERSHIP_TRANSFER, &memory));
    char *end = (char *)memory + bytes - sizeof back;
    prim_operand operands[] = {{PRIM_ARG_SRC, end}, {PRIM_ARG_DST, end}};
    CHECK(prim_queue_create_in(context, 0, &queue));
    CHECK(prim_op_parse("eltwise kind=abs src=f32:4", &op));
    CHECK(prim_primitive_create(queue, op, 0, NULL, &absolute));
    CHECK(prim_queue_fill(queue, end, &minus_two, sizeof minus_two, sizeof back, 0, NULL, NULL));
    CHECK(prim_primitive_execute(queue, absolute, 2, operands, 0, NULL, NULL));
    example_download(queue, back, end, sizeof back);
    EXPECT(back[0] == 2 && back[3] == 2);
}

/* The driver has 3 GiB, and admits it only when asked to make memory resident. */
static void allocations_fail_at_once(void) {
    prim_queue *queue;
    void *blocks[4];
    CHECK(prim_queue_create_in(context, 0, &queue));
    for (int i = 0; i < 4; i++)
        EXPECT(prim_malloc(queue, PRIM_MEMORY_DEVICE, 900 << 20, &blocks[i]) == (i < 3 ? PRIM_SUCCESS : PRIM_ERROR_OUT_OF_MEMORY));
}

int main(int argc, char **argv) {
    const prim_device *device;
    EXPECT(argc == 2);
    own = example_ze_open(2, (char *[]){argv[0], "cpu"});
    CHECK(prim_device_from_native(PRIM_BACKEND_LEVEL_ZERO, own.device, &device));
    CHECK(prim_context_from_native(device, own.context, PRIM_OWNERSHIP_TRANSFER, &context));
    submissions_do_not_wait(false);
    submissions_do_not_wait(true);
    own_queues_have_the_form(argv[1]);
    kernels_reach_past_4_gib();
    allocations_fail_at_once();
    puts("Intel's ways are met");
}
