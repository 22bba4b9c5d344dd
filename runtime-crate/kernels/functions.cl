// The element-wise functions of one and of two arguments. NaN passes through all of them.

enum {
    RELU = 1, GELU_ERF, GELU_TANH, TANH, SIGMOID, SWISH, EXP, LOG, CLIP, ELU, ABS, SQRT, SQUARE, LINEAR, SOFTPLUS,
    HARD_SIGMOID, HARD_SWISH, MISH, ROUND, POW,
    ADD = 33, SUB, MUL, DIV, MAX, MIN, PRELU, EQ, NE, LT, LE, GT, GE,
    ADD_SCALED = 64, DIVIDE_BY_DEVIATION, WHERE, OTHERWISE
};

INLINE real larger(real x, real y) { return x > y || is_nan(x) ? x : y; }
INLINE real smaller(real x, real y) { return x < y || is_nan(x) ? x : y; }
INLINE real limited(real x, real low, real high) { return smaller(larger(x, low), high); }

#ifdef WHOLE
INLINE_IF_BAKED real any_unary(int op, real x, real alpha, real beta) {
    switch (op) {
    case CLIP: return limited(x, alpha, beta);
    case ABS: return magnitude(x);
    case SQUARE: return x * x;
    case LINEAR: return alpha * x + beta;
    case ROUND: return x;
    default:
        for (int i = 0; i < beta; i++) alpha *= x;
        return alpha;
    }
}
#else
INLINE_IF_BAKED real any_unary(int op, real x, real alpha, real beta) {
    switch (op) {
    case GELU_ERF: return REAL(0.5) * x * (1 + erf(x * REAL(0.70710678118654752440)));
    case GELU_TANH:
    case SIGMOID:
    case SWISH: {
        const real cubic = REAL(1.5957691216057307118) * (x + REAL(0.044715) * x * x * x);
        const real sigmoid = 1 / (1 + exp(-(op == SIGMOID ? x : op == SWISH ? alpha * x : cubic)));
        return op == SIGMOID ? sigmoid : x * sigmoid;
    }
    case TANH: return tanh(x);
    case EXP: return exp(x);
    case LOG: return log(x);
    case CLIP: return limited(x, alpha, beta);
    case ELU: return x <= 0 ? alpha * expm1(x) : x;
    case ABS: return fabs(x);
    case SQRT: return sqrt(x);
    case SQUARE: return x * x;
    case LINEAR: return alpha * x + beta;
    case SOFTPLUS:
    case MISH: {
        const real softplus = larger(x, 0) + log1p(exp(-fabs(x)));
        return op == MISH ? x * tanh(softplus) : softplus;
    }
    case HARD_SIGMOID: return limited(alpha * x + beta, 0, 1);
    case HARD_SWISH: return x * limited(alpha * x + beta, 0, 1);
    case ROUND: return rint(x);
    default: return alpha * pow(x, beta);
    }
}
#endif

INLINE real unary(int op, real x, real alpha, real beta) {
    if (op == RELU) return x < 0 ? (alpha == 0 ? 0 : alpha * x) : x;
    return any_unary(op, x, alpha, beta);
}

INLINE real binary(int op, real x, real y, real alpha) {
    switch (op) {
    case ADD: return x + y;
    case SUB: return x - y;
    case MUL: return x * y;
    case DIV: return quotient(x, y);
    case MAX: return larger(x, y);
    case MIN: return smaller(x, y);
    case PRELU: return x < 0 ? x * y : x;
    case EQ: return x == y;
    case NE: return x != y;
    case LT: return x < y;
    case LE: return x <= y;
    case GT: return x > y;
    case GE: return x >= y;
    case WHERE: return x;
    case OTHERWISE: return y;
#ifndef WHOLE
    case DIVIDE_BY_DEVIATION: return x * rsqrt(y + alpha);
#endif
    default: return x + alpha * y;
    }
}
