// Gather, append and argmax.

#define ITEMS 256

typedef struct {
    int length, stride; // of the axis that is indexed or searched
    int count;          // what is appended along it
    int missing;        // bits of a float: what an index out of range gathers
    int team_size, sign;
    View src, indices;
    View places; // of no tensor: an offset in it is a place along the axis
    Output out;
} Plan;
DEFINE_PLAN

#ifndef WHOLE
#define COPY_PARAMETERS PLAN_PARAMETER, global const void *restrict src, global const void *restrict indices, global void *dst

// Its count is zero past the end.
INLINE Quad own_quad(PLAN Output *out) {
    int row = get_global_id(0);
    const int column = 4 * take_digit(&row, divide_up(out->columns, 4));
    Quad quad = quad_at(out, row, column, 1);
    if (row >= out->rows) quad.count = 0;
    return quad;
}

#if WANTED(gather)
KERNEL(ITEMS) gather(COPY_PARAMETERS) {
    OPEN_PLAN;
    const Quad quad = own_quad(&plan->out);
    const int from = offset_of(&plan->src, quad), first = offset_of(&plan->indices, quad);
    const bool together = plan->indices.column == 0;
    real4 x = 0;
    ROLLED for (int i = (together ? min(quad.count, 1) : quad.count) - 1; i >= 0; i--) {
        const long index = load_index(plan->indices.type, indices, first + i * plan->indices.column);
        const ulong place = index < 0 ? index + plan->length : index;
        const int at = from + (int)place * plan->stride;
        if (place >= plan->length) x = together ? (real4)as_float(plan->missing) : (real4)(as_float(plan->missing), x.xyz);
        else if (together) x = read_any4(&plan->src, src, at, 1, quad.count);
        else x = (real4)(load1(plan->src.type, src, at + i * plan->src.column), x.xyz);
    }
    if (quad.count > 0) write_quad(&plan->out.view, dst, quad, x);
}
#endif

#if WANTED(append)
KERNEL(ITEMS) append(COPY_PARAMETERS) {
    OPEN_PLAN;
    const Quad quad = own_quad(&plan->out);
    if (quad.count == 0) return;
    PLAN View *view = &plan->out.view;
    const int to = offset_of(view, quad), first = offset_of(&plan->indices, quad), own_place = offset_of(&plan->places, quad);
    const bool together = plan->indices.column == 0 && plan->places.column == 0;
    const real4 x = read_quad(&plan->src, src, quad);
    ROLLED for (int i = 0; i < (together ? 1 : quad.count); i++) {
        const ulong shift = (ulong)load_index(plan->indices.type, indices, first + i * plan->indices.column) - plan->count;
        if (shift + own_place + i * plan->places.column >= plan->length) continue;
        const int at = to + (int)shift * plan->stride;
        if (together) write_any4(view, dst, at, 1, quad.count, x);
        else store1(view->type, dst, at + i * view->column, LANE(x, i));
    }
}
#endif
#endif

#if WANTED(argmax)
INLINE bool beats(real x, int place, real best, int best_place) {
    if (is_nan(x) != is_nan(best)) return is_nan(x);
    return x > best || (!(x < best) && place < best_place);
}

// `out` has a row for each line.
KERNEL(ITEMS) argmax(PLAN_PARAMETER, global const void *restrict src, global int *restrict dst) {
    OPEN_PLAN;
    local real leaders[ITEMS];
    local int places[ITEMS];
    const int size = plan->team_size, member = LOCAL_ID & (size - 1), line = GROUP_ID * (ITEMS / size) + LOCAL_ID / size;
    const Quad quad = quad_at(&plan->out, line, 0, 1);
    const int first = offset_of(&plan->src, quad), end = line < plan->out.rows ? plan->length : 0;
    real best = LOWEST;
    int best_place = INT_MAX;
    // Several loads are in flight at once; those past the end repeat the last.
    ROLLED for (int start = member; start < end; start += 8 * size) {
        real x[8];
        UNROLL for (int i = 0; i < 8; i++) x[i] = load1(plan->src.type, src, first + min(start + i * size, end - 1) * plan->stride);
        UNROLL for (int i = 0; i < 8; i++) {
            const int place = min(start + i * size, end - 1);
            if (beats(plan->sign * x[i], place, best, best_place)) best = plan->sign * x[i], best_place = place;
        }
    }
    ROLLED for (int distance = ITEMS / 2; distance > 0; distance /= 2) {
        leaders[LOCAL_ID] = best;
        places[LOCAL_ID] = best_place;
        barrier(CLK_LOCAL_MEM_FENCE);
        const int other = LOCAL_ID + distance;
        if (member + distance < size && beats(leaders[other], places[other], best, best_place)) {
            best = leaders[other], best_place = places[other];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (member == 0 && end > 0) dst[offset_of(&plan->out.view, quad)] = best_place;
}
#endif
