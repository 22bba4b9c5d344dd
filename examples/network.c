/* A whole network that tells four textures apart: convolution with a fused absolute value, max
 * pooling, a mean over the image, layer normalisation, a dense layer and softmax. Each layer is
 * described by a problem string and prepared once; then several batches run through them. */

#include "common.h"

enum { BATCH = 8, SIZE = 16, CLASSES = 4, LAYERS = 6 };
enum { FLAT_ROWS, FLAT_COLUMNS, CHECKERED, PLAIN };

static const char *const problems[LAYERS] = {
    "convolution src=f32:8x1x16x16 weights=f32:4x1x2x2 dst=f32:8x4x15x15:acdb post=abs",
    "pooling kind=max src=f32:8x4x15x15:acdb dst=f32:8x4x5x5:acdb kernel=3x3 strides=3x3",
    "reduction kind=mean src=f32:8x4x5x5:acdb dst=f32:8x4x1x1",
    "layer_norm src=f32:8x4",
    "inner_product src=f32:8x4 weights=f32:4x4 dst=f32:8x4",
    "softmax src=f32:8x4 axis=1",
};

/* Each filter answers to one texture, and the dense layer lets the strongest win. */
static const float filters[CLASSES][4] = {
    [FLAT_ROWS] = {1, 1, -1, -1},
    [FLAT_COLUMNS] = {1, -1, 1, -1},
    [CHECKERED] = {1, -1, -1, 1},
    [PLAIN] = {1, 1, 1, 1},
};
static const float votes[CLASSES][CLASSES] = {
    {3, -1, -1, -1}, {-1, 3, -1, -1}, {-1, -1, 3, -1}, {-1, -1, -1, 3}};
static const float *const weights[LAYERS] = {[0] = filters[0], [4] = votes[0]};

static float images[BATCH][SIZE][SIZE], probabilities[BATCH][CLASSES];

static void draw(float image[SIZE][SIZE], int texture) {
    static uint32_t seed = 1;
    for (int y = 0; y < SIZE; y++) {
        for (int x = 0; x < SIZE; x++) {
            seed = seed * 1664525 + 1013904223;
            image[y][x] = filters[texture][y % 2 * 2 + x % 2] + (float)(seed >> 24) / 256 - 0.5f;
        }
    }
}

int main(int argc, char **argv) {
    prim_queue *queue = example_queue(argc, argv);

    prim_primitive *layers[LAYERS];
    for (int i = 0; i < LAYERS; i++) {
        prim_op *op;
        prim_operand constant = {PRIM_ARG_WEIGHTS, weights[i]};
        CHECK(prim_op_parse(problems[i], &op));
        CHECK(prim_primitive_create(queue, op, weights[i] ? 1 : 0, &constant, &layers[i]));
        prim_op_release(op);
    }

    /* The layers take turns to write two blocks, each as large as the largest result. */
    void *blocks[] = {example_upload(queue, NULL, CLASSES * sizeof images),
                      example_upload(queue, NULL, CLASSES * sizeof images)};
    for (int batch = 0; batch < 3; batch++) {
        for (int i = 0; i < BATCH; i++)
            draw(images[i], (i + batch) % CLASSES);
        void *input = example_upload(queue, images, sizeof images), *current = input;
        for (int i = 0; i < LAYERS; i++) {
            prim_operand operands[] = {{PRIM_ARG_SRC, current}, {PRIM_ARG_DST, blocks[i % 2]}};
            CHECK(prim_primitive_execute(queue, layers[i], 2, operands, 0, NULL, NULL));
            current = blocks[i % 2];
        }
        example_download(queue, probabilities, current, sizeof probabilities);
        prim_free(input);

        for (int i = 0; i < BATCH; i++) {
            const float *p = probabilities[i];
            EXPECT(p[(i + batch) % CLASSES] > 0.99f);
            EXPECT(p[0] + p[1] + p[2] + p[3] > 0.9999f && p[0] + p[1] + p[2] + p[3] < 1.0001f);
        }
    }

    prim_free(blocks[0]);
    prim_free(blocks[1]);
    for (int i = 0; i < LAYERS; i++)
        prim_primitive_release(layers[i]);
    return example_passed(queue);
}
