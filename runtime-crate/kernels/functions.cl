// The element-wise functions of one and of two arguments.
enum { RELU, ADD = 32 };
INLINE real unary(int op, real x, real alpha, real beta) { return x < 0 ? alpha * x : x; }
INLINE real binary(int op, real x, real y, real alpha, real beta) { return x + y; }
