// The rotary embedding. A work-item turns one pair, or copies one of the elements that follow the pairs.

typedef struct {
    int extent[4]; // the last counts work-items
    int pairs, interleaved;
    int rows; // of the tables
    Heads src, dst;
    Heads cos, sin; // by entry, token, position and pair
    Heads positions;
} Plan;
DEFINE_PLAN

// `dst` may be `src`.
KERNEL(256) rotary(PLAN_PARAMETER, global const void *src, global const void *cosines, global const void *sines,
                   global const void *positions, global void *dst) {
    OPEN_PLAN;
    int entry = get_global_id(0);
    const int pair = take_digit(&entry, plan->extent[3]), head = take_digit(&entry, plan->extent[1]);
    const int token = take_digit(&entry, plan->extent[2]);
    if (entry >= plan->extent[0]) return;
    const int from = start_of(&plan->src, entry, head, token), to = start_of(&plan->dst, entry, head, token);
    const bool neighbours = plan->interleaved && pair < plan->pairs;
    const int first = neighbours ? 2 * pair : pair, second = first + (neighbours ? 1 : plan->pairs);
    real y = load1(plan->src.type, src, from + second * plan->src.stride[3]);
    if (pair < plan->pairs) {
        const ulong row = plan->positions.type ? load_index(plan->positions.type, positions, start_of(&plan->positions, entry, token, 0)) : 0;
        real c = NAN, s = NAN;
        if (row < plan->rows) {
            c = load1(plan->cos.type, cosines, start_of(&plan->cos, entry, token, row) + pair * plan->cos.stride[3]);
            s = load1(plan->sin.type, sines, start_of(&plan->sin, entry, token, row) + pair * plan->sin.stride[3]);
        }
        const real x = load1(plan->src.type, src, from + first * plan->src.stride[3]);
        store1(plan->dst.type, dst, to + first * plan->dst.stride[3], x * c - y * s);
        y = x * s + y * c;
    }
    store1(plan->dst.type, dst, to + second * plan->dst.stride[3], y);
}
