// The portable attention. A work-group makes up to COLUMNS columns of its rows' results.

#define COLUMNS 128

// Takes one block even if it is empty: a single block that may be skipped has barriers in a branch, which aborts PoCL 6.
#define EACH_BLOCK(first, start, end, step) ROLLED for (int first = (start); first < max(end, (start) + 1); first += step)

// Zeros for a row that has seen no key.
INLINE void store_results(PLAN Plan *plan, global void *dst, int entry, const Row row, int column, real4 sums, real total) {
    if (!row.exists) return;
    const int start = start_of(&plan->dst, entry, row.head, row.query);
    write_row4(&plan->dst, dst, start, column, plan->value_width, total == 0 ? (real4)0 : sums / total);
}

// A row of the keys or of the values; zeros past `end`.
INLINE real4 read_key4(PLAN Heads *heads, global const void *from, const Task task, int key, int end, int column, int width) {
    return read_row4(heads, from, start_of(heads, task.entry, task.key_head, min(key, end - 1)), column, key < end ? width : 0);
}

INLINE real4 read_query4(PLAN Plan *plan, global const void *query, const Task task, int index, int column) {
    const Row row = row_of(plan, task, index);
    return read_row4(&plan->query, query, start_of(&plan->query, task.entry, row.head, row.query), column, plan->width);
}

// A part has, for each row, its largest score and its total in one quad, and then its sums.
INLINE int part_of(PLAN Plan *plan, int row, int split) {
    return (row * plan->splits + split) * (1 + divide_up(plan->value_width, 4));
}

#if WANTED(attend_few)
#define FEW 8
#define KEYS 128

