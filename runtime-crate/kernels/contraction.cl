// What all matrix-product kernels share: C[batch, m, n] = sum over k of A[batch, m, k] * B[batch, k, n].
//
// In a convolution (implicit GEMM) a batch is a group, m is an image and pixel, n is an output
// channel, and k is a tap and input channel, channels fastest.
//
// In a strided deconvolution most taps fall between source pixels. So its pixels are sorted by phase,
// their column and row modulo the stride: each phase is a batch, and k has only the taps that it meets.

#define BATCH_RANK 4

#if defined INTEGER || defined WHOLE
typedef int sum;
typedef int2 sum2;
typedef int4 sum4;
#define to_sum4 convert_int4
#define multiply_add(a, b, c) ((a) * (b) + (c))
#else
typedef real sum;
typedef real2 sum2;
typedef real4 sum4;
#define to_sum4 to_real4
#define multiply_add fma
#endif

// A or B. A line is a row of A or a column of B.
typedef struct {
    int type;
    int along_k; // neighbouring work-items read along k, not across lines
    int vector;  // and can read four elements at once
    int line, k; // strides; in a convolution of an image or output channel, and of an input channel
    int windowed; // k must be taken apart into tap and channel
    int spatial[3];
    int batch[BATCH_RANK];
    int zero_point;
} Factor;

typedef struct {
    int m, n, k;
    int batches;
    int batch_extent[BATCH_RANK];
    int splits, split_k; // k is cut into `splits` ranges, whose sums `add_splits` combines
    int two_stages;      // `add_splits` follows, even one range, perhaps in a wider arithmetic
    int k_lanes;         // work-items that share a sum, in the skinny kernel
    int channels;
    Window window; // with the pixels and taps of one phase
    int phased;    // the first two axes of the batch are phases
    int all_pixels[2], all_taps[2];
    Factor a, b;
    int group_size;       // along k, if B has 4 bits or one of these tables
    Factor scales, zeros; // of type 0 if there is none
    Output out;
} Plan;
DEFINE_PLAN

#define FACTOR_PARAMETERS PLAN_PARAMETER, global const void *restrict a, global const void *restrict b
#define RESULT_PARAMETERS global sum *restrict partial_sums, TARGET_PARAMETERS

INLINE int batch_offset(PLAN Plan *plan, PLAN Factor *factor, int batch) {
    int offset = 0;
    UNROLL for (int axis = 0; axis < BATCH_RANK; axis++) {
        offset += take_digit(&batch, plan->batch_extent[axis]) * factor->batch[axis];
    }
    return offset;
}

// The part of the product that one work-group computes.
typedef struct {
    int m, n, batch, split;
    int k_begin, k_end;
    int a_start, b_start, scales_start, zeros_start; // of the batch
} Tile;

// `number` counts batches, then splits.
INLINE Tile make_tile(PLAN Plan *plan, int m, int n, int number) {
    const int batch = take_digit(&number, plan->batches);
    Tile tile = {m, n, batch, 0, 0, plan->k, batch_offset(plan, &plan->a, batch), batch_offset(plan, &plan->b, batch)};
    if (plan->group_size > 0) {
        tile.scales_start = batch_offset(plan, &plan->scales, batch);
        tile.zeros_start = batch_offset(plan, &plan->zeros, batch);
    }
    if (plan->splits > 1) {
        tile.split = number;
        tile.k_begin = number * plan->split_k;
        tile.k_end = min(plan->k, tile.k_begin + plan->split_k);
    }
    return tile;
}

// Tiles are numbered in bands of rows, so that groups which run together share lines in the cache.
INLINE Tile group_tile(PLAN Plan *plan, int tile_m, int tile_n) {
    const int band_rows = 8;
    const int rows = divide_up(plan->m, tile_m), columns = divide_up(plan->n, tile_n);
    int rest = GROUP_ID;
    int band = take_digit(&rest, rows * columns);
    int column = take_digit(&band, band_rows * columns);
    const int row = band * band_rows + take_digit(&column, min(band_rows, rows - band * band_rows));
    return make_tile(plan, row * tile_m, column * tile_n, rest);
}

// Where a line starts, and for the source of a convolution which pixel it is.
typedef struct {
    int offset;
    Point pixel;
    int first_tap[2];
} Line;

INLINE Line line_at(PLAN Plan *plan, bool is_a, const Tile tile, int index) {
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    Line line = {0};
    // Lines past the end repeat the last one; their results are dropped.
    index = min(index, (is_a ? plan->m : plan->n) - 1);
    if (is_a && factor->windowed) line.pixel = take_point(&index, plan->window.result);
    if (plan->phased) {
        int batch = tile.batch;
        UNROLL for (int axis = 0; axis < 2; axis++) {
            const int phases = plan->batch_extent[axis], phase = take_digit(&batch, phases);
            line.pixel.at[axis] = line.pixel.at[axis] * phases + phase;
            line.first_tap[axis] = (uint)(phase - plan->window.padding[axis]) % phases;
        }
    }
    line.offset = (is_a ? tile.a_start : tile.b_start) + index * factor->line;
    return line;
}

