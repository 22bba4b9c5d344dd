/* A sparse matrix times a vector in one call. The policy `par` runs it where the data are. */

#include "common.h"

enum { ROWS = 1000, NONZEROS = 3 * ROWS - 2 };

static int32_t row_offsets[ROWS + 1], column_indices[NONZEROS];
static float values[NONZEROS], x[ROWS], result[ROWS];

/* The matrix has 2 on its diagonal and -1 beside it. */
static void fill_matrix(void) {
    int count = 0;
    for (int row = 0; row < ROWS; row++) {
        for (int column = row - 1; column <= row + 1; column++) {
            if (column < 0 || column >= ROWS)
                continue;
            column_indices[count] = column;
            values[count++] = column == row ? 2 : -1;
        }
        row_offsets[row + 1] = count;
    }
}

static void multiply_on_host(float *vector) {
    float before = 0;
    for (int row = 0; row < ROWS; row++) {
        float here = vector[row];
        vector[row] = 2 * here - before - (row + 1 < ROWS ? vector[row + 1] : 0);
        before = here;
    }
}

int main(int argc, char **argv) {
    prim_queue *queue = example_queue(argc, argv);
    fill_matrix();
    for (int row = 0; row < ROWS; row++)
        x[row] = (float)(row * row % 17);

    void *offsets = example_upload(queue, row_offsets, sizeof row_offsets);
    void *columns = example_upload(queue, column_indices, sizeof column_indices);
    void *numbers = example_upload(queue, values, sizeof values);
    void *vectors[] = {example_upload(queue, x, sizeof x), example_upload(queue, NULL, sizeof x)};
    CHECK(prim_queue_wait(queue));

    prim_tensor *vector;
    prim_op *op;
    prim_sparse_state *state;
    CHECK(prim_tensor_create(PRIM_F32, 1, (size_t[]){ROWS}, NULL, &vector));
    CHECK(prim_op_sparse_matmul(PRIM_S32, ROWS, ROWS, NONZEROS, false, 1, vector, 0, vector, &op));
    CHECK(prim_sparse_state_create(&state));

    /* Only the first call inspects the matrix. Calls under one policy run in order. */
    prim_event *done = NULL;
    for (int step = 0; step < 4; step++) {
        prim_event_release(done);
        CHECK(prim_sparse_matmul(prim_policy_par(), state, op, offsets, columns, numbers,
                                 vectors[step % 2], vectors[1 - step % 2], 0, NULL, &done));
        multiply_on_host(x);
    }
    CHECK(prim_event_wait(done));
    example_download(queue, result, vectors[0], sizeof result);
    for (int row = 0; row < ROWS; row++)
        EXPECT(result[row] == x[row]);

    prim_event_release(done);
    prim_sparse_state_release(state);
    prim_op_release(op);
    prim_tensor_release(vector);
    prim_free(offsets);
    prim_free(columns);
    prim_free(numbers);
    prim_free(vectors[0]);
    prim_free(vectors[1]);
    return example_passed(queue);
}
