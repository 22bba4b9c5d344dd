// dst = alpha * matrix x src + beta * dst for a CSR matrix, in work of equal size however uneven the rows.
//
// The host cuts the matrix into tasks: runs of short rows, or pieces of a long row. Pieces leave their
// sums in `partial_sums`, for `add_pieces`. No atomics: the result does not depend on timing.

#define TASK_VALUES 2048

typedef struct {
    int tasks, long_rows;
    int permuted;  // the structure is that of the transpose, and `positions` says where its values are
    View src;
    Output out;
} Plan;
DEFINE_PLAN

typedef struct {
    int first_row;
    int rows; // for a piece, the complement of its place in `partial_sums`
    int begin, end;
} Task;

#define MATRIX_PARAMETERS                                                                                 \
    global const int4 *restrict tasks, global const int *restrict offsets, global const int *restrict columns, \
        global const int *restrict positions, global const real *restrict values
#define RESULT_PARAMETERS global real4 *restrict partial_sums, global real *dst, real alpha, real beta

INLINE Task task_at(global const int4 *tasks, int index) {
    const int4 fields = tasks[index];
    const Task task = {fields.x, fields.y, fields.z, fields.w};
    return task;
}

INLINE void store_product(PLAN Plan *plan, global real *dst, const Quad quad, real4 x, real alpha, real beta) {
    x *= alpha;
    if (beta != 0) x += beta * read_quad(&plan->out.view, dst, quad);
    write_quad(&plan->out.view, dst, quad, x);
}

#if WANTED(times_vector)
// A work-group streams the products of a task into local memory, then teams add up its rows.
KERNEL(ITEMS) times_vector(PLAN_PARAMETER, MATRIX_PARAMETERS, global const real *restrict src, RESULT_PARAMETERS) {
    OPEN_PLAN;
    local real products[TASK_VALUES], scratch[ITEMS];
    const Task task = task_at(tasks, GROUP_ID);
    const bool piece = task.rows < 0;
    const int rows = piece ? 1 : task.rows;
    const Team team = join_team(rows >= ITEMS / 4 ? 1 : ITEMS >> (32 - clz(rows - 1)), false);

    int column[TASK_VALUES / ITEMS];
    real value[TASK_VALUES / ITEMS];
    UNROLL for (int turn = 0; turn < TASK_VALUES / ITEMS; turn++) {
        const int at = task.begin + turn * ITEMS + LOCAL_ID;
        column[turn] = at < task.end ? columns[at] : -1;
        value[turn] = at < task.end ? values[plan->permuted ? positions[at] : at] : 0;
    }
    // The host puts at most ITEMS rows in a task, so each has a team.
    const int row = task.first_row + team.number;
    int begin = 0, end = 0;
    if (team.number < rows) {
        begin = (piece ? task.begin : offsets[row]) - task.begin;
        end = (piece ? task.end : offsets[row + 1]) - task.begin;
    }
    UNROLL for (int turn = 0; turn < TASK_VALUES / ITEMS; turn++) {
        const real x = column[turn] >= 0 ? src[column[turn] * plan->src.row[0]] : 0;
        products[turn * ITEMS + LOCAL_ID] = value[turn] * x;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    real total = 0;
    for (int at = begin + team.member; at < end; at += team.size) total += products[at];
    if (team.size > 1) total = team_join(false, team, scratch, total);
    if (team.number >= rows || team.member > 0) return;
    if (piece) partial_sums[~task.rows] = total;
    else store_product(plan, dst, quad_at(&plan->out, row, 0, 1), total, alpha, beta);
}
#endif

#if WANTED(times_matrix)
// A work-item takes four columns of a task, which here is one row or piece.
KERNEL(ITEMS) times_matrix(PLAN_PARAMETER, MATRIX_PARAMETERS, global const real *restrict src, RESULT_PARAMETERS) {
    OPEN_PLAN;
    const int quads = divide_up(plan->out.columns, 4);
    int number = get_global_id(0);
    const int index = take_digit(&number, quads);
    if (number >= plan->tasks) return;
    const Task task = task_at(tasks, number);
    Quad quad = quad_at(&plan->out, 0, 4 * index, 1);
    real4 total = 0;
    UNROLL_PARTLY_IF_BAKED for (int at = task.begin; at < task.end; at++) {
        quad.at[0] = columns[at];
        total += values[plan->permuted ? positions[at] : at] * read_quad(&plan->src, src, quad);
    }
    quad.at[0] = task.first_row;
    if (task.rows < 0) partial_sums[~task.rows * quads + index] = total;
    else store_product(plan, dst, quad, total, alpha, beta);
}
#endif

#if WANTED(add_pieces)
// Here `begin` and `end` of a task are places in `partial_sums`.
KERNEL(ITEMS) add_pieces(PLAN_PARAMETER, global const int4 *restrict long_rows, RESULT_PARAMETERS) {
    OPEN_PLAN;
    const int quads = divide_up(plan->out.columns, 4);
    int number = get_global_id(0);
    const int index = take_digit(&number, quads);
    if (number >= plan->long_rows) return;
    const Task task = task_at(long_rows, number);
    real4 total = 0;
    for (int piece = task.begin; piece < task.end; piece++) total += partial_sums[piece * quads + index];
    store_product(plan, dst, quad_at(&plan->out, task.first_row, 4 * index, 1), total, alpha, beta);
}
#endif
