/* What is done to each batch of a chain's result before it is kept. */
#ifndef RG_DIST_MULTIPLY_FINISHING_H
#define RG_DIST_MULTIPLY_FINISHING_H

#include "core/pruning.h"

typedef struct rg_finishing {
    rg_pruning pruning;
} rg_finishing;

/* For rg_spgemm: the rules that the kernel may apply as it multiplies, or NULL. */
static inline const rg_pruning *rg_kernel_pruning(const rg_finishing *finishing, bool last_step) {
    return last_step && rg_prunes(&finishing->pruning) ? &finishing->pruning : NULL;
}

#endif
