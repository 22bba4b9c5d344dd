/* A dense layer: dst = relu(src * weights + bias), with the weights packed once. */

#include "common.h"

enum { M = 37, K = 96, N = 70 };

static float src[M][K], weights[K][N], bias[N], dst[M][N];

static prim_tensor *matrix(size_t rows, size_t columns) {
    prim_tensor *tensor;
    CHECK(prim_tensor_create(PRIM_F32, 2, (size_t[]){rows, columns}, NULL, &tensor));
    return tensor;
}

static prim_op *describe_layer(void) {
    prim_tensor *tensors[] = {matrix(M, K), matrix(K, N), matrix(1, N), matrix(M, N)};
    prim_attributes *attributes;
    prim_op *op;
    CHECK(prim_attributes_create(&attributes));
    CHECK(prim_attributes_append_eltwise(attributes, PRIM_ELTWISE_RELU, 0, 0));
    CHECK(prim_op_matmul(tensors[0], tensors[1], tensors[2], tensors[3], attributes, &op));
    prim_attributes_release(attributes);
    for (int i = 0; i < 4; i++)
        prim_tensor_release(tensors[i]);
    return op;
}

int main(int argc, char **argv) {
    prim_queue *queue = example_queue(argc, argv);

    /* Small integers keep every sum exact. */
    for (int k = 0; k < K; k++) {
        for (int m = 0; m < M; m++)
            src[m][k] = (float)((m * 5 + k * 3) % 11 - 5);
        for (int n = 0; n < N; n++)
            weights[k][n] = (float)((k * 7 + n * n) % 13 - 6);
    }
    for (int n = 0; n < N; n++)
        bias[n] = (float)(n - N / 2);

    prim_op *op = describe_layer();
    prim_primitive *layer;
    prim_operand constants[] = {{PRIM_ARG_WEIGHTS, weights}, {PRIM_ARG_BIAS, bias}};
    CHECK(prim_primitive_create(queue, op, 2, constants, &layer));

    void *input = example_upload(queue, src, sizeof src);
    void *output = example_upload(queue, NULL, sizeof dst);
    prim_operand operands[] = {{PRIM_ARG_SRC, input}, {PRIM_ARG_DST, output}};
    CHECK(prim_primitive_execute(queue, layer, 2, operands, 0, NULL, NULL));
    example_download(queue, dst, output, sizeof dst);

    for (int m = 0; m < M; m++) {
        for (int n = 0; n < N; n++) {
            float sum = bias[n];
            for (int k = 0; k < K; k++)
                sum += src[m][k] * weights[k][n];
            EXPECT(dst[m][n] == (sum > 0 ? sum : 0));
        }
    }

    prim_free(input);
    prim_free(output);
    prim_primitive_release(layer);
    prim_op_release(op);
    return example_passed(queue);
}
