/*
 * Four routines of CBLAS on primula's microkernels, threaded with TBB.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * A program that includes another <cblas.h> needs no change: link it with -lprimula-cblas before
 * its BLAS, or preload libprimula-cblas.so.1. Any thread may call these.
 *
 * A bad argument goes to the program's cblas_xerbla, or without one to stderr; nothing is computed.
 * With beta zero the result is not read, and with alpha zero the factors are not.
 */

#ifndef PRIMULA_CBLAS_H
#define PRIMULA_CBLAS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum CBLAS_LAYOUT { CblasRowMajor = 101, CblasColMajor = 102 } CBLAS_LAYOUT;

typedef enum CBLAS_TRANSPOSE {
    CblasNoTrans = 111,
    CblasTrans = 112,
    CblasConjTrans = 113
} CBLAS_TRANSPOSE;

/* C = alpha * op(A) x op(B) + beta * C, where C is m by n and op(A) is m by k. */
void cblas_sgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m,
                 int n, int k, float alpha, const float *a, int lda, const float *b, int ldb,
                 float beta, float *c, int ldc);
void cblas_dgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m,
                 int n, int k, double alpha, const double *a, int lda, const double *b, int ldb,
                 double beta, double *c, int ldc);

/* y = alpha * op(A) x x + beta * y, where A is m by n. */
void cblas_sgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, float alpha,
                 const float *a, int lda, const float *x, int inc_x, float beta, float *y,
                 int inc_y);
void cblas_dgemv(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n, double alpha,
                 const double *a, int lda, const double *x, int inc_x, double beta, double *y,
                 int inc_y);

#ifdef __cplusplus
}
#endif

#endif
