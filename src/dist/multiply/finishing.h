/* What is done to each batch of a chain's result before it is kept. */
#ifndef RG_DIST_MULTIPLY_FINISHING_H
#define RG_DIST_MULTIPLY_FINISHING_H

#include "core/pruning.h"
#include "core/values.h"

/* In this order. Zeros do nothing. */
typedef struct rg_finishing {
    rg_scaling scaling; /* for this rank's rows, and the result block's columns */
    rg_pruning pruning;
    bool raises;
    double exponent;
    rg_reduction normalization; /* what each row is divided by */
} rg_finishing;

static inline bool rg_scales(const rg_finishing *finishing) {
    return finishing->scaling.rows || finishing->scaling.cols;
}

/* Whether a result's values are no longer the sums of its scalar products. */
static inline bool rg_changes_values(const rg_finishing *finishing) {
    return rg_scales(finishing) || finishing->raises || finishing->normalization != RG_REDUCE_NONE;
}

/* For rg_spgemm: the rules that the kernel may apply as it multiplies, or NULL. */
static inline const rg_pruning *rg_kernel_pruning(const rg_finishing *finishing, bool last_step) {
    bool prunes_next = last_step && rg_prunes(&finishing->pruning) && !rg_scales(finishing);
    return prunes_next ? &finishing->pruning : NULL;
}

/* Where a batch lies in the result. */
typedef struct rg_batch_place {
    int64_t rank_first_row;        /* global */
    int64_t first_row;             /* among the rank's rows */
    const int64_t *global_columns; /* as in rg_matrix */
} rg_batch_place;

/* Local. May replace `batch`. A failure leaves it its arrays, with spoilt values. */
rg_status rg_finish_batch(rg_backend *backend, rg_type type, const rg_finishing *finishing,
                          rg_batch_place place, rg_csr *batch);
/* Local. Its last two steps alone, in place. */
rg_status rg_finish_values(rg_backend *backend, rg_type type, const rg_finishing *finishing,
                           const rg_csr *block);

#endif
