/* What is destroyed, and when, after an adoption. It runs on the test driver, which aborts when a
 * handle goes too early and counts those that remain. */

#include <dlfcn.h>

#include "level_zero.h"

static size_t (*live_objects)(void);
static char *arguments[] = {"test", "cpu"};

static prim_context *adopt(const example_ze *own, prim_ownership ownership) {
    const prim_device *device;
    prim_context *context;
    CHECK(prim_device_from_native(PRIM_BACKEND_LEVEL_ZERO, own->device, &device));
    CHECK(prim_context_from_native(device, own->context, ownership, &context));
    return context;
}

static int nothing(void *user) { return (void)user, 0; }

/* Passes values along two cells, so that any command out of its place shows. */
static void relay(prim_queue *queue, int *cells, int rounds) {
    int back[2] = {0};
    for (int round = 1; round <= rounds; round++) {
        CHECK(prim_queue_fill(queue, cells, &round, sizeof round, sizeof round, 0, NULL, NULL));
        if (round % 500 == 1)
            CHECK(prim_queue_host_task(queue, nothing, NULL, 0, NULL, 0, NULL, NULL));
        CHECK(prim_queue_copy(queue, cells + 1, cells, sizeof *cells, 0, NULL, NULL));
    }
    example_download(queue, back, cells, sizeof back);
    EXPECT(back[0] == rounds && back[1] == rounds);
}

static void lifetimes(prim_native_queue form, prim_ownership ownership, int rounds) {
    example_ze own = example_ze_open(2, arguments);
    ze_command_queue_handle_t own_queue = NULL;
    ze_command_list_handle_t own_list = NULL;
    if (form == PRIM_NATIVE_LEVEL_ZERO_QUEUE)
        ZE(zeCommandQueueCreate(own.context, own.device, &own.queue_desc, &own_queue));
    else
        ZE(zeCommandListCreateImmediate(own.context, own.device, &own.queue_desc, &own_list));
    void *cells = example_ze_allocate(&own, 8);

    prim_context *context = adopt(&own, ownership);
    prim_queue *queue;
    CHECK(prim_queue_from_native(context, form, own_queue ? (void *)own_queue : (void *)own_list,
                                 own.queue_desc.ordinal, PRIM_QUEUE_PROFILING, ownership, &queue));
    CHECK(prim_memory_from_native(context, PRIM_NATIVE_POINTER, cells, 8, ownership, &cells));
    prim_context_release(context);
    relay(queue, cells, rounds);
    /* Lists, fences and events are used again, so their number does not grow with the rounds. */
    EXPECT(live_objects() < 6000);
    CHECK(prim_free(cells));
    prim_queue_release(queue);

    if (ownership == PRIM_OWNERSHIP_KEEP) {
        EXPECT(live_objects() == 3);
        ZE(zeMemFree(own.context, cells));
        ZE(own_queue ? zeCommandQueueDestroy(own_queue) : zeCommandListDestroy(own_list));
        ZE(zeContextDestroy(own.context));
    }
    EXPECT(live_objects() == 0);
}

static void refusals_take_nothing(void) {
    example_ze own = example_ze_open(2, arguments);
    prim_context *context = adopt(&own, PRIM_OWNERSHIP_KEEP);
    char *memory = example_ze_allocate(&own, 64), plain[8];
    ze_command_queue_handle_t copier;
    prim_queue *queue;
    void *pointer;
    own.queue_desc.ordinal = 0;
    ZE(zeCommandQueueCreate(own.context, own.device, &own.queue_desc, &copier));
    EXPECT(prim_queue_from_native(context, PRIM_NATIVE_LEVEL_ZERO_QUEUE, copier, 0, 0,
                                  PRIM_OWNERSHIP_TRANSFER, &queue) == PRIM_ERROR_INVALID_ARGUMENT);
    EXPECT(strstr(prim_last_error(), "runs kernels"));
    struct { void *start; size_t bytes; } bad[] = {{plain, 8}, {memory + 8, 8}, {memory, 65}};
    for (int i = 0; i < 3; i++)
        EXPECT(prim_memory_from_native(context, PRIM_NATIVE_POINTER, bad[i].start, bad[i].bytes,
                                       PRIM_OWNERSHIP_TRANSFER, &pointer) == PRIM_ERROR_INVALID_ARGUMENT);
    prim_context_release(context);
    ZE(zeMemFree(own.context, memory));
    ZE(zeCommandQueueDestroy(copier));
    ZE(zeContextDestroy(own.context));
}

