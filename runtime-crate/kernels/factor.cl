// Reads A and B of a matrix product for the portable kernels, four elements at a time.

#ifdef FLOAT
// The same as `fetch4`, for small weights. They are a matrix, which has no padding.
INLINE_IF_BAKED float4 fetch_small4(PLAN Plan *plan, global const void *data, global const void *scales, global const void *zeros,
                                    const Tile tile, int line, int k) {
    float4 x = 0;
    UNROLL_IF_BAKED for (int i = 0; i < 4; i++) {
        const int n = min(plan->b.along_k ? line : line + i, plan->n - 1), at = plan->b.along_k ? k + i : k;
        float element = 0;
        if (at < tile.k_end) {
            const float2 group = group_of(plan, (Source){data, scales, zeros}, tile, n, (uint)at / plan->group_size);
            element = (load_small(plan->b.type, data, tile.b_start + n * plan->b.line + at * plan->b.k) - group.y) * group.x;
        }
        x = (float4)(x.yzw, element);
    }
    return x;
}
#endif

INLINE_IF_BAKED sum4 fetch_any4(PLAN Plan *plan, bool is_a, global const void *data, const Tile tile, int line, int k, bool whole) {
    PLAN Factor *factor = is_a ? &plan->a : &plan->b;
    int offset;
    if (factor->vector) {
        if (!factor->along_k) line = min(line, (is_a ? plan->m : plan->n) - 4);
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile, line), k, &offset);
        if (!inside || (!whole && k >= tile.k_end)) return 0;
        return to_sum4(load4(factor->type, data, offset)) - (sum)factor->zero_point;
    }
    sum4 x = 0;
    UNROLL_IF_BAKED for (int i = 0; i < 4; i++) {
        const int along = factor->along_k ? i : 0;
        const bool inside = locate(plan, is_a, line_at(plan, is_a, tile, line + i - along), k + along, &offset);
        sum element = 0;
        if (inside && (whole || k + along < tile.k_end)) element = (sum)load1(factor->type, data, offset) - factor->zero_point;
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
#ifdef FLOAT
    if (!is_a && plan->group_size > 0) return fetch_small4(plan, source.data, source.scales, source.zeros, tile, line, k);
#endif
    return fetch_any4(plan, is_a, source.data, tile, line, k, whole);
}

#define OPEN_FACTORS const Source left_factor = {a, 0, 0}, right_factor = {b, scales, zeros}
