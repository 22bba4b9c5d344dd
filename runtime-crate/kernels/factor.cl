// Reads A and B of a matrix product for the portable kernels, four elements at a time.

INLINE sum fetch1(PLAN Plan *plan, bool is_a, const Source source, const Tile tile, int line, int k, int offset) {
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
#ifdef FLOAT
    if (!is_a && plan->group_size > 0) {
        const float2 group = group_of(plan, source, tile, min(line, plan->n - 1), (uint)k / plan->group_size);
        return (load_small(factor->type, source.data, offset) - group.y) * group.x;
    }
#endif
    return (sum)load1(factor->type, source.data, offset) - factor->zero_point;
}

INLINE_IF_BAKED sum4 fetch_any4(PLAN Plan *plan, bool is_a, const Source source, const Tile tile, int line, int k, bool whole) {
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    int offset;
    if (factor->vector) {
        if (!factor->along_k) line = min(line, (is_a ? plan->m : plan->n) - 4);
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile, line), k, &offset);
        if (!inside || (!whole && k >= tile.k_end)) return 0;
        return to_sum4(load4(factor->type, source.data, offset)) - (sum)factor->zero_point;
    }
    sum4 x = 0;
    UNROLL_IF_BAKED for (int i = 0; i < 4; i++) {
        const int along = factor->along_k ? i : 0;
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile, line + i - along), k + along, &offset);
        sum element = 0;
        if (inside && (whole || k + along < tile.k_end)) element = fetch1(plan, is_a, source, tile, line + i - along, k + along, offset);
        x = (sum4)(x.yzw, element);
    }
    return x;
}

// Four elements from (line, k) on, along k or across lines as the factor prefers, with zeros past the
// end of k. `whole` promises that k is in range.
INLINE sum4 fetch4(PLAN Plan *plan, bool is_a, const Source source, const Tile tile, int line, int k, bool whole) {
#if !defined BAKED_PLAN && !defined INTEGER
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    if (factor->vector && !factor->windowed && factor->type == REAL_TYPE && k < tile.k_end) {
        line = min(line, (is_a ? plan->m : plan->n) - (factor->along_k ? 1 : 4));
        return load4(REAL_TYPE, source.data, (is_a ? tile.a_start : tile.b_start) + line * factor->line + k * factor->k);
    }
#endif
    return fetch_any4(plan, is_a, source, tile, line, k, whole);
}

#define OPEN_FACTORS const Source left_factor = {a, 0, 0}, right_factor = {b, scales, zeros}
