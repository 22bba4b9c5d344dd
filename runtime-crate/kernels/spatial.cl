// Pooling, resampling, and convolution with tiny groups. A work-item computes four channels of one pixel.
//
// Rows are pixels (width fastest, then images) and columns are channels.

#define ITEMS 128

#ifdef WHOLE
#define multiply_add(a, b, c) ((a) * (b) + (c))
#else
#define multiply_add fma
#endif

enum { POOL_MAX = 1, POOL_AVERAGE, POOL_AVERAGE_PADDED };
enum { NEAREST = 1, INTERPOLATE };

typedef struct {
    int type;
    int vector; // four neighbouring channels (output channels, for weights) can be read at once
    int outer, channel, spatial[3];
    int zero_point;
} Image;

typedef struct {
    int kind;
    int pixels_first; // neighbouring work-items take neighbouring pixels, not channels
    int group_inputs, group_outputs;
    Window window;
    Image src, weights;
    Output out;
} Plan;
DEFINE_PLAN

typedef struct {
    Quad quad;
    Point pixel;
    int image, row;
} Place;

// With -DSTRIP=n a work-item takes n pixels, one below another, and its place is the first.
#ifndef STRIP
#define STRIP 1
#endif

INLINE bool own_place(PLAN Plan *plan, Place *place) {
    PLAN int *result = plan->window.result;
    const int quads = divide_up(plan->out.columns, 4), strips = divide_up(result[1], STRIP);
    int number = get_global_id(0), index = 0;
    if (!plan->pixels_first) index = take_digit(&number, quads);
    const int x = take_digit(&number, result[0]), y = take_digit(&number, strips) * STRIP, z = take_digit(&number, result[2]);
    if (plan->pixels_first) index = take_digit(&number, quads);
    const Point pixel = {{x, y, z}};
    place->row = ((number * result[2] + z) * result[1] + y) * result[0] + x;
    place->quad = quad_at(&plan->out, place->row, 4 * index, 1);
    place->pixel = pixel;
    place->image = number;
    return place->row < plan->out.rows;
}

INLINE real4 read_channels(PLAN Image *image, global const void *from, int at, int stride, int count) {
    return image->vector ? load4(image->type, from, at) : gather4(image->type, from, at, stride, count);
}

INLINE int pixel_offset(PLAN Plan *plan, const Place place, const Point point) {
    return place.image * plan->src.outer + point_offset(point, plan->src.spatial);
}

INLINE real4 read_pixel(PLAN Plan *plan, global const void *src, const Place place, const Point point) {
    const int at = pixel_offset(plan, place, point) + place.quad.column * plan->src.channel;
    return read_channels(&plan->src, src, at, plan->src.channel, place.quad.count);
}

// Loops over `tap`. Short rows of taps are left to the compiler to unroll.
#define FOR_EACH_TAP                                                                                      \
    Point tap;                                                                                            \
    for (tap.at[2] = 0; tap.at[2] < plan->window.taps[2]; tap.at[2]++)                                    \
        for (tap.at[1] = 0; tap.at[1] < plan->window.taps[1]; tap.at[1]++)                                \
            for (tap.at[0] = 0; tap.at[0] < plan->window.taps[0]; tap.at[0]++)

#if WANTED(pool)
KERNEL(ITEMS) pool(PLAN_PARAMETER, global const void *restrict src, global void *dst) {
    OPEN_PLAN;
    Place place;
    if (!own_place(plan, &place)) return;
    const bool maximum = plan->kind == POOL_MAX;
    const real4 neutral = maximum ? LOWEST : 0;
    real4 total = neutral;
    int count = 0;
    FOR_EACH_TAP {
        Point point;
        const bool inside = source_point(&plan->window, place.pixel, tap, &point);
        const real4 x = inside ? read_pixel(plan, src, place, point) : neutral;
        total = maximum ? (real4)(larger(total.x, x.x), larger(total.y, x.y), larger(total.z, x.z), larger(total.w, x.w))
                        : total + x;
        count += inside;
    }
    if (plan->kind == POOL_AVERAGE_PADDED) count = plan->window.taps[0] * plan->window.taps[1] * plan->window.taps[2];
#ifdef WHOLE
    PLAN View *view = &plan->out.view;
    for (int i = 0; i < place.quad.count && !maximum; i++) {
        store_mean(view->type, dst, offset_of(view, place.quad) + i * view->column, LANE(total, i), max(count, 1));
    }
    if (!maximum) return;
#endif
    if (!maximum) total /= max(count, 1);
    write_quad(&plan->out.view, dst, place.quad, total);
}
#endif

