// Attention on Hopper's tensor cores. Always built with an open plan.
//
// A team of four warps has 64 of the work-group's ROWS, and walks the keys in blocks of KEYS. Each turn has two
// halves: the tensor cores make the scores of one block and add the values of the block before, and then the warps
// weigh those scores. A second team runs half a turn behind, so that the tensor cores always have work.
//
// The last team copies the keys, two blocks ahead, into two buffers. The first copies the values, one block ahead,
// into three. Heads lie in panels of 64 columns, with zeros up to WIDTH or VALUE_WIDTH.
//
// With IS_PLAIN a score is only a positive multiple of its product, and that factor joins the exponent's.

#define ITEMS (2 * ROWS)
#define ROWS_PER_PASS (ITEMS / 8)
#define BYTES_QUERIES (ROWS * 2 * (WIDTH > VALUE_WIDTH ? WIDTH : VALUE_WIDTH))
#define BYTES_KEYS (KEYS * 2 * WIDTH)
#define BYTES_VALUES (KEYS * 2 * VALUE_WIDTH)

#define NEW_SCORE(i) "=f"(scores[i])
#define SCORE(i) "+f"(scores[i])
#define SUM(i) "+f"(sums[i])

INLINE uint packed(float low, float high) {
    uint pair;
    asm(PACK : "=r"(pair) : "f"(low), "f"(high));
    return pair;
}

INLINE float two_to(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// From another of the four work-items that share a row.
INLINE float from_neighbour(float x, int distance) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+f"(x) : "r"(distance));
    return x;
}

// This work-item's chunk of each panel of one row.
INLINE void copy_row(uint to, int panel_rows, global const ushort *from, int width, int padded_width, bool wanted) {
    UNROLL for (int panel = 0; panel < padded_width; panel += 64) {
        const bool inside = panel + 64 <= width || panel + LOCAL_ID % 8u * 8 < width;
        copy_chunk(to + panel * 2 * panel_rows, (global const uchar *)(from + (inside ? panel + LOCAL_ID % 8u * 8 : 0)), wanted && inside);
    }
}

// So many work-items copy a block of a head. Rows from `end` on become zeros.
INLINE void copy_block(uint to, global const ushort *head, int stride, int first, int end, int width, int padded_width, int items) {
    const int own = LOCAL_ID % (uint)items / 8;
    to += swizzled(own, LOCAL_ID % 8u);
    head += (first + own) * stride;
    if (first + KEYS <= end) {
        UNROLL for (int pass = 0; pass < KEYS; pass += items / 8) copy_row(to + pass * 128, KEYS, head + pass * stride, width, padded_width, true);
    } else if (first < end) {
        ROLLED for (int pass = 0; pass < KEYS; pass += items / 8) {
            copy_row(to + pass * 128, KEYS, head + pass * stride, width, padded_width, first + own + pass < end);
        }
    }
}

// The teams meet at different places of the code, which `barrier` does not allow.
#define MEET asm volatile("barrier.sync 1, %0;" ::"n"(ITEMS) : "memory")

INLINE void publish_copies(void) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    asm volatile(SM90A "fence.proxy.async.shared::cta;" ::: "memory");
    MEET;
}

