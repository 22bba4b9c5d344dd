// A sliding window over three spatial axes (width first), shared by convolution and pooling.

typedef struct {
    int source[3], result[3], taps[3];
    int stride[3], dilation[3], padding[3];
    int upsampling[3]; // the stride of a deconvolution: only every such position holds a source pixel
} Window;

typedef struct {
    int at[3];
} Point;

// Takes the three spatial digits off `number`.
INLINE Point take_point(int *number, PLAN int *extent) {
    Point point;
    UNROLL for (int axis = 0; axis < 3; axis++) point.at[axis] = take_digit(number, extent[axis]);
    return point;
}

INLINE int point_offset(const Point point, PLAN int *stride) {
    return point.at[0] * stride[0] + point.at[1] * stride[1] + point.at[2] * stride[2];
}

// Finds the source pixel under `tap` of the window of `pixel`. False where there is only padding.
INLINE bool source_point(PLAN Window *window, const Point pixel, const Point tap, Point *source) {
    bool inside = true;
    UNROLL for (int axis = 0; axis < 3; axis++) {
        int at = pixel.at[axis] * window->stride[axis] + tap.at[axis] * window->dilation[axis] - window->padding[axis];
        if (window->upsampling[axis] > 1) {
            inside &= at >= 0;
            inside &= take_digit(&at, window->upsampling[axis]) == 0;
        }
        inside &= (uint)at < (uint)window->source[axis];
        source->at[axis] = at;
    }
    return inside;
}
