// Tensors of batch, heads, length and width.

typedef struct {
    int type;   // 0 if the operand is absent
    int vector; // four neighbours along the width can be moved at once
    int stride[4];
} Heads;

INLINE int start_of(PLAN Heads *heads, int entry, int head, int token) {
    return entry * heads->stride[0] + head * heads->stride[1] + token * heads->stride[2];
}

// Four elements of a row from `column` on, with zeros past its `width`.
INLINE real4 read_row4(PLAN Heads *heads, global const void *from, int start, int column, int width) {
    if (column >= width) return 0;
    if (heads->vector) return load4(heads->type, from, start + column);
    real4 x = 0;
    ROLLED for (int i = min(3, width - 1 - column); i >= 0; i--) {
        x = (real4)(load1(heads->type, from, start + (column + i) * heads->stride[3]), x.xyz);
    }
    return x;
}

INLINE_IF_BAKED void write_row4(PLAN Heads *heads, global void *to, int start, int column, int width, real4 x) {
    if (column >= width) return;
    if (heads->vector) store4(heads->type, to, start + column, x);
    else scatter4(heads->type, to, start + column * heads->stride[3], heads->stride[3], width - column, x);
}
