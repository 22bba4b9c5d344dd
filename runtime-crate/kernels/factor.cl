// Reads A and B of a matrix product for the portable kernels, four elements at a time.

typedef struct {
    global const void *data;
    global const int *zero_points;
} Source;

INLINE sum zero_point(PLAN Plan *plan, bool is_a, const Source source, int batch, int line) {
#ifdef INTEGER
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    if (factor->has_zero_point) {
        line = min(line, (is_a ? plan->m : plan->n) - 1);
        return source.zero_points[batch * factor->zero_point_batch + line * factor->zero_point_line];
    }
#endif
    return 0;
}

INLINE sum fetch1(PLAN Plan *plan, bool is_a, const Source source, const Tile tile, int line, int k, bool whole) {
    int offset;
    const bool inside = locate(plan, is_a, line_at(plan, is_a, tile.batch, line), k, &offset);
    if (!inside || (!whole && k >= tile.k_end)) return 0;
    return (sum)load1(is_a ? plan->a.type : plan->b.type, source.data, offset) -
           zero_point(plan, is_a, source, tile.batch, line);
}

// Four elements from (line, k) on, along k or across lines as the factor prefers, with zeros past the
// end of k. `whole` promises that k is in range.
INLINE sum4 fetch4(PLAN Plan *plan, bool is_a, const Source source, const Tile tile, int line, int k, bool whole) {
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    sum4 x = 0;
    if (factor->vector) {
        if (!factor->along_k) line = min(line, (is_a ? plan->m : plan->n) - 4);
        int offset;
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile.batch, line), k, &offset);
        if (inside && (whole || k < tile.k_end)) {
            x = to_sum4(load4(factor->type, source.data, offset)) - zero_point(plan, is_a, source, tile.batch, line);
        }
        return x;
    }
    UNROLL_IF_BAKED for (int i = 0; i < 4; i++) {
        const int along = factor->along_k ? i : 0;
        x = (sum4)(x.yzw, fetch1(plan, is_a, source, tile, line + i - along, k + along, whole));
    }
    return x;
}