INLINE void start_scores(PLAN Plan *plan, uint queries, uint keys, float *scores) {
    const ulong a = descriptor(queries, ROWS), b = descriptor(keys, KEYS);
    asm volatile(SM90A "wgmma.fence.sync.aligned;" ::: "memory");
    asm volatile(SM90A FIRST_SCORES : SUMS_OF(KEYS, NEW_SCORE) : "l"(a), "l"(b) : "memory");
    UNROLL for (int step = 1; step < WIDTH / 16; step++) {
        if (16 * step >= plan->width) continue;
        const int panel = step / 4 * 8, within = step % 4 * 2;
        asm volatile(SM90A MORE_SCORES : SUMS_OF(KEYS, SCORE) : "l"(a + panel * ROWS + within), "l"(b + panel * KEYS + within) : "memory");
    }
    asm volatile(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

INLINE void start_values(uint values, const uint *powers, float *sums) {
    const ulong b = descriptor(values, KEYS);
    asm volatile(SM90A "wgmma.fence.sync.aligned;" : SUMS_OF(VALUE_WIDTH, SUM)::"memory");
    UNROLL for (int step = 0; step < KEYS / 16; step++) {
        const uint *a = powers + 4 * step;
        asm volatile(SM90A ADD_VALUES : SUMS_OF(VALUE_WIDTH, SUM) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b + step * 128) : "memory");
    }
    asm volatile(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

// A work-item has two rows, eight apart. Of each four scores or sums, the first two are the first row's.
#define ROW_OF(i) ((i) / 2 % 2)
#define COLUMN_OF(i) ((i) / 4 * 8 + (i) % 2)

typedef struct {
    float largest[2], total[2], kept[2];
} Weights;

// Turns products into powers.
INLINE void weigh(PLAN Plan *plan, global const void *mask, const Task task, const Row *rows, int first, bool hides_keys,
                  float *scores, Weights *weights) {
    first += LOCAL_ID % 4u * 2;
    if (!IS_PLAIN) {
        UNROLL for (int i = 0; i < KEYS / 2; i++) scores[i] = score_of(plan, mask, task.entry, rows[ROW_OF(i)], first + COLUMN_OF(i), scores[i]);
    } else if (hides_keys) {
        UNROLL for (int i = 0; i < KEYS / 2; i++) scores[i] = COLUMN_OF(i) < rows[ROW_OF(i)].visible - first ? scores[i] : -INFINITY;
    }
    const float factor = M_LOG2E_F * (IS_PLAIN ? factor_of(plan) : 1);
    float largest[4] = {weights->largest[0], -INFINITY, weights->largest[1], -INFINITY}, pivot[2], total[4] = {0};
    UNROLL for (int i = 0; i < KEYS / 2; i++) largest[i % 4] = fmax(largest[i % 4], scores[i]);
    UNROLL for (int row = 0; row < 2; row++) {
        float most = fmax(largest[2 * row], largest[2 * row + 1]);
        most = fmax(most, from_neighbour(most, 1));
        most = fmax(most, from_neighbour(most, 2));
        pivot[row] = pivot_of(most);
        weights->kept[row] = two_to((weights->largest[row] - pivot[row]) * factor);
        weights->largest[row] = most;
    }
    UNROLL for (int i = 0; i < KEYS / 2; i++) {
        // A mask may make scores so large that the product of the pivot would be rounded too far.
        scores[i] = two_to(IS_PLAIN ? fma(scores[i], factor, -pivot[ROW_OF(i)] * factor) : (scores[i] - pivot[ROW_OF(i)]) * factor);
        total[i % 4] += scores[i];
    }
    UNROLL for (int row = 0; row < 2; row++) weights->total[row] = fma(weights->total[row], weights->kept[row], total[2 * row] + total[2 * row + 1]);
}

// The results leave through the warp's own rows of the queries, to reach whole lines of global memory.
INLINE void store_rows(PLAN Plan *plan, global ushort *dst, const Task task, uint staging, const float *sums) {
    const uint lane = LOCAL_ID % 32u, first = LOCAL_ID / 32u * 16;
    UNROLL for (int i = 0; i < VALUE_WIDTH / 2; i += 2) {
        const uint at = staging + i / 32 * ROWS * 128 + swizzled(first + lane / 4 + 8 * ROW_OF(i), i / 4) + lane % 4 * 4;
        asm volatile("st.shared.b32 [%0], %1;" ::"r"(at), "r"(packed(sums[i], sums[i + 1])) : "memory");
    }
    SYNC_WARP;
    UNROLL for (int pass = 0; pass < 16; pass += 4) {
        const uint index = first + pass + lane / 8;
        const Row row = row_of(plan, task, index);
        UNROLL for (int panel = 0; panel < VALUE_WIDTH; panel += 64) {
            uint a, b, c, d;
            asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                         : "r"(staging + panel * 2 * ROWS + swizzled(index, lane % 8)) : "memory");
            const int column = panel + lane % 8 * 8, start = start_of(&plan->dst, task.entry, row.head, row.query);
            if (row.exists && column < plan->value_width) VECTOR_AT(uint4, ushort, dst, start + column) = (uint4)(a, b, c, d);
        }
    }
}

KERNEL(ITEMS) attend(ATTENTION_PARAMETERS) {
    OPEN_PLAN;
    local uint4 memory[(BYTES_QUERIES + 2 * BYTES_KEYS + 3 * BYTES_VALUES + 1024) / 16];
    const uint queries = aligned_address(memory), keys = queries + BYTES_QUERIES, values = keys + 2 * BYTES_KEYS;
    const Task task = task_of(plan, lengths, GROUP_ID, ROWS);
    UNROLL for (int pass = 0; pass < ROWS; pass += ROWS_PER_PASS) {
        const Row row = row_of(plan, task, pass + LOCAL_ID / 8u);
        global const ushort *from = (global const ushort *)query + start_of(&plan->query, task.entry, row.head, row.query);
        copy_row(queries + swizzled(LOCAL_ID / 8u, LOCAL_ID % 8u) + pass * 128, ROWS, from, plan->width, WIDTH, true);
    }
    global const ushort *own_keys = (global const ushort *)key + start_of(&plan->key, task.entry, task.key_head, 0);
    global const ushort *own_values = (global const ushort *)value + start_of(&plan->value, task.entry, task.key_head, 0);
    copy_block(keys, own_keys, plan->key.stride[2], 0, task.end, plan->width, WIDTH, ITEMS);
    const bool is_first = LOCAL_ID < 128, is_last = LOCAL_ID >= ITEMS - 128;
    // The values from `first` on, and the keys of the block after them.
#define COPY_AHEAD(first, key_buffer, value_buffer)                                                                       \
    if (is_last) copy_block(keys + (key_buffer) * BYTES_KEYS, own_keys, plan->key.stride[2], (first) + KEYS, task.end,    \
                            plan->width, WIDTH, 128);                                                                     \
    if (is_first) copy_block(values + (value_buffer) * BYTES_VALUES, own_values, plan->value.stride[2], first, task.end,  \
                             plan->value_width, VALUE_WIDTH, 128)
    asm volatile("cp.async.commit_group;" ::: "memory");
    COPY_AHEAD(0, 1, 0);
    asm volatile("cp.async.commit_group;" ::: "memory");

    const int index = LOCAL_ID / 32u * 16 + LOCAL_ID % 32u / 4, least_visible = row_of(plan, task, 0).visible;
    const Row rows[2] = {row_of(plan, task, index), row_of(plan, task, index + 8)};
    const uint own_queries = queries + LOCAL_ID / 128u * 64 * 128;
    float scores[KEYS / 2], sums[VALUE_WIDTH / 2];
    uint powers[KEYS / 4], key_buffer = 0, value_buffer = 0;
    Weights weights = {{-INFINITY, -INFINITY}};
    UNROLL for (int i = 0; i < VALUE_WIDTH / 2; i++) sums[i] = 0;
#define NARROW_POWERS UNROLL for (int i = 0; i < KEYS / 4; i++) powers[i] = packed(scores[2 * i], scores[2 * i + 1])

    asm volatile("cp.async.wait_group 1;" ::: "memory");
    asm volatile(SM90A "fence.proxy.async.shared::cta;" ::: "memory");
    MEET;
    if (!is_first) MEET;
    start_scores(plan, own_queries, keys, scores);
    asm volatile(SM90A "wgmma.wait_group.sync.aligned 0;" : SUMS_OF(KEYS, SCORE)::"memory");
    publish_copies();
    COPY_AHEAD(KEYS, 0, 1);
    weigh(plan, mask, task, rows, 0, KEYS > least_visible, scores, &weights);
    NARROW_POWERS;
    ROLLED for (int first = KEYS; first < task.end; first += KEYS) {
        if (ROWS > 64) MEET;
        key_buffer ^= 1;
        start_scores(plan, own_queries, keys + key_buffer * BYTES_KEYS, scores);
        UNROLL for (int i = 0; i < VALUE_WIDTH / 2; i++) sums[i] *= weights.kept[ROW_OF(i)];
        start_values(values + value_buffer * BYTES_VALUES, powers, sums);
        asm volatile(SM90A "wgmma.wait_group.sync.aligned 1;" : SUMS_OF(KEYS, SCORE)::"memory");
        publish_copies();
        COPY_AHEAD(first + KEYS, key_buffer, value_buffer == 0 ? 2 : value_buffer - 1);
        value_buffer = value_buffer == 2 ? 0 : value_buffer + 1;
        weigh(plan, mask, task, rows, first, first + KEYS > least_visible, scores, &weights);
        asm volatile(SM90A "wgmma.wait_group.sync.aligned 0;" : SUMS_OF(VALUE_WIDTH, SUM)::"memory");
        // Keeps the new powers out of the registers that the tensor cores were still reading.
        asm volatile("" : SUMS_OF(KEYS, SCORE)::"memory");
        NARROW_POWERS;
    }
    if (!is_last) MEET;
    UNROLL for (int i = 0; i < VALUE_WIDTH / 2; i++) sums[i] *= weights.kept[ROW_OF(i)];
    start_values(values + value_buffer * BYTES_VALUES, powers, sums);
    float total[2];
    UNROLL for (int row = 0; row < 2; row++) {
        total[row] = weights.total[row] + from_neighbour(weights.total[row], 1);
        total[row] += from_neighbour(total[row], 2);
    }
    asm volatile(SM90A "wgmma.wait_group.sync.aligned 0;" : SUMS_OF(VALUE_WIDTH, SUM)::"memory");
    UNROLL for (int i = 0; i < VALUE_WIDTH / 2; i++) sums[i] = total[ROW_OF(i)] == 0 ? 0 : sums[i] * (1 / total[ROW_OF(i)]);

    if (plan->dst.vector) return store_rows(plan, dst, task, queries, sums);
    UNROLL for (int i = 0; i < VALUE_WIDTH / 2; i++) {
        const Row row = rows[ROW_OF(i)];
        const int column = COLUMN_OF(i) + LOCAL_ID % 4u * 2, start = start_of(&plan->dst, task.entry, row.head, row.query);
        if (row.exists && column < plan->value_width) store1(plan->dst.type, dst, start + column * plan->dst.stride[3], sums[i]);
    }
}
