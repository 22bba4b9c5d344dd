/*
 * Experimental microkernels of primula. Their ABI is not promised.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Only flavors with the ukernel feature export them. The rules of primula.h hold.
 *
 * This file is generated from the crate's src/capi.
 */

#ifndef PRIMULA_UKERNEL_H
#define PRIMULA_UKERNEL_H

#include <primula.h>

/**
 * c = sum over i of a[i] x b[i], plus beta * c. It runs on the calling thread, with no queue.
 */
typedef struct prim_ukernel_brgemm prim_ukernel_brgemm;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * `a` is [batch, M, K], `b` is [batch, K, N] and `c` is [M, N], with any strides and the types of
 * a matmul. With `beta` zero, c is not read.
 */
prim_status prim_ukernel_brgemm_create(const prim_tensor *a,
                                       const prim_tensor *b,
                                       const prim_tensor *c,
                                       float beta,
                                       struct prim_ukernel_brgemm **kernel);

/**
 * The size of a packed b. It depends on the processor.
 */
prim_status prim_ukernel_brgemm_packed_bytes(const struct prim_ukernel_brgemm *kernel,
                                             size_t *bytes);

/**
 * Packs b. `packed` is aligned to 8 bytes, and is fastest when aligned to 64.
 */
prim_status prim_ukernel_brgemm_pack(const struct prim_ukernel_brgemm *kernel,
                                     const void *b,
                                     void *packed);

/**
 * Computes c from a and the packed b, and returns when it is done.
 */
prim_status prim_ukernel_brgemm_execute(const struct prim_ukernel_brgemm *kernel,
                                        const void *a,
                                        const void *packed,
                                        void *c);

/**
 * Releases a kernel.
 */
void prim_ukernel_brgemm_release(struct prim_ukernel_brgemm *kernel);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PRIMULA_UKERNEL_H */
