/* Converts between our indices and the 32-bit ones that every cuSPARSE version takes. */
#ifndef RG_GPU_CUSPARSE_INDICES_H
#define RG_GPU_CUSPARSE_INDICES_H

#include "gpu/device.h"

RG_BEGIN_C

typedef struct rg_spgemm_extent {
    int64_t a_begin, a_end, b_begin; /* from the offsets */
    unsigned long long products;
} rg_spgemm_extent;

/* Waits for the answer. spgemm->a.nnz may be an overestimate. */
rg_status rg_measure_spgemm(rg_gpu *gpu, const rg_spgemm *spgemm, rg_spgemm_extent *extent);

/* Each sets to[i] = from[i] + shift for i < count. */
rg_status rg_shift_indices(rg_gpu *gpu, int32_t *to, const int32_t *from, int64_t count,
                           int64_t shift);
rg_status rg_widen_indices(rg_gpu *gpu, int64_t *to, const int32_t *from, int64_t count,
                           int64_t shift);

RG_END_C

#endif
