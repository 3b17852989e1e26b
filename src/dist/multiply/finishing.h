/* What is done to each batch of a chain's result before it is kept. */
#ifndef RG_DIST_MULTIPLY_FINISHING_H
#define RG_DIST_MULTIPLY_FINISHING_H

#include "core/pruning.h"

typedef struct rg_finishing {
    rg_pruning pruning;
} rg_finishing;

#endif
