// Softmax, normalisation and reduction: a team of work-items takes the statistics of one line.
//
// A line is `rows_per_line` consecutive rows. With -DCACHED=n its n quads a member stay in registers,
// so that memory is read once; otherwise each pass reads them again.
//
// A long line is cut into parts, and takes two launches: the second joins the statistics of the parts.

enum { SOFTMAX = 1, LOG_SOFTMAX, CENTRED_NORM, RMS_NORM };
enum { WHOLE_LINES, MEASURE_PARTS, FINISH_PARTS };
enum { AS_IS, NEGATED, ABSOLUTE, SQUARED, ROOT, MEAN };

typedef struct {
    int kind, phase;
    int lines, rows_per_line;
    int quads;        // in a line
    int parts, turns; // each member takes `turns` quads of a part
    int team_size, interleaved_teams, interleaved_quads;
    int length;       // elements in a line
    int epsilon;      // bits of a float
    int maximum, before, after; // a reduction: how it joins, and what it does to terms and result
    int part_stride;
    View src;
    Output out;
} Plan;
DEFINE_PLAN

// What one work-item does.
typedef struct {
    Team team;
    int line, part;
    Quad first; // of the line
} Share;

INLINE Share own_share(PLAN Plan *plan) {
    Share share;
    share.team = join_team(plan->team_size, plan->interleaved_teams);
    int group = GROUP_ID;
    share.part = take_digit(&group, plan->parts);
    share.line = group * (ITEMS / plan->team_size) + share.team.number;
    share.first = quad_at(&plan->out, share.line * plan->rows_per_line, 0, 1);
    return share;
}

// The quad of a turn; its count is zero if there is none.
INLINE Quad turn_quad(PLAN Plan *plan, const Share share, int turn) {
    const int index = (share.part * plan->turns + turn) * plan->team_size + share.team.member;
    Quad quad = share.first;
    if (plan->rows_per_line == 1 && plan->src.vector) {
        quad.column = 4 * index;
    } else {
        int row = index;
        const int place = take_digit(&row, divide_up(plan->out.columns, 4));
        quad = nth_quad(&plan->out, plan->interleaved_quads, share.line * plan->rows_per_line + row, place);
    }
    if (share.line >= plan->lines || index >= plan->quads) quad.count = 0;
    return quad;
}

INLINE real4 read_turn(PLAN Plan *plan, global const void *src, const Quad quad) {
    return quad.count > 0 ? read_quad(&plan->src, src, quad) : 0;
}

INLINE real join_quad(bool maximum, real total, real4 x, int count) {
    UNROLL for (int i = 0; i < 4; i++) {
        if (i < count) total = join(maximum, total, LANE(x, i));
    }
    return total;
}

#ifdef CACHED
#define TURNS UNROLL for (int turn = 0; turn < CACHED; turn++)
#define VALUE cache[turn]
#else
#define TURNS UNROLL_PARTLY_IF_BAKED for (int turn = 0; turn < plan->turns; turn++)
#define VALUE read_turn(plan, src, quad)
#endif

// Runs `statement` for each `quad` of this work-item, with its elements in `x`.
#define FOR_EACH_QUAD(statement)                                                                          \
    TURNS {                                                                                               \
        const Quad quad = turn_quad(plan, share, turn);                                                   \
        const real4 x = VALUE;                                                                            \
        statement;                                                                                        \
    }

// Runs `statement` for this work-item's share of the parts, with centre, total and length in `part`.
#define FOR_EACH_PART(statement)                                                                          \
    for (int i = share.team.member; i < plan->parts && share.line < plan->lines; i += plan->team_size) {  \
        const real4 part = parts[i * plan->lines + share.line];                                           \
        statement;                                                                                        \
    }

#if WANTED(normalize_lines) && !defined WHOLE
// The total of a part, had it been taken about `centre`.
INLINE real recentred(bool softmax, real4 part, real centre) {
    const real distance = part.x - centre;
    if (softmax) return part.x == -INFINITY ? part.y : part.y * exp(distance);
    return part.y + part.z * distance * distance;
}

