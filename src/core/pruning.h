/* Which entries of a block are kept. */
#ifndef RG_CORE_PRUNING_H
#define RG_CORE_PRUNING_H

#include "core/kernel.h"

struct rg_pruning {
    bool drop; /* remove entries with |x| <= tolerance */
    double tolerance;
    int64_t top_k; /* 0 keeps all; NaN ranks highest; a tie goes to the lower column */
};

#endif