static void commands_follow_a_callers_event(void) {
    example_ze own = example_ze_open(2, arguments);
    ze_event_pool_desc_t pool_desc = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL,
                                      ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
    ze_event_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC};
    ze_event_pool_handle_t pool;
    ze_event_handle_t start;
    ZE(zeEventPoolCreate(own.context, &pool_desc, 0, NULL, &pool));
    ZE(zeEventCreate(pool, &desc, &start));

    prim_context *context = adopt(&own, PRIM_OWNERSHIP_KEEP);
    prim_queue *queue;
    prim_event *started, *done;
    bool complete = false;
    CHECK(prim_queue_create_in(context, 0, &queue));
    CHECK(prim_event_from_native(context, start, PRIM_OWNERSHIP_TRANSFER, &started));
    CHECK(prim_queue_barrier(queue, 1, &started, &done));
    prim_event_release(started);
    for (int poll = 0; poll < 200 && !complete; poll++)
        CHECK(prim_event_is_complete(done, &complete));
    EXPECT(!complete);
    ZE(zeEventHostSignal(start));
    CHECK(prim_event_wait(done));
    prim_event_release(done);
    prim_queue_release(queue);
    prim_context_release(context);
    ZE(zeEventPoolDestroy(pool));
    ZE(zeContextDestroy(own.context));
}

/* The driver has 3 GiB. Memory that only finished commands hold is got back. */
static void exhaustion(void) {
    example_ze own = example_ze_open(2, arguments);
    prim_context *context = adopt(&own, PRIM_OWNERSHIP_TRANSFER);
    prim_queue *queue;
    void *blocks[4];
    CHECK(prim_queue_create_in(context, 0, &queue));
    for (int i = 0; i < 3; i++)
        CHECK(prim_malloc(queue, PRIM_MEMORY_DEVICE, 1 << 30, &blocks[i]));
    EXPECT(prim_malloc(queue, PRIM_MEMORY_DEVICE, 1 << 30, &blocks[3]) == PRIM_ERROR_OUT_OF_MEMORY);
    CHECK(prim_queue_copy(queue, blocks[1], blocks[0], 8, 0, NULL, NULL));
    CHECK(prim_free(blocks[0]));
    CHECK(prim_malloc(queue, PRIM_MEMORY_DEVICE, 1 << 30, &blocks[0]));
    relay(queue, blocks[0], 3);
    for (int i = 0; i < 3; i++)
        CHECK(prim_free(blocks[i]));
    prim_queue_release(queue);
    prim_context_release(context);
}

int main(void) {
    void *driver = dlopen(getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW);
    EXPECT(driver);
    *(void **)&live_objects = dlsym(driver, "test_driver_live_objects");

    /* Many short lives, as primula's threads must have let go by the time that each ends. */
    for (int life = 0; life <= 200; life++) {
        int rounds = life ? life % 3 + 1 : 5000;
        lifetimes(PRIM_NATIVE_LEVEL_ZERO_QUEUE, PRIM_OWNERSHIP_KEEP, rounds);
        lifetimes(PRIM_NATIVE_LEVEL_ZERO_QUEUE, PRIM_OWNERSHIP_TRANSFER, rounds);
        lifetimes(PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST, PRIM_OWNERSHIP_KEEP, rounds);
        lifetimes(PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST, PRIM_OWNERSHIP_TRANSFER, rounds);
    }
    refusals_take_nothing();
    commands_follow_a_callers_event();
    exhaustion();
    EXPECT(live_objects() == 0);
    puts("Level Zero ownership holds");
}
