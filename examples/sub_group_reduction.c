/* Replaces each number by the sum of its sub-group. The kernel is a C function on the native CPU,
 * OpenCL C on OpenCL, and SPIR-V on Level Zero. */

#include "common.h"

enum { COUNT = 1024, GROUP = 64 };

static int native_sums(const prim_item *item, void *data) {
    uint32_t *own = (uint32_t *)data + prim_item_global_id(item, 0);
    return prim_group_reduce(item, PRIM_SUB_GROUP, PRIM_SCALAR_U32, own, PRIM_GROUP_PLUS);
}

/* The header emulates sub-groups on a device that has none. */
static const char source[] =
    "#include <primula/collectives.cl>\n"
    "kernel void sums(global uint *data) {\n"
    "    PRIM_SCRATCH(scratch, 64);\n"
    "    size_t i = get_global_id(0);\n"
    "    data[i] = prim_sub_group_reduce_u32(data[i], PRIM_PLUS, scratch);\n"
    "}\n";

/* A real program compiles its SPIR-V with clang and llvm-spirv. This one is short enough to spell
 * out, which spares the example those tools. */
#define OP(code, ...) \
    (sizeof((uint32_t[]){code, __VA_ARGS__}) / sizeof(uint32_t)) << 16 | code, __VA_ARGS__
enum { VOID = 1, U32, U64, U64X3, ID_POINTER, POINTER, SIGNATURE, SUBGROUP, GLOBAL_ID, SUMS, DATA,
       START, IDS, INDEX, OWN, VALUE, SUM, ID_COUNT };
static const uint32_t spirv[] = {
    0x07230203, 0x00010000, 0, ID_COUNT, 0,       /* SPIR-V 1.0 */
    OP(17, 4), OP(17, 6), OP(17, 11), OP(17, 18), /* Capability Addresses, Kernel, Int64, Groups */
    OP(14, 2, 2),                                 /* MemoryModel Physical64 OpenCL */
    OP(15, 6, SUMS, 0x736d7573, 0, GLOBAL_ID),    /* EntryPoint Kernel "sums" */
    OP(71, GLOBAL_ID, 11, 28),                    /* Decorate BuiltIn GlobalInvocationId */
    OP(19, VOID),                                 /* TypeVoid */
    OP(21, U32, 32, 0), OP(21, U64, 64, 0),       /* TypeInt */
    OP(23, U64X3, U64, 3),                        /* TypeVector */
    OP(32, ID_POINTER, 1, U64X3),                 /* TypePointer Input */
    OP(32, POINTER, 5, U32),                      /* TypePointer CrossWorkgroup */
    OP(33, SIGNATURE, VOID, POINTER),             /* TypeFunction */
    OP(43, U32, SUBGROUP, 3),                     /* Constant, the scope Subgroup */
    OP(59, ID_POINTER, GLOBAL_ID, 1),             /* Variable Input */
    OP(54, VOID, SUMS, 0, SIGNATURE),             /* Function */
    OP(55, POINTER, DATA),                        /* FunctionParameter */
    OP(248, START),                               /* Label */
    OP(61, U64X3, IDS, GLOBAL_ID),                /* Load */
    OP(81, U64, INDEX, IDS, 0),                   /* CompositeExtract */
    OP(70, POINTER, OWN, DATA, INDEX),            /* InBoundsPtrAccessChain */
    OP(61, U32, VALUE, OWN),                      /* Load */
    OP(264, U32, SUM, SUBGROUP, 0, VALUE),        /* GroupIAdd Reduce */
    OP(62, OWN, SUM),                             /* Store */
    1 << 16 | 253, 1 << 16 | 56,                  /* Return, FunctionEnd */
};

static bool has(const prim_device *device, prim_aspect aspect) {
    bool answer;
    CHECK(prim_device_has(device, aspect, &answer));
    return answer;
}

/* Submits the kernel, and gives the size of its sub-groups. */
static size_t submit_sums(prim_queue *queue, void *data) {
    const size_t global = COUNT, local = GROUP;
    prim_kernel_arg argument = {PRIM_KERNEL_ARG_POINTER, data, 0};
    const prim_device *device;
    size_t size, count;
    CHECK(prim_queue_device(queue, &device));
    if (has(device, PRIM_ASPECT_NATIVE_KERNELS)) {
        CHECK(prim_device_sub_group_sizes(device, 1, &size, &count));
        CHECK(prim_queue_parallel_for(queue, native_sums, data, 1, &global, &local, 0, 1, &argument,
                                      0, NULL, NULL));
        return size;
    }

    prim_context *context;
    prim_bundle *bundle;
    prim_kernel *kernel;
    CHECK(prim_queue_context(queue, &context));
    if (has(device, PRIM_ASPECT_ONLINE_COMPILER))
        CHECK(prim_bundle_from_source(context, source, "", &bundle));
    else
        CHECK(prim_bundle_from_spirv(context, spirv, sizeof spirv, "", &bundle));
    CHECK(prim_bundle_kernel(bundle, "sums", &kernel));
    CHECK(prim_kernel_sub_groups(kernel, 1, &local, &size, &count));
    CHECK(prim_queue_launch(queue, kernel, 1, &global, &local, 1, &argument, 0, NULL, NULL));
    prim_kernel_release(kernel);
    prim_bundle_release(bundle);
    prim_context_release(context);
    return size;
}

int main(int argc, char **argv) {
    prim_queue *queue = example_queue(argc, argv);
    uint32_t numbers[COUNT], sums[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        numbers[i] = i * i % 101;

    void *data = example_upload(queue, numbers, sizeof numbers);
    size_t size = submit_sums(queue, data);
    example_download(queue, sums, data, sizeof sums);

    EXPECT(size > 1 && GROUP % size == 0);
    for (size_t i = 0; i < COUNT; i++) {
        uint32_t sum = 0;
        for (size_t other = i - i % size; other < i - i % size + size; other++)
            sum += numbers[other];
        EXPECT(sums[i] == sum);
    }
    printf("Sub-groups have %zu work-items.\n", size);
    CHECK(prim_free(data));
    return example_passed(queue);
}
