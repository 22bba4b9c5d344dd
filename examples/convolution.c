/* A padded 3x3 convolution of a channels-last (NHWC) image, with a bias. */

#include "common.h"

enum { SIZE = 13, INPUTS = 8, OUTPUTS = 24, TAPS = 3 };

static float src[SIZE][SIZE][INPUTS], weights[OUTPUTS][INPUTS][TAPS][TAPS], bias[OUTPUTS];
static float dst[SIZE][SIZE][OUTPUTS];

static prim_op *describe_convolution(void) {
    /* Dimensions are in the order N, C, H, W, whatever the layout. */
    prim_tensor *from, *filter, *offsets, *to;
    CHECK(prim_tensor_create_channels_last(PRIM_F32, 4, (size_t[]){1, INPUTS, SIZE, SIZE}, &from));
    CHECK(prim_tensor_create_channels_last(PRIM_F32, 4, (size_t[]){1, OUTPUTS, SIZE, SIZE}, &to));
    CHECK(prim_tensor_create(PRIM_F32, 4, (size_t[]){OUTPUTS, INPUTS, TAPS, TAPS}, NULL, &filter));
    CHECK(prim_tensor_create(PRIM_F32, 1, (size_t[]){OUTPUTS}, NULL, &offsets));

    const size_t padding[] = {1, 1};
    prim_op *op;
    CHECK(prim_op_convolution(from, filter, offsets, to, NULL, NULL, padding, padding, NULL, &op));
    prim_tensor_release(from);
    prim_tensor_release(filter);
    prim_tensor_release(offsets);
    prim_tensor_release(to);
    return op;
}

static float expected(int y, int x, int output) {
    float sum = bias[output];
    for (int tap = 0; tap < TAPS * TAPS; tap++) {
        int row = y + tap / TAPS - 1, column = x + tap % TAPS - 1;
        if (row < 0 || row >= SIZE || column < 0 || column >= SIZE)
            continue;
        for (int input = 0; input < INPUTS; input++)
            sum += src[row][column][input] * weights[output][input][tap / TAPS][tap % TAPS];
    }
    return sum;
}

int main(int argc, char **argv) {
    prim_queue *queue = example_queue(argc, argv);

    /* Small integers keep every sum exact. */
    for (int input = 0; input < INPUTS; input++) {
        for (int pixel = 0; pixel < SIZE * SIZE; pixel++)
            src[pixel / SIZE][pixel % SIZE][input] = (float)((pixel * 3 + input * 5) % 11 - 5);
        for (int output = 0; output < OUTPUTS; output++)
            for (int tap = 0; tap < TAPS * TAPS; tap++)
                weights[output][input][tap / TAPS][tap % TAPS] =
                    (float)((output * 2 + input * tap + tap) % 7 - 3);
    }
    for (int output = 0; output < OUTPUTS; output++)
        bias[output] = (float)output;

    prim_op *op = describe_convolution();
    prim_primitive *convolution;
    prim_operand constants[] = {{PRIM_ARG_WEIGHTS, weights}, {PRIM_ARG_BIAS, bias}};
    CHECK(prim_primitive_create(queue, op, 2, constants, &convolution));

    void *input = example_upload(queue, src, sizeof src);
    void *output = example_upload(queue, NULL, sizeof dst);
    prim_operand operands[] = {{PRIM_ARG_SRC, input}, {PRIM_ARG_DST, output}};
    CHECK(prim_primitive_execute(queue, convolution, 2, operands, 0, NULL, NULL));
    example_download(queue, dst, output, sizeof dst);

    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++)
            for (int channel = 0; channel < OUTPUTS; channel++)
                EXPECT(dst[y][x][channel] == expected(y, x, channel));

    prim_free(input);
    prim_free(output);
    prim_primitive_release(convolution);
    prim_op_release(op);
    return example_passed(queue);
}
