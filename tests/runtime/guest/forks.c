/* forks LIBRARY COUNT: children compute, whatever the parent's threads were doing at the fork. */
#include "host.h"

static prim_queue *shared;
static prim_primitive *shared_product;
static float *shared_result;
static atomic_bool paused = true;

static int idle_task(void *user) { return (void)user, usleep(200), 0; }
static int idle_kernel(const prim_item *item, void *user) { return (void)item, (void)user, 0; }

/* Keeps commands of every kind in flight on the queue that children use too. */
static void *feed(void *unused) {
    static float own[CELLS];
    size_t items = 64;
    for (;;) {
        while (paused) usleep(1000);
        multiply(shared, shared_product, shared ? shared_result : own, NULL);
        if (!shared) continue;
        MUST(prim_queue_host_task, shared, idle_task, NULL, 0, NULL, 0, NULL, NULL);
        MUST(prim_queue_parallel_for, shared, idle_kernel, NULL, 1, &items, NULL, 0, 0, NULL, 0, NULL, NULL);
        MUST(prim_queue_copy, shared, own, shared_result, sizeof own, 0, NULL, NULL);
        if (rand() % 2) usleep(500);
        finish(shared);
    }
    return unused;
}

/* Makes and destroys objects, and so takes every lock. */
static void *churn(void *unused) {
    static float own[CELLS];
    for (;;) {
        while (paused) usleep(1000);
        prim_queue *queue = new_queue(rand() % 2 ? PRIM_QUEUE_BLOCKING : PRIM_QUEUE_OUT_OF_ORDER);
        prim_primitive *product = new_product(queue);
        void *result = own;
        if (queue) MUST(prim_malloc, queue, PRIM_MEMORY_DEVICE, sizeof own, &result);
        multiply(queue, product, result, NULL);
        if (!queue) continue;
        MUST(prim_free, result);
        TRY(prim_primitive_release, product);
        finish(queue);
        TRY(prim_queue_release, queue);
    }
    return unused;
}

static void compute(int round) {
    static float own[CELLS];
    bool inherits = round & 1, polls = round & 2;
    prim_queue *queue = inherits ? shared : new_queue(0);
    prim_primitive *product = round & 4 ? shared_product : new_product(queue);
    float zero = 0, *result = own;
    prim_event *event = NULL;
    memset(own, 0, sizeof own);
    if (queue && round & 8) {
        /* The parent's commands on this memory come first only in the parent's queue. */
        result = shared_result;
        if (inherits) MUST(prim_queue_fill, queue, result, &zero, sizeof zero, sizeof own, 0, NULL, NULL);
    }
    multiply(queue, product, result, &event);
    for (bool done = !event || !polls; !done; usleep(50)) MUST(prim_event_is_complete, event, &done);
    finish(queue);
    REQUIRE(is_product(result));
    if (round % 37 == 1) REQUIRE(child_succeeds(compute, round + 1));
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    int count = atoi(argv[2]);
    load(argv[1]);
    shared = new_queue(0);
    shared_product = new_product(shared);
    if (shared) MUST(prim_malloc, shared, PRIM_MEMORY_SHARED, sizeof ones, (void **)&shared_result);
    start_thread(feed, NULL);
    start_thread(churn, NULL);
    for (int round = 0; round < count; round++) {
        static float own[CELLS];
        /* In a fifth of the rounds the parent's threads are idle, or just going to sleep. */
        paused = round % 100 < 20;
        multiply(shared, shared_product, own, NULL);
        if (round % 3) finish(shared);
        REQUIRE(child_succeeds(compute, round));
    }
    printf("%d forks passed\n", count);
}
