/* A C client of release 1. It must compile and pass, unchanged, against every later release. It
 * runs on each device, and on a flavor that has none. */

#include <primula.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (printf("line %d: %s (%s)\n", __LINE__, #condition, prim_last_error()), exit(1)))
#define OK(call) EXPECT((call) == PRIM_SUCCESS)

_Static_assert(PRIM_ERROR_INVALID_ARGUMENT == 1 && PRIM_ERROR_INTERNAL == 10, "statuses");
_Static_assert(PRIM_BACKEND_LEVEL_ZERO == 3 && PRIM_MEMORY_SHARED == 3 && PRIM_F32 == 1, "enums");
_Static_assert(sizeof(prim_kernel_arg) == 3 * sizeof(void *), "a kernel's argument");
_Static_assert(sizeof(prim_operand) == 2 * sizeof(void *), "an operand");

enum { COUNT = 64 };

static bool has(const prim_device *device, prim_aspect aspect) {
    bool answer;
    OK(prim_device_has(device, aspect, &answer));
    return answer;
}

static int only(const prim_device *device, void *wanted) { return device == wanted ? 1 : -1; }

static void devices(const prim_device *device) {
    const prim_device *found, *siblings[16];
    const prim_platform *platform;
    const char *text;
    prim_backend backend, same;
    prim_device_type type;
    uint64_t number;
    size_t count;
    OK(prim_device_select_by(only, (void *)device, &found));
    EXPECT(found == device);
    OK(prim_device_backend(device, &backend));
    OK(prim_backend_check(backend));
    OK(prim_device_platform(device, &platform));
    OK(prim_platform_backend(platform, &same));
    OK(prim_platform_name(platform, &text));
    OK(prim_platform_devices(platform, 16, siblings, &count));
    EXPECT(same == backend && *text && count >= 1);
    OK(prim_device_get_type(device, &type));
    OK(prim_device_get_number(device, PRIM_DEVICE_MAX_WORK_GROUP_SIZE, &number));
    EXPECT(type >= PRIM_DEVICE_CPU && number >= COUNT);
    EXPECT(prim_device_get_number(device, (prim_device_number)-1, &number) == PRIM_ERROR_INVALID_ARGUMENT);
    OK(prim_device_get_text(device, PRIM_DEVICE_SELECTOR, &text));
    printf("release 1 on %s\n", text);

    void *handle;
    prim_backend other = backend == PRIM_BACKEND_OPENCL ? PRIM_BACKEND_LEVEL_ZERO : PRIM_BACKEND_OPENCL;
    EXPECT(prim_device_native(device, other, &handle) == PRIM_ERROR_BACKEND_MISMATCH);
}

static void memory_and_policies(const prim_device *device, prim_queue *queue) {
    int seven = 7, back[COUNT];
    char *data;
    const prim_device *owner;
    prim_context *first, *second;
    prim_queue *chosen, *cached;
    prim_memory_kind kind;
    prim_event *event;
    size_t left;
    uint64_t times[3];
    bool equal;
    OK(prim_malloc(queue, PRIM_MEMORY_DEVICE, sizeof back, (void **)&data));
    OK(prim_pointer_kind(data + 6, &kind, &left));
    OK(prim_pointer_device(data + 6, &owner));
    EXPECT(kind == PRIM_MEMORY_DEVICE && left == sizeof back - 6 && owner == device);
    OK(prim_pointer_context(data + 6, &first));
    OK(prim_device_context(device, &second));
    OK(prim_context_equal(first, second, &equal));
    EXPECT(equal);
    OK(prim_policy_resolve(prim_policy_par(), 1, (const void *[]){data}, &chosen));
    OK(prim_context_queue(first, &cached));
    OK(prim_queue_equal(chosen, cached, &equal));
    EXPECT(equal);

    OK(prim_queue_fill(queue, data, &seven, sizeof seven, sizeof back, 0, NULL, &event));
    EXPECT(prim_queue_copy(chosen, back, data + 1, sizeof back, 0, NULL, NULL) == PRIM_ERROR_INVALID_ARGUMENT);
    EXPECT(prim_queue_copy(chosen, back, data, SIZE_MAX, 0, NULL, NULL) == PRIM_ERROR_INVALID_ARGUMENT);
    OK(prim_queue_copy(chosen, back, data, sizeof back, 1, &event, NULL));
    EXPECT(prim_free(data + 4) == PRIM_ERROR_INVALID_ARGUMENT);
    OK(prim_free(data));
    OK(prim_queue_wait(chosen));
    OK(prim_event_profile(event, &times[0], &times[1], &times[2]));
    EXPECT(back[COUNT - 1] == 7 && times[0] <= times[1] && times[1] <= times[2]);
    EXPECT(prim_malloc(queue, PRIM_MEMORY_DEVICE, SIZE_MAX, (void **)&data) == PRIM_ERROR_OUT_OF_MEMORY);

    prim_event_release(event);
    prim_queue_release(chosen);
    prim_queue_release(cached);
    prim_context_release(first);
    prim_context_release(second);
}

