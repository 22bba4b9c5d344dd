// Reads A and B of a matrix product for the portable kernels, four elements at a time.

#ifdef INTEGER
#define ZERO_POINT(factor) (factor)->zero_point
#else
#define ZERO_POINT(factor) 0
#endif

// Four elements from (line, k) on, along k or across lines as the factor prefers, with zeros past the
// end of k. `whole` promises that k is in range.
INLINE sum4 fetch4(PLAN Plan *plan, bool is_a, global const void *data, const Tile tile, int line, int k, bool whole) {
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    int offset;
    if (factor->vector) {
        if (!factor->along_k) line = min(line, (is_a ? plan->m : plan->n) - 4);
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile.batch, line), k, &offset);
        if (!inside || (!whole && k >= tile.k_end)) return 0;
        return to_sum4(load4(factor->type, data, offset)) - ZERO_POINT(factor);
    }
    sum4 x = 0;
    UNROLL_IF_BAKED for (int i = 0; i < 4; i++) {
        const int along = factor->along_k ? i : 0;
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile.batch, line + i - along), k + along, &offset);
        sum element = 0;
        if (inside && (whole || k + along < tile.k_end)) element = (sum)load1(factor->type, data, offset) - ZERO_POINT(factor);
        x = (sum4)(x.yzw, element);
    }
    return x;
}