// Finds element `k` of a line. False if it is padding.
INLINE bool locate(PLAN Plan *plan, bool is_a, const Line line, int k, int *offset) {
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    if (!factor->windowed) {
        *offset = line.offset + k * factor->k;
        return true;
    }
    const int channel = take_digit(&k, plan->channels);
    Point tap = take_point(&k, plan->window.taps);
    bool inside = true;
    if (plan->phased) UNROLL for (int axis = 0; axis < 2; axis++) {
        tap.at[axis] = tap.at[axis] * plan->batch_extent[axis] + line.first_tap[axis];
        inside &= tap.at[axis] < plan->all_taps[axis];
    }
    Point point = tap;
    if (is_a) inside &= source_point(&plan->window, line.pixel, tap, &point);
    *offset = line.offset + channel * factor->k + point_offset(point, factor->spatial);
    return inside;
}

// A factor of the portable kernels, with the tables of small weights.
typedef struct {
    global const void *data, *scales, *zeros;
} Source;

#define GROUP_PARAMETERS global const void *restrict scales, global const void *restrict zeros

#ifdef FLOAT
#ifndef SCALES_TYPE
#define SCALES_TYPE plan->scales.type
#define ZEROS_TYPE plan->zeros.type
#endif

INLINE float load_small(int type, global const void *from, int at) {
    if (type < S4) return load1(type, from, at);
    const int sign = type == S4 ? 8 : 0, nibble = ((global const uchar *)from)[(uint)at / 2] >> (at % 2 * 4) & 15;
    return (nibble ^ sign) - sign;
}

// The scale and the zero point of column `n` in a group.
INLINE float2 group_of(PLAN Plan *plan, const Source b, const Tile tile, int n, int group) {
    float2 pair = (float2)(1, plan->b.zero_point);
    if (SCALES_TYPE) pair.x = load1(SCALES_TYPE, b.scales, tile.scales_start + n * plan->scales.line + group * plan->scales.k);
    if (ZEROS_TYPE) pair.y += load_small(ZEROS_TYPE, b.zeros, tile.zeros_start + n * plan->zeros.line + group * plan->zeros.k);
    return pair;
}
#endif

// The last pixels of a phase may lie outside the result.
INLINE bool is_surplus(PLAN Plan *plan, int row) {
    int batch = row, pixel = take_digit(&batch, plan->m);
    bool surplus = false;
    UNROLL for (int axis = 0; axis < 2; axis++) {
        const int phases = plan->batch_extent[axis];
        const int at = take_digit(&pixel, plan->window.result[axis]) * phases + take_digit(&batch, phases);
        surplus |= at >= plan->all_pixels[axis];
    }
    return surplus;
}

// Whether integer sums are stored as they are. A float would round those above 2^24.
INLINE bool takes_sums(PLAN Output *out) { return out->view.type == S32 && out->step_count == 0; }

INLINE_IF_BAKED void finish_sums(PLAN Plan *plan, const Target target, int row, int column, sum4 x) {
    if (plan->phased && is_surplus(plan, row)) return;
    PLAN Output *out = &plan->out;
    const Quad quad = quad_at(out, row, column, 1);
#ifdef INTEGER
    if (takes_sums(out)) {
        global int *to = (global int *)target.dst + offset_of(&out->view, quad);
        to[0] = x.x;
        if (quad.count > 1) to[out->view.column] = x.y;
        if (quad.count > 2) to[2 * out->view.column] = x.z;
        if (quad.count > 3) to[3 * out->view.column] = x.w;
        return;
    }
#endif
    finish(out, target, quad, to_real4(x));
}

INLINE int partial_quad(PLAN Plan *plan, int split, int row, int column) {
    return (split * plan->out.rows + row) * divide_up(plan->n, 4) + column / 4;
}

// Hands over the sums of four neighbouring columns.
INLINE void deliver(PLAN Plan *plan, const Target target, global sum *partial_sums, const Tile tile, int m, int n,
                    sum4 x) {
    if (m >= plan->m || n >= plan->n) return;
    const int row = tile.batch * plan->m + m;
    if (plan->two_stages) ((global sum4 *)partial_sums)[partial_quad(plan, tile.split, row, n)] = x;
    else finish_sums(plan, target, row, n, x);
}

#if defined CONTRACTION && WANTED(add_splits)
KERNEL(128) add_splits(PLAN_PARAMETER, RESULT_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    int row = get_global_id(0);
    const int column = 4 * take_digit(&row, divide_up(plan->n, 4));
    if (row >= plan->out.rows) return;
#define EACH_SPLIT UNROLL_PARTLY_IF_BAKED for (int split = 0; split < plan->splits; split++)
#ifndef FLOAT
    if (plan->a.type == S8 || plan->a.type == U8) {
        long4 whole = 0;
        EACH_SPLIT whole += convert_long4(((global int4 *)partial_sums)[partial_quad(plan, split, row, column)]);
#ifdef INTEGER
        // The host ensures that these fit.
        if (takes_sums(&plan->out)) return finish_sums(plan, target, row, column, convert_int4(whole));
#endif
        if (plan->phased && is_surplus(plan, row)) return;
        return finish(&plan->out, target, quad_at(&plan->out, row, column, 1), to_real4(whole));
    }
#endif
#if defined FLOAT || defined DOUBLE
    sum4 total = 0;
    EACH_SPLIT total += ((global sum4 *)partial_sums)[partial_quad(plan, split, row, column)];
    finish_sums(plan, target, row, column, total);
#endif
}
#endif
