// What all kernels of attention share: who sees which key, and with what score.
//
// The queries of all heads that share a key head are its rows, heads fastest. A work-group takes some rows, and
// walks their keys in blocks: a running maximum and total stand in for the scores so far.

typedef struct {
    int batch, key_heads, sharers, queries, keys;
    int width, value_width;
    int causal;
    int factor[3]; // bits of floats that add up to it
    int softcap;   // bits of a float
    int splits;    // work-groups that share the keys of the same rows
    Heads query, key, value, dst, mask, lengths;
} Plan;
DEFINE_PLAN

#define ATTENTION_PARAMETERS                                                                              \
    PLAN_PARAMETER, global const void *restrict query, global const void *restrict key,                   \
        global const void *restrict value, global const void *restrict mask,                              \
        global const void *restrict lengths, global real4 *restrict parts, global void *restrict dst

// What one work-group does.
typedef struct {
    int entry, key_head, first_row;
    int length; // the keys that the entry has
    int end;    // those that any of the rows sees
} Task;

typedef struct {
    int head, query;
    int visible; // how many keys it sees
    bool exists; // if not, it repeats the last
} Row;

INLINE Row row_of(PLAN Plan *plan, const Task task, int index) {
    const int rows = plan->queries * plan->sharers;
    Row row;
    row.exists = task.first_row + index < rows;
    row.query = min(task.first_row + index, rows - 1);
    row.head = task.key_head * plan->sharers + take_digit(&row.query, plan->sharers);
    row.visible = task.length - (plan->causal ? plan->queries - 1 - row.query : 0);
    return row;
}

// The last rows see the most keys, so they go first.
INLINE Task task_of(PLAN Plan *plan, global const void *lengths, int number, int rows) {
    const int blocks = divide_up(plan->queries * plan->sharers, rows);
    Task task;
    task.first_row = (blocks - 1 - take_digit(&number, blocks)) * rows;
    task.key_head = take_digit(&number, plan->key_heads);
    task.entry = number;
    task.length = plan->keys;
    if (plan->lengths.type) {
        task.length = clamp(load_index(plan->lengths.type, lengths, number * plan->lengths.stride[0]), 0L, (long)plan->keys);
    }
    task.end = max(row_of(plan, task, rows - 1).visible, 0);
    return task;
}

INLINE real factor_of(PLAN Plan *plan) {
    return (real)as_float(plan->factor[0]) + ((real)as_float(plan->factor[1]) + (real)as_float(plan->factor[2]));
}

// Takes no Row: Oclgrind cannot run what passing one to a real call leaves behind.
INLINE_IF_BAKED real masked_score(PLAN Plan *plan, global const void *mask, int place, real product) {
    const real softcap = as_float(plan->softcap), x = product * factor_of(plan);
    const real score = softcap == 0 ? x : softcap * tanh(x / softcap);
    if (!plan->mask.type) return score;
    const real y = load1(plan->mask.type, mask, place);
    if (plan->mask.type >= S8) return y == 0 ? -INFINITY : score;
    return y == -INFINITY ? y : score + y;
}

// Minus infinity if the key is hidden.
INLINE real score_of(PLAN Plan *plan, global const void *mask, int entry, const Row row, int key, real product) {
    if (key >= row.visible) return -INFINITY;
    return masked_score(plan, mask, start_of(&plan->mask, entry, row.head, row.query) + key * plan->mask.stride[3], product);
}

// What scores are taken relative to, given the largest.
INLINE real pivot_of(real largest) { return largest == -INFINITY ? 0 : largest; }