static int increment(void *value) { return ++*(int *)value, 0; }
static int fail(void *user) { return user ? 0 : 42; }

static void buffers_and_tasks(prim_queue *queue) {
    int values[2] = {1, 2}, five = 5;
    void *near, *far;
    prim_buffer *buffer;
    OK(prim_buffer_create(values, sizeof values, &buffer));
    OK(prim_buffer_on(buffer, queue, &far));
    OK(prim_buffer_on_host(buffer, &near));
    OK(prim_queue_fill(queue, far, &five, sizeof five, sizeof five, 0, NULL, NULL));
    prim_kernel_arg use = {PRIM_KERNEL_ARG_POINTER, near, 0};
    OK(prim_queue_host_task(queue, increment, near, 1, &use, 0, NULL, NULL));
    OK(prim_buffer_read(buffer, values, sizeof values));
    EXPECT(values[0] == 6 && values[1] == 2);
    prim_buffer_release(buffer);

    OK(prim_queue_host_task(queue, fail, NULL, 0, NULL, 0, NULL, NULL));
    EXPECT(prim_queue_wait(queue) == PRIM_ERROR_EXECUTION && strstr(prim_last_error(), "42"));
    OK(prim_queue_wait(queue));
}

/* Stores the sum of the local ids up to each work-item's. */
static int native_scan(const prim_item *item, void *out) {
    int32_t *tile = prim_item_local_memory(item), own = (int32_t)prim_item_local_id(item, 0);
    int32_t before = own, last = own, most = own;
    bool any, all;
    tile[own] = own;
    OK(prim_group_barrier(item, PRIM_WORK_GROUP));
    OK(prim_group_exclusive_scan(item, PRIM_WORK_GROUP, PRIM_SCALAR_I32, &before, PRIM_GROUP_PLUS));
    OK(prim_group_broadcast(item, PRIM_WORK_GROUP, PRIM_SCALAR_I32, &last, COUNT - 1));
    OK(prim_group_reduce(item, PRIM_WORK_GROUP, PRIM_SCALAR_I32, &most, PRIM_GROUP_MAXIMUM));
    OK(prim_group_vote(item, PRIM_WORK_GROUP, own == 3, &any, &all));
    EXPECT(last == most && tile[last] == last && any && !all);
    ((int32_t *)out)[prim_item_global_id(item, 0)] = before + own;
    return 0;
}

static int native_failure(const prim_item *item, void *user) {
    return prim_item_local_id(item, 0) == 9 ? fail(user) : (int)prim_group_barrier(item, PRIM_WORK_GROUP);
}

static void launch_source(prim_queue *queue, const prim_kernel_arg *arguments) {
    const char *name, *source =
        "#include <primula/collectives.cl>\n"
        "kernel void scan(global int *out, local ulong *scratch) {\n"
        "    int own = get_local_id(0);\n"
        "    out[own] = prim_work_group_inclusive_scan_i32(own, PRIM_PLUS, scratch);\n"
        "}\n";
    size_t size = COUNT, count;
    prim_context *context;
    prim_bundle *built, *loaded;
    prim_kernel *kernel;
    OK(prim_queue_context(queue, &context));
    OK(prim_bundle_from_source(context, source, "", &built));
    OK(prim_bundle_binary(built, 0, NULL, &count));
    void *binary = malloc(count);
    OK(prim_bundle_binary(built, count, binary, &count));
    OK(prim_bundle_from_binary(context, binary, count, "", &loaded));
    OK(prim_bundle_kernel_names(loaded, 1, &name, &count));
    OK(prim_bundle_kernel(loaded, name, &kernel));
    OK(prim_kernel_get_number(kernel, PRIM_KERNEL_MAX_SUB_GROUP_SIZE, &count));
    EXPECT(count > 1);
    EXPECT(prim_queue_launch(queue, kernel, 1, &size, &size, 1, arguments, 0, NULL, NULL) ==
           PRIM_ERROR_INVALID_ARGUMENT);
    OK(prim_queue_launch(queue, kernel, 1, &size, &size, 2, arguments, 0, NULL, NULL));
    free(binary);
    prim_kernel_release(kernel);
    prim_bundle_release(built);
    prim_bundle_release(loaded);
    prim_context_release(context);
}

