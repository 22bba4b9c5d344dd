// The end of every kernel: a chain of element-wise steps (scales, bias, post-ops), then the store.
//
// Results are addressed by row and column. A row number stands for up to ROW_RANK axes, and each
// tensor has its own strides over them, zero where it is broadcast.

#define ROW_RANK 6
#ifndef MAX_STEPS
#define MAX_STEPS 21
#endif

typedef struct {
    int type;
    int vector; // four neighbouring columns can be moved at once
    int offset;
    int row[ROW_RANK];
    int column;
} View;

typedef struct {
    int op;
    int skipped; // it only keeps the place of one that other plans of the kernel have
    int alpha, beta; // bits of floats
    int operand;     // which pointer `view` describes; without one (-1) the second argument is `beta + alpha`
    View view;
} Step;

typedef struct {
    int rows, columns;
    int rank;
    int extent[ROW_RANK]; // fastest first
    View view;
    int step_count;
    Step steps[MAX_STEPS];
} Output;

// Up to four results of one row, `spread` columns apart.
typedef struct {
    int at[ROW_RANK];
    int column, spread, count;
} Quad;

// The host defines EACH_OPERAND(X) as X(0) X(1) and so on.
#define OPERAND_PARAMETER(i) , global const void *operand##i
#define OPERAND_FIELD(i) global const void *operand##i;
#define OPERAND_VALUE(i) , operand##i
#define OPERAND_CASE(i) case i: return target.operand##i;

typedef struct {
    global void *dst;
    EACH_OPERAND(OPERAND_FIELD)
} Target;

#define TARGET_PARAMETERS global void *dst EACH_OPERAND(OPERAND_PARAMETER)
#define OPEN_TARGET const Target target = {dst EACH_OPERAND(OPERAND_VALUE)}

INLINE global const void *operand(const Target target, int index) {
    switch (index) {
        EACH_OPERAND(OPERAND_CASE)
    default: return target.dst;
    }
}

INLINE Quad quad_at(PLAN Output *out, int row, int column, int spread) {
    Quad quad;
    UNROLL for (int axis = 0; axis < ROW_RANK; axis++) {
        if (axis + 1 < out->rank) quad.at[axis] = take_digit(&row, out->extent[axis]);
        else quad.at[axis] = axis + 1 == out->rank ? row : 0;
    }
    quad.column = column;
    quad.spread = spread;
    quad.count = out->columns % 4 == 0 ? 4 : 1;
    if (quad.count == 1) UNROLL for (int i = 1; i < 4; i++) quad.count += column + i * spread < out->columns;
    return quad;
}

// Quad number `index` of a row. If it cannot move as a vector, neighbouring quads interleave instead.
INLINE Quad nth_quad(PLAN Output *out, bool interleaved, int row, int index) {
    return interleaved ? quad_at(out, row, index, divide_up(out->columns, 4)) : quad_at(out, row, 4 * index, 1);
}

INLINE int offset_of(PLAN View *view, const Quad quad) {
    int offset = view->offset + quad.column * view->column;
    UNROLL for (int axis = 0; axis < ROW_RANK; axis++) offset += quad.at[axis] * view->row[axis];
    return offset;
}

INLINE_IF_BAKED real4 read_any4(PLAN View *view, global const void *from, int at, int spread, int count) {
    if (view->vector) return load4(view->type, from, at);
    if (view->column == 0) return (real4)load1(view->type, from, at);
    return gather4(view->type, from, at, spread * view->column, count);
}

INLINE_IF_BAKED void write_any4(PLAN View *view, global void *to, int at, int spread, int count, real4 x) {
    if (view->vector) store4(view->type, to, at, x);
    else scatter4(view->type, to, at, spread * view->column, count, x);
}

INLINE real4 read_quad(PLAN View *view, global const void *from, const Quad quad) {
    const int at = offset_of(view, quad);
    if (view->vector && view->type == REAL_TYPE) return load4(REAL_TYPE, from, at);
    return read_any4(view, from, at, quad.spread, quad.count);
}

INLINE void write_quad(PLAN View *view, global void *to, const Quad quad, real4 x) {
    const int at = offset_of(view, quad);
    if (view->vector && view->type == REAL_TYPE) store4(REAL_TYPE, to, at, x);
    else write_any4(view, to, at, quad.spread, quad.count, x);
}

// `mask` goes from one step of a select to the next.
INLINE real4 apply_step(PLAN Step *step, int op, const Target target, const Quad quad, real4 x, real4 *mask) {
    const real alpha = from_float(as_float(step->alpha)), beta = from_float(as_float(step->beta));
    real4 y = op >= ADD ? beta + alpha : 0;
    if (op >= ADD && step->operand >= 0) y = read_quad(&step->view, operand(target, step->operand), quad);
    if (op == WHERE) *mask = y;
    if (op == OTHERWISE) y = (real4)(mask->x != 0 ? x.x : y.x, mask->y != 0 ? x.y : y.y, mask->z != 0 ? x.z : y.z, mask->w != 0 ? x.w : y.w);
    // Rotating the lanes keeps one copy of the functions in a binary that serves all plans.
    UNROLL_IF_BAKED for (int lane = 0; lane < 4; lane++) {
        x = (real4)(x.yzw, op >= ADD ? binary(op, x.x, y.x, alpha) : unary(op, x.x, alpha, beta));
        y = y.yzwx;
    }
    return x;
}

INLINE real4 apply_steps(PLAN Output *out, const Target target, const Quad quad, real4 x) {
    real4 mask = 0;
#ifdef EACH_STEP
    // The host lists them for an open plan, which a loop would take out of the registers.
#define APPLY_STEP(i, op) if (!out->steps[i].skipped) x = apply_step(&out->steps[i], op, target, quad, x, &mask);
    EACH_STEP(APPLY_STEP)
#else
    UNROLL_IF_BAKED for (int i = 0; i < out->step_count; i++) x = apply_step(&out->steps[i], out->steps[i].op, target, quad, x, &mask);
#endif
    return x;
}

INLINE void finish(PLAN Output *out, const Target target, const Quad quad, real4 x) {
    write_quad(&out->view, target.dst, quad, apply_steps(out, target, quad, x));
}