// Two passes of statistics, then the results. `dst` may be `src`.
KERNEL(ITEMS) normalize_lines(PLAN_PARAMETER, global const void *src, global real4 *parts, TARGET_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    local real scratch[ITEMS];
    const Share share = own_share(plan);
    const bool softmax = plan->kind <= LOG_SOFTMAX;
    const bool measuring = plan->phase == MEASURE_PARTS, finishing = plan->phase == FINISH_PARTS;
#ifdef CACHED
    real4 cache[CACHED];
    TURNS cache[turn] = read_turn(plan, src, turn_quad(plan, share, turn));
#endif

    real centre = softmax ? -INFINITY : 0, length = 0;
    if (finishing) FOR_EACH_PART(centre = join(softmax, centre, softmax ? part.x : part.x * part.z))
    else if (plan->kind != RMS_NORM) FOR_EACH_QUAD(centre = join_quad(softmax, centre, x, quad.count); length += quad.count)
    centre = team_join(softmax, share.team, scratch, centre);
    if (MAY_BE(measuring && plan->kind == CENTRED_NORM)) length = team_join(false, share.team, scratch, length);
    if (!measuring || plan->kind != CENTRED_NORM) length = plan->length;
    if (!softmax) centre /= length;

    // A part that is all masked out must add zero, not NaN.
    const real pivot = measuring && centre == -INFINITY ? 0 : centre;
    real total = 0;
    if (finishing) FOR_EACH_PART(total += recentred(softmax, part, centre))
    else FOR_EACH_QUAD(total = join_quad(false, total, softmax ? exp(x - pivot) : (x - centre) * (x - centre), quad.count))
    total = team_join(false, share.team, scratch, total);
    if (measuring) {
        if (share.line < plan->lines && share.team.member == 0) {
            parts[share.part * plan->lines + share.line] = (real4)(centre, total, length, 0);
        }
        return;
    }

    const bool logarithm = plan->kind == LOG_SOFTMAX;
    const real factor = logarithm ? log(total) : softmax ? 1 / total : rsqrt(total / plan->length + as_float(plan->epsilon));
    FOR_EACH_QUAD(if (quad.count > 0) {
        const real4 y = logarithm ? x - centre - factor : (softmax ? exp(x - centre) : x - centre) * factor;
        finish(&plan->out, target, quad, y);
    })
}
#endif

#if WANTED(reduce_lines)
// `out` describes `dst` as broadcast over each line.
KERNEL(ITEMS) reduce_lines(PLAN_PARAMETER, global const void *restrict src, global void *dst) {
    OPEN_PLAN;
    local real scratch[ITEMS];
    const Share share = own_share(plan);
    const int before = plan->before, after = plan->after;
    real total = plan->maximum ? LOWEST : 0, nans = 0;
    UNROLL_PARTLY_IF_BAKED for (int turn = 0; turn < plan->turns; turn++) {
        const Quad quad = turn_quad(plan, share, turn);
        real4 x = read_turn(plan, src, quad);
        x = before == NEGATED ? -x : before == ABSOLUTE ? (real4)(magnitude(x.x), magnitude(x.y), magnitude(x.z), magnitude(x.w))
          : before == SQUARED ? x * x : x;
        total = join_quad(plan->maximum, total, x, quad.count);
        if (plan->maximum && (is_nan(x.x) || is_nan(x.y) || is_nan(x.z) || is_nan(x.w))) nans = 1;
    }
    total = team_join(plan->maximum, share.team, scratch, total);
#ifndef WHOLE
    if (team_join(false, share.team, scratch, nans) > 0) total = NAN;
    if (after == ROOT) total = sqrt(total);
#endif
    if (share.line < plan->lines && share.team.member == 0) {
        const int type = plan->out.view.type, at = offset_of(&plan->out.view, share.first) + share.part * plan->part_stride;
        if (after == MEAN) store_mean(type, dst, at, total, plan->length);
        else store1(type, dst, at, after == NEGATED ? -total : total);
    }
}
#endif
