/* exits LIBRARY COUNT: programs end, or unload the library, with work in flight. */
#include "host.h"

static const char *path;

static void submit_many(void) {
    prim_queue *queue = new_queue(0);
    prim_primitive *product = new_product(queue);
    float *result = malloc(sizeof ones);
    for (int i = 0; i < (queue ? 200 : 2); i++) multiply(queue, product, result, NULL);
}

static void *compute_for_good(void *result) {
    prim_queue *queue = new_queue(PRIM_QUEUE_BLOCKING);
    prim_primitive *product = new_product(queue);
    for (;;) multiply(queue, product, result, NULL);
    return NULL;
}

static void *exit_soon(void *unused) {
    usleep(getpid() % 3000);
    exit(0);
    return unused;
}

/* A handler that runs after primula's own. */
static void compute_at_exit(void) {
    static float result[CELLS];
    prim_queue *queue = new_queue(0);
    multiply(queue, new_product(queue), result, NULL);
    finish(queue);
    REQUIRE(is_product(result));
}

/* The parent never loads the library, so each child is a new host to it. */
static void leave(int round) {
    enum { RETURNS, OTHERS_COMPUTE, ANOTHER_THREAD_EXITS, UNLOADS, COMPUTES_AT_EXIT, WAYS } way = round % WAYS;
    if (way == COMPUTES_AT_EXIT) atexit(compute_at_exit);
    load(path);
    if (way == OTHERS_COMPUTE || (is_blas && way != UNLOADS)) start_thread(compute_for_good, malloc(sizeof ones));
    submit_many();
    if (way == ANOTHER_THREAD_EXITS) {
        start_thread(exit_soon, NULL);
        compute_for_good(malloc(sizeof ones));
    }
    if (way == UNLOADS) REQUIRE(dlclose(library) == 0);
    usleep(getpid() % 3000);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    int count = atoi(argv[2]);
    path = argv[1];
    for (int round = 0; round < count; round++) REQUIRE(child_succeeds(leave, round));
    printf("%d exits passed\n", count);
}