// For decoding. A work-item has one key, then one quad of columns for a quarter of the keys.
KERNEL(KEYS) attend_few(ATTENTION_PARAMETERS) {
    OPEN_PLAN;
    local real4 quads[KEYS];
    local real powers[FEW][KEYS], shares[KEYS], largests[FEW], totals[FEW], kept[FEW];
    int number = GROUP_ID;
    const int split = take_digit(&number, plan->splits);
    const int column = take_digit(&number, divide_up(plan->value_width, COLUMNS)) * COLUMNS + LOCAL_ID % 32 * 4;
    const Task task = task_of(plan, lengths, number, FEW);
    const int rows = min(FEW, plan->queries * plan->sharers - task.first_row), range = divide_up(task.end, plan->splits);
    const int end = min(task.end, (split + 1) * range), team = LOCAL_ID / 16, member = LOCAL_ID % 16;

    real4 sums[FEW];
    UNROLL for (int row = 0; row < FEW; row++) sums[row] = 0;
    real largest = -INFINITY, total = 0;
    EACH_BLOCK(first, split * range, end, KEYS) {
        real products[FEW] = {0};
        ROLLED for (int start = 0; start < plan->width; start += 64) {
            quads[LOCAL_ID] = read_query4(plan, query, task, team, start + 4 * member);
            barrier(CLK_LOCAL_MEM_FENCE);
            _Pragma("unroll 4") for (int i = 0; i < 16; i++) {
                const real4 x = read_key4(&plan->key, key, task, first + LOCAL_ID, end, start + 4 * i, plan->width);
                UNROLL for (int row = 0; row < FEW; row++) {
                    if (row < rows) products[row] += dot(x, quads[16 * row + i]);
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        UNROLL for (int row = 0; row < FEW; row++) {
            const bool counts = row < rows && first + LOCAL_ID < end;
            powers[row][LOCAL_ID] = counts ? score_of(plan, mask, task.entry, row_of(plan, task, row), first + LOCAL_ID, products[row]) : -INFINITY;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        // Sixteen work-items weigh a row.
        const real before = largest;
        for (int i = member; i < KEYS; i += 16) largest = fmax(largest, powers[team][i]);
        shares[LOCAL_ID] = largest;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 16; i++) largest = fmax(largest, shares[16 * team + i]);
        const real pivot = pivot_of(largest), share = exp(before - pivot);
        total *= share;
        for (int i = member; i < KEYS; i += 16) total += powers[team][i] = exp(powers[team][i] - pivot);
        if (member == 0) kept[team] = share;
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL for (int row = 0; row < FEW; row++) sums[row] *= kept[row];
        _Pragma("unroll 4") for (int i = LOCAL_ID / 32; i < min(KEYS, end - first); i += 4) {
            const real4 x = read_key4(&plan->value, value, task, first + i, end, column, plan->value_width);
            UNROLL for (int row = 0; row < FEW; row++) {
                if (row < rows) sums[row] += powers[row][i] * x;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    shares[LOCAL_ID] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member == 0) {
        for (int i = 1; i < 16; i++) total += shares[LOCAL_ID + i];
        totals[team] = total;
        largests[team] = largest;
    }
    ROLLED for (int index = 0; index < rows; index++) {
        quads[LOCAL_ID] = sums[0];
        UNROLL for (int row = 1; row < FEW; row++) sums[row - 1] = sums[row];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LOCAL_ID < 32 && column < plan->value_width) {
            const real4 x = quads[LOCAL_ID] + quads[LOCAL_ID + 32] + quads[LOCAL_ID + 64] + quads[LOCAL_ID + 96];
            const int row = (task.entry * plan->key_heads + task.key_head) * plan->queries * plan->sharers + task.first_row + index;
            if (plan->splits == 1) {
                store_results(plan, dst, task.entry, row_of(plan, task, index), column, x, totals[index]);
            } else {
                parts[part_of(plan, row, split) + 1 + column / 4] = x;
                if (column == 0) parts[part_of(plan, row, split)] = (real4)(largests[index], totals[index], 0, 0);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
#endif

#if WANTED(join_parts)
KERNEL(128) join_parts(PLAN_PARAMETER, global const real4 *restrict parts, global void *restrict dst) {
    OPEN_PLAN;
    int row = get_global_id(0);
    const int quad = take_digit(&row, divide_up(plan->value_width, 4));
    Task task = {row};
    task.first_row = take_digit(&task.entry, plan->queries * plan->sharers);
    task.key_head = take_digit(&task.entry, plan->key_heads);
    if (task.entry >= plan->batch) return;
    real largest = -INFINITY, total = 0;
    for (int split = 0; split < plan->splits; split++) largest = fmax(largest, parts[part_of(plan, row, split)].x);
    real4 sums = 0;
    for (int split = 0; split < plan->splits; split++) {
        global const real4 *part = parts + part_of(plan, row, split);
        const real share = exp(part->x - pivot_of(largest));
        total += share * part->y;
        sums += share * part[1 + quad];
    }
    store_results(plan, dst, task.entry, row_of(plan, task, 0), 4 * quad, sums, total);
}
#endif

#if WANTED(attend_many) && defined FLOAT
#define SIDE 64
#define DEPTH 16
// In quads; one spare keeps transposing stores off each other's banks.
#define PITCH (SIDE / 4 + 1)

INLINE void stash_down(local float4 *slice, int line, int k, float4 x) {
    UNROLL for (int i = 0; i < 4; i++) ((local float *)(slice + (k + i) * PITCH))[line] = LANE(x, i);
}

// For prompts: two tiled products. A work-item has four rows, one in each lane, by four keys or eight columns.
KERNEL(256) attend_many(ATTENTION_PARAMETERS) {
    OPEN_PLAN;
    local float4 slices[2 * DEPTH * PITCH], powers[SIDE * PITCH];
    int number = GROUP_ID;
    const int first_column = take_digit(&number, divide_up(plan->value_width, COLUMNS)) * COLUMNS;
    const Task task = task_of(plan, lengths, number, SIDE);
    const int team = LOCAL_ID / 16, member = LOCAL_ID % 16, line = LOCAL_ID / 4, along = LOCAL_ID % 4 * 4;
    const bool is_wide = plan->value_width - first_column > 64;
    const Row own = row_of(plan, task, line);
    const int query_start = start_of(&plan->query, task.entry, own.head, own.query);
    const int least_visible = plan->mask.type || plan->softcap ? 0 : row_of(plan, task, 0).visible;

    float4 sums[8], largest = -INFINITY, total = 0;
    UNROLL for (int i = 0; i < 8; i++) sums[i] = 0;
    EACH_BLOCK(first, 0, task.end, SIDE) {
        float4 scores[4] = {(float4)0, (float4)0, (float4)0, (float4)0};
        ROLLED for (int start = along; start - along < plan->width; start += DEPTH) {
            stash_down(slices, line, along, read_row4(&plan->query, query, query_start, start, plan->width));
            stash_down(slices + DEPTH * PITCH, line, along, read_key4(&plan->key, key, task, first + line, task.end, start, plan->width));
            barrier(CLK_LOCAL_MEM_FENCE);
            UNROLL for (int k = 0; k < DEPTH; k++) {
                const float4 rows = slices[k * PITCH + team], keys = slices[(DEPTH + k) * PITCH + member];
                UNROLL for (int j = 0; j < 4; j++) scores[j] = fma(rows, (float4)LANE(keys, j), scores[j]);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (first + SIDE <= least_visible) {
            UNROLL for (int j = 0; j < 4; j++) scores[j] *= factor_of(plan);
        } else ROLLED for (int i = 0; i < 4; i++) {
            const Row row = row_of(plan, task, 4 * team + i);
            UNROLL for (int j = 0; j < 4; j++) {
                scores[j] = (float4)(scores[j].yzw, score_of(plan, mask, task.entry, row, first + 4 * member + j, scores[j].x));
            }
        }
        slices[LOCAL_ID] = fmax(fmax(scores[0], scores[1]), fmax(scores[2], scores[3]));
        barrier(CLK_LOCAL_MEM_FENCE);
        const float4 before = largest;
        UNROLL for (int i = 0; i < 16; i++) largest = fmax(largest, slices[16 * team + i]);
        const float4 pivot = (float4)(pivot_of(largest.x), pivot_of(largest.y), pivot_of(largest.z), pivot_of(largest.w));
        const float4 share = exp(before - pivot);
        total *= share;
        UNROLL for (int i = 0; i < 8; i++) sums[i] *= share;
        UNROLL for (int j = 0; j < 4; j++) total += powers[(4 * member + j) * PITCH + team] = exp(scores[j] - pivot);
        barrier(CLK_LOCAL_MEM_FENCE);

        ROLLED for (int start = 0; start < SIDE; start += DEPTH) {
            ROLLED for (int side = 0; side <= is_wide; side++) {
                const int column = first_column + 64 * side + 4 * member;
                slices[(side * DEPTH + team) * PITCH + member] =
                    read_key4(&plan->value, value, task, first + start + team, task.end, column, plan->value_width);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            UNROLL for (int side = 0; side < 2; side++) {
                if (side > is_wide) continue;
                UNROLL for (int k = 0; k < DEPTH; k++) {
                    const float4 rows = powers[(start + k) * PITCH + team], columns = slices[(side * DEPTH + k) * PITCH + member];
                    UNROLL for (int j = 0; j < 4; j++) sums[4 * side + j] = fma(rows, (float4)LANE(columns, j), sums[4 * side + j]);
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }

    slices[LOCAL_ID] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0;
    UNROLL for (int i = 0; i < 16; i++) total += slices[16 * team + i];
    ROLLED for (int i = 0; i < 4; i++) {
        const Row row = row_of(plan, task, 4 * team + i);
        UNROLL for (int side = 0; side < 2; side++) {
            const float4 x = (float4)(sums[4 * side].x, sums[4 * side + 1].x, sums[4 * side + 2].x, sums[4 * side + 3].x);
            store_results(plan, dst, task.entry, row, first_column + 64 * side + 4 * member, x, total.x);
        }
        UNROLL for (int j = 0; j < 8; j++) sums[j] = sums[j].yzwx;
        total = total.yzwx;
    }
}
#endif
