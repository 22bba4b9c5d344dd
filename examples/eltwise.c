/* ReLU, in place. */

#include "common.h"

enum { COUNT = 10007 };

static float data[COUNT];

static float input(int i) { return (float)(i % 201 - 100) / 8; }

int main(int argc, char **argv) {
    prim_queue *queue = example_queue(argc, argv);
    for (int i = 0; i < COUNT; i++)
        data[i] = input(i);

    prim_tensor *vector;
    prim_op *op;
    prim_primitive *relu;
    CHECK(prim_tensor_create(PRIM_F32, 1, (size_t[]){COUNT}, NULL, &vector));
    CHECK(prim_op_eltwise(PRIM_ELTWISE_RELU, 0, 0, vector, vector, &op));
    CHECK(prim_primitive_create(queue, op, 0, NULL, &relu));

    void *memory = example_upload(queue, data, sizeof data);
    prim_operand operands[] = {{PRIM_ARG_SRC, memory}, {PRIM_ARG_DST, memory}};
    CHECK(prim_primitive_execute(queue, relu, 2, operands, 0, NULL, NULL));
    example_download(queue, data, memory, sizeof data);

    for (int i = 0; i < COUNT; i++)
        EXPECT(data[i] == (input(i) > 0 ? input(i) : 0));

    prim_free(memory);
    prim_primitive_release(relu);
    prim_op_release(op);
    prim_tensor_release(vector);
    return example_passed(queue);
}
