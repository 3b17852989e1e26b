/* A backend's operations for transposing, converting and repartitioning blocks. */
#ifndef RG_CORE_MOVES_H
#define RG_CORE_MOVES_H

#include "core/backend.h"

RG_BEGIN_C

typedef struct rg_move_ops {
    void *none_yet;
} rg_move_ops;

RG_END_C

#endif