#if WANTED(resample)
KERNEL(ITEMS) resample(PLAN_PARAMETER, global const void *restrict src, global void *dst) {
    OPEN_PLAN;
    Place place;
    if (!own_place(plan, &place)) return;
    // Positions are exact fractions, in units of half a result pixel.
    Point first;
    real near[3], far[3];
    UNROLL for (int axis = 0; axis < 3; axis++) {
        const long inputs = plan->window.source[axis], outputs = plan->window.result[axis], unit = 2 * outputs;
        long position = (2 * (long)place.pixel.at[axis] + 1) * inputs;
        if (plan->kind == INTERPOLATE) position = clamp(position - outputs, 0L, (inputs - 1) * unit);
        first.at[axis] = (ulong)position / (ulong)unit;
        const long fraction = plan->kind == INTERPOLATE ? position - first.at[axis] * unit : 0;
        near[axis] = fraction == 0 ? 1 : (real)(unit - fraction) / (real)unit;
        far[axis] = (real)fraction / (real)unit;
    }
    real4 total = 0;
    UNROLL_IF_BAKED for (int corner = 0; corner < (plan->kind == INTERPOLATE ? 8 : 1); corner++) {
        Point point = first;
        real weight = 1;
        UNROLL for (int axis = 0; axis < 3; axis++) {
            const int step = corner >> axis & 1;
            point.at[axis] += step;
            weight *= step ? far[axis] : near[axis];
        }
        if (weight != 0) total += weight * read_pixel(plan, src, place, point);
    }
    write_quad(&plan->out.view, dst, place.quad, total);
}
#endif

#if WANTED(convolve)
// Sums of 8-bit products are exact in floats while they have at most 256 terms, which the host ensures.
KERNEL(ITEMS) convolve(PLAN_PARAMETER, global const void *restrict src, global const void *restrict weights, TARGET_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    Place place;
    if (!own_place(plan, &place)) return;
    const int channel = place.quad.column, last = plan->out.columns - 1;
    const bool depthwise = plan->group_inputs == 1 && plan->group_outputs == 1;
    const int4 group = min(channel + (int4)(0, 1, 2, 3), (int4)last) / plan->group_outputs;
    real4 total = 0;
    FOR_EACH_TAP {
        Point point;
        const bool inside = source_point(&plan->window, place.pixel, tap, &point);
        for (int input = 0; input < plan->group_inputs; input++) {
            const int weight_at = channel * plan->weights.outer + input * plan->weights.channel + point_offset(tap, plan->weights.spatial);
            real4 x = 0, weight = 0;
            if (inside) {
                const int4 at = pixel_offset(plan, place, point) + (group * plan->group_inputs + input) * plan->src.channel;
                const int type = plan->src.type;
                x = depthwise ? read_pixel(plan, src, place, point)
                              : (real4)(load1(type, src, at.x), load1(type, src, at.y), load1(type, src, at.z), load1(type, src, at.w));
                x -= plan->src.zero_point;
                weight = read_channels(&plan->weights, weights, weight_at, plan->weights.outer, place.quad.count);
                weight -= plan->weights.zero_point;
            }
            total = multiply_add(x, weight, total);
        }
    }
    finish(&plan->out, target, place.quad, total);
}
#endif

#if STRIP > 1
// Depthwise convolution. The windows of a strip overlap, in SPAN source pixels for each column of taps.
KERNEL(ITEMS) convolve_strips(PLAN_PARAMETER, global const void *restrict src, global const void *restrict weights, TARGET_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    PLAN Window *window = &plan->window;
    Place place;
    if (!own_place(plan, &place)) return;
    real4 totals[STRIP];
    UNROLL for (int i = 0; i < STRIP; i++) totals[i] = 0;
    UNROLL_PARTLY_IF_BAKED for (int column = 0; column < window->taps[0] * window->taps[2]; column++) {
        Point tap = {{column % window->taps[0], 0, column / window->taps[0]}};
        real4 x[SPAN];
        // The host ensures that taps are one row apart.
        UNROLL for (tap.at[1] = 0; tap.at[1] < SPAN; tap.at[1]++) {
            Point point;
            const bool inside = source_point(window, place.pixel, tap, &point);
            x[tap.at[1]] = inside ? read_pixel(plan, src, place, point) - plan->src.zero_point : 0;
        }
        UNROLL for (tap.at[1] = 0; tap.at[1] < window->taps[1]; tap.at[1]++) {
            const int at = place.quad.column * plan->weights.outer + point_offset(tap, plan->weights.spatial);
            const real4 weight = read_channels(&plan->weights, weights, at, plan->weights.outer, place.quad.count);
            UNROLL for (int i = 0; i < STRIP; i++) {
                totals[i] = multiply_add(x[i * window->stride[1] + tap.at[1]], weight - plan->weights.zero_point, totals[i]);
            }
        }
    }
    UNROLL for (int i = 0; i < STRIP; i++) {
        if (place.pixel.at[1] + i >= window->result[1]) break;
        finish(&plan->out, target, quad_at(&plan->out, place.row + i * window->result[0], place.quad.column, 1), totals[i]);
    }
}
#endif