static void kernels(const prim_device *device, prim_queue *queue) {
    size_t size = COUNT;
    int32_t sums[COUNT];
    void *out;
    OK(prim_malloc(queue, PRIM_MEMORY_DEVICE, sizeof sums, &out));
    prim_kernel_arg arguments[] = {{PRIM_KERNEL_ARG_POINTER, out, 0}, {PRIM_KERNEL_ARG_LOCAL, NULL, 8 * COUNT}};
    if (has(device, PRIM_ASPECT_NATIVE_KERNELS)) {
        OK(prim_queue_parallel_for(queue, native_failure, NULL, 1, &size, &size, 0, 0, NULL, 0, NULL, NULL));
        EXPECT(prim_queue_wait(queue) == PRIM_ERROR_EXECUTION);
        OK(prim_queue_parallel_for(queue, native_scan, out, 1, &size, &size, sizeof sums, 1, arguments,
                                   0, NULL, NULL));
    } else {
        launch_source(queue, arguments);
    }
    OK(prim_queue_copy(queue, sums, out, sizeof sums, 0, NULL, NULL));
    OK(prim_queue_wait(queue));
    EXPECT(sums[3] == 6 && sums[COUNT - 1] == COUNT * (COUNT - 1) / 2);
    OK(prim_free(out));
}

static void primitives(prim_queue *queue) {
    float src[] = {3, 4}, weights[] = {1, -1, 2, -2}, dst[2];
    void *in, *out;
    prim_op *op;
    prim_primitive *layer;
    OK(prim_op_parse("matmul src=f32:1x2 weights=f32:2x2 dst=f32:1x2 post=relu", &op));
    OK(prim_primitive_create(queue, op, 1, &(prim_operand){PRIM_ARG_WEIGHTS, weights}, &layer));
    OK(prim_malloc(queue, PRIM_MEMORY_DEVICE, sizeof src, &in));
    OK(prim_malloc(queue, PRIM_MEMORY_DEVICE, sizeof dst, &out));
    OK(prim_queue_copy(queue, in, src, sizeof src, 0, NULL, NULL));
    prim_operand operands[] = {{PRIM_ARG_SRC, in}, {PRIM_ARG_DST, out}};
    OK(prim_primitive_execute(queue, layer, 2, operands, 0, NULL, NULL));
    OK(prim_queue_copy(queue, dst, out, sizeof dst, 0, NULL, NULL));
    OK(prim_queue_wait(queue));
    EXPECT(dst[0] == 11 && dst[1] == 0);
    OK(prim_free(in));
    OK(prim_free(out));
    prim_primitive_release(layer);
    prim_op_release(op);
}

int main(void) {
    const prim_device *all[16];
    size_t count;
    EXPECT(*prim_version());
    OK(prim_device_list(16, all, &count));
    for (size_t i = 0; i < count && i < 16; i++) {
        prim_queue *queue;
        devices(all[i]);
        OK(prim_queue_create(all[i], PRIM_QUEUE_PROFILING, &queue));
        memory_and_policies(all[i], queue);
        buffers_and_tasks(queue);
        if (has(all[i], PRIM_ASPECT_NATIVE_KERNELS) || has(all[i], PRIM_ASPECT_ONLINE_COMPILER))
            kernels(all[i], queue);
        primitives(queue);
        prim_queue_release(queue);
    }
    printf("release 1 passed on %zu devices\n", count);
    return 0;
}
