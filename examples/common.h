/* What the examples share: checking, choosing the device, moving data, and a small GEMM. */

#ifndef PRIMULA_EXAMPLES_COMMON_H
#define PRIMULA_EXAMPLES_COMMON_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <primula.h>

#define FAIL(what, why) \
    (fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, (what), (why)), exit(1))

/* Ends the program unless a call of primula's succeeds. */
#define CHECK(call) ((call) == PRIM_SUCCESS ? (void)0 : FAIL(#call, prim_last_error()))

/* Ends the program unless the condition holds. */
#define EXPECT(condition) ((condition) ? (void)0 : FAIL(#condition, "this does not hold"))

/* Reads the one argument, `cpu` or `gpu`. */
static inline bool example_wants_gpu(int argc, char **argv) {
    if (argc != 2 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "gpu") != 0)) {
        fprintf(stderr, "usage: %s cpu|gpu\n", argv[0]);
        exit(2);
    }
    return strcmp(argv[1], "gpu") == 0;
}

/* An in-order queue on the device that the argument asks for. */
static inline prim_queue *example_queue(int argc, char **argv) {
    prim_selector selector = example_wants_gpu(argc, argv) ? PRIM_SELECT_GPU : PRIM_SELECT_CPU;
    const prim_device *device;
    prim_queue *queue;
    CHECK(prim_device_select(selector, &device));
    CHECK(prim_queue_create(device, 0, &queue));
    return queue;
}

/* Device memory that holds a copy of `data`, or anything if that is null. */
static inline void *example_upload(prim_queue *queue, const void *data, size_t bytes) {
    void *memory;
    CHECK(prim_malloc(queue, PRIM_MEMORY_DEVICE, bytes, &memory));
    if (data) {
        CHECK(prim_queue_copy(queue, memory, data, bytes, 0, NULL, NULL));
        CHECK(prim_queue_wait(queue));
    }
    return memory;
}

/* Copies device memory back, after the queue's earlier commands. */
static inline void example_download(prim_queue *queue, void *data, const void *memory,
                                    size_t bytes) {
    CHECK(prim_queue_copy(queue, data, memory, bytes, 0, NULL, NULL));
    CHECK(prim_queue_wait(queue));
}

/* The GEMM of the interop examples: c = a * b. */
enum { GEMM_M = 33, GEMM_K = 40, GEMM_N = 50 };
typedef struct {
    float a[GEMM_M][GEMM_K], b[GEMM_K][GEMM_N], c[GEMM_M][GEMM_N];
} example_gemm;

/* Small integers keep every sum exact. */
static inline void example_gemm_fill(example_gemm *gemm) {
    for (int k = 0; k < GEMM_K; k++) {
        for (int m = 0; m < GEMM_M; m++)
            gemm->a[m][k] = (float)((m * 3 + k * 5) % 7 - 3);
        for (int n = 0; n < GEMM_N; n++)
            gemm->b[k][n] = (float)((k * k + n * 2) % 9 - 4);
    }
}

/* Submits the product of matrices in the queue's memory, and does not wait. */
static inline void example_gemm_submit(prim_queue *queue, void *a, void *b, void *c) {
    const size_t shapes[3][2] = {{GEMM_M, GEMM_K}, {GEMM_K, GEMM_N}, {GEMM_M, GEMM_N}};
    prim_tensor *tensors[3];
    prim_op *op;
    prim_primitive *product;
    for (int i = 0; i < 3; i++)
        CHECK(prim_tensor_create(PRIM_F32, 2, shapes[i], NULL, &tensors[i]));
    CHECK(prim_op_matmul(tensors[0], tensors[1], NULL, tensors[2], NULL, &op));
    CHECK(prim_primitive_create(queue, op, 0, NULL, &product));
    prim_operand operands[] = {{PRIM_ARG_SRC, a}, {PRIM_ARG_WEIGHTS, b}, {PRIM_ARG_DST, c}};
    CHECK(prim_primitive_execute(queue, product, 3, operands, 0, NULL, NULL));
    prim_primitive_release(product);
    prim_op_release(op);
    for (int i = 0; i < 3; i++)
        prim_tensor_release(tensors[i]);
}

static inline void example_gemm_check(const example_gemm *gemm) {
    for (int m = 0; m < GEMM_M; m++) {
        for (int n = 0; n < GEMM_N; n++) {
            float sum = 0;
            for (int k = 0; k < GEMM_K; k++)
                sum += gemm->a[m][k] * gemm->b[k][n];
            EXPECT(gemm->c[m][n] == sum);
        }
    }
}

/* Releases the queue, and names its device by what that really is. */
static inline int example_passed(prim_queue *queue) {
    const prim_device *device;
    const char *name, *backend;
    prim_device_type type;
    CHECK(prim_queue_wait(queue));
    CHECK(prim_queue_device(queue, &device));
    prim_queue_release(queue);
    CHECK(prim_device_get_type(device, &type));
    CHECK(prim_device_get_text(device, PRIM_DEVICE_NAME, &name));
    CHECK(prim_device_get_text(device, PRIM_DEVICE_BACKEND_NAME, &backend));
    const char *kind = type == PRIM_DEVICE_GPU   ? "GPU"
                       : type == PRIM_DEVICE_CPU ? "CPU"
                                                 : "ACCELERATOR";
    printf("Example passed on %s: %s (%s)\n", kind, name, backend);
    return 0;
}

#endif
