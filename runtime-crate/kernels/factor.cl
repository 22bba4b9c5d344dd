// Reads A and B of a matrix product for the portable kernels, four elements at a time.

#ifdef INTEGER
#define ZERO_POINT(factor) (factor)->zero_point
#else
#define ZERO_POINT(factor) 0
#endif

INLINE_IF_BAKED sum4 fetch_any4(PLAN Plan *plan, bool is_a, global const void *data, const Tile tile, int line, int k, bool whole) {
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    int offset;
    if (factor->vector) {
        if (!factor->along_k) line = min(line, (is_a ? plan->m : plan->n) - 4);
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile, line), k, &offset);
        if (!inside || (!whole && k >= tile.k_end)) return 0;
        return to_sum4(load4(factor->type, data, offset)) - ZERO_POINT(factor);
    }
    sum4 x = 0;
    UNROLL_IF_BAKED for (int i = 0; i < 4; i++) {
        const int along = factor->along_k ? i : 0;
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile, line + i - along), k + along, &offset);
        sum element = 0;
        if (inside && (whole || k + along < tile.k_end)) element = (sum)load1(factor->type, data, offset) - ZERO_POINT(factor);
        x = (sum4)(x.yzw, element);
    }
    return x;
}

// Four elements from (line, k) on, along k or across lines as the factor prefers, with zeros past the
// end of k. `whole` promises that k is in range.
INLINE sum4 fetch4(PLAN Plan *plan, bool is_a, global const void *data, const Tile tile, int line, int k, bool whole) {
#if !defined BAKED_PLAN && !defined INTEGER
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    if (factor->vector && !factor->windowed && factor->type == REAL_TYPE && k < tile.k_end) {
        line = min(line, (is_a ? plan->m : plan->n) - (factor->along_k ? 1 : 4));
        return load4(REAL_TYPE, data, (is_a ? tile.a_start : tile.b_start) + line * factor->line + k * factor->k);
    }
#endif
    return fetch_any4(plan, is_a, data, tile, line, k, whole);
}
