// Element by element: eltwise, binary, select, sum, batch normalisation, reorder and concat.

#define ITEMS 256
#define SIDE 64

typedef struct {
    int interleaved;
    View src;
    Output out;
} Plan;
DEFINE_PLAN

// Each work-item has TURNS loads in flight. `dst` may be `src`.
#ifndef TURNS
#define TURNS 1
#endif

#if WANTED(map)
KERNEL(ITEMS) map(PLAN_PARAMETER, global const void *src, TARGET_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    PLAN Output *out = &plan->out;
    const int quads_per_row = divide_up(out->columns, 4), total = out->rows * quads_per_row;
    const int first = GROUP_ID * ITEMS * TURNS + LOCAL_ID;
    Quad quads[TURNS];
    real4 x[TURNS];
    UNROLL for (int turn = 0; turn < TURNS; turn++) {
        int row = first + turn * ITEMS;
        if (row >= total) break;
        const int index = take_digit(&row, quads_per_row);
        quads[turn] = nth_quad(out, plan->interleaved, row, index);
        x[turn] = read_quad(&plan->src, src, quads[turn]);
    }
    UNROLL for (int turn = 0; turn < TURNS; turn++) {
        if (first + turn * ITEMS < total) finish(out, target, quads[turn], x[turn]);
    }
}
#endif

#if WANTED(transpose)
// For a source whose rows, not columns, are neighbours: tiles turn round in local memory.
KERNEL(ITEMS) transpose(PLAN_PARAMETER, global const void *src, TARGET_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    local real tile[SIDE / 2][SIDE + 1];
    PLAN Output *out = &plan->out;
    int group = GROUP_ID;
    const int first_column = take_digit(&group, divide_up(out->columns, SIDE / 2)) * (SIDE / 2), first_row = group * SIDE;

    const int source_row = LOCAL_ID % SIDE;
    if (first_row + source_row < out->rows) {
        const int start = offset_of(&plan->src, quad_at(out, first_row + source_row, first_column, 1));
        UNROLL_IF_BAKED for (int turn = 0; turn < SIDE * SIDE / 2 / ITEMS; turn++) {
            const int column = LOCAL_ID / SIDE + turn * (ITEMS / SIDE);
            const int at = start + min(column, out->columns - 1 - first_column) * plan->src.column;
            tile[column][source_row] = load1(plan->src.type, src, at);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL_IF_BAKED for (int turn = 0; turn < SIDE * SIDE / 8 / ITEMS; turn++) {
        int row = LOCAL_ID + turn * ITEMS;
        const int column = 4 * take_digit(&row, SIDE / 8);
        if (first_row + row >= out->rows || first_column + column >= out->columns) continue;
        const real4 x = (real4)(tile[column][row], tile[column + 1][row], tile[column + 2][row], tile[column + 3][row]);
        finish(out, target, quad_at(out, first_row + row, first_column + column, 1), x);
    }
}
#endif
