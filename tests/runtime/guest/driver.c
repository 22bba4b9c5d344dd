/* driver LIBRARY COUNT: a driver's objects give errors in a child, and its commands end before exit. */
#include "host.h"

static const char *path;
static const prim_device *device;
static prim_queue *queue;
static prim_primitive *product;
static prim_event *event;
static float *input, *output;

static void submit(void) {
    float one = 1;
    prim_operand operands[] = {{PRIM_ARG_SRC, input}, {PRIM_ARG_WEIGHTS, input}, {PRIM_ARG_DST, output}};
    MUST(prim_queue_fill, queue, input, &one, sizeof one, sizeof ones, 0, NULL, NULL);
    MUST(prim_primitive_execute, queue, product, 3, operands, 0, NULL, &event);
}

static int on_a_driver(const prim_device *candidate, void *unused) {
    bool is_native;
    MUST(prim_device_has, candidate, PRIM_ASPECT_NATIVE_KERNELS, &is_native);
    return (void)unused, is_native ? -1 : 1;
}

static void prepare(void) {
    load(path);
    MUST(prim_device_select_by, on_a_driver, NULL, &device);
    MUST(prim_queue_create, device, 0, &queue);
    MUST(prim_malloc, queue, PRIM_MEMORY_DEVICE, sizeof ones, (void **)&input);
    MUST(prim_malloc, queue, PRIM_MEMORY_DEVICE, sizeof ones, (void **)&output);
    product = new_product(queue);
}

static void leave(int round) {
    prepare();
    for (int i = 0; i <= round % 5; i++) submit();
    if (round % 2) TRY(prim_queue_release, queue);
}

#define REFUSED(...) REQUIRE(TRY(__VA_ARGS__) == PRIM_ERROR_DRIVER && strstr(TRY(prim_last_error, ), "forked"))

static void use_the_parents(int round) {
    static float own[CELLS];
    prim_operand operands[] = {{PRIM_ARG_SRC, input}, {PRIM_ARG_WEIGHTS, input}, {PRIM_ARG_DST, output}};
    prim_queue *other, *cpu = new_queue(PRIM_QUEUE_BLOCKING);
    const prim_device *preferred;
    void *memory;
    bool done, is_native;
    MUST(prim_event_is_complete, event, &done);
    REQUIRE(done);
    REFUSED(prim_event_wait, event);
    REFUSED(prim_queue_wait, queue);
    REFUSED(prim_queue_copy, queue, own, output, sizeof own, 0, NULL, NULL);
    REFUSED(prim_queue_copy, cpu, own, output, sizeof own, 0, NULL, NULL);
    REFUSED(prim_primitive_execute, queue, product, 3, operands, 0, NULL, NULL);
    REFUSED(prim_malloc, queue, PRIM_MEMORY_DEVICE, 4, &memory);
    REFUSED(prim_queue_create, device, 0, &other);
    if (round % 2) {
        MUST(prim_free, output);
        TRY(prim_event_release, event);
        TRY(prim_primitive_release, product);
        TRY(prim_queue_release, queue);
    }
    MUST(prim_device_select, PRIM_SELECT_DEFAULT, &preferred);
    MUST(prim_device_has, preferred, PRIM_ASPECT_NATIVE_KERNELS, &is_native);
    REQUIRE(is_native);
    multiply(cpu, new_product(cpu), own, NULL);
    REQUIRE(is_product(own));
}

int main(int argc, char **argv) {
    static float back[CELLS];
    REQUIRE(argc == 3);
    int count = atoi(argv[2]);
    path = argv[1];
    for (int round = 0; round < count; round++) REQUIRE(child_succeeds(leave, round));
    prepare();
    for (int round = 0; round < count; round++) {
        submit();
        REQUIRE(child_succeeds(use_the_parents, round));
        MUST(prim_queue_copy, queue, back, output, sizeof back, 0, NULL, NULL);
        finish(queue);
        REQUIRE(is_product(back));
    }
    printf("%d exits and forks passed\n", count);
}
