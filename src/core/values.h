/* A backend's operations for element-wise work on blocks. */
#ifndef RG_CORE_VALUES_H
#define RG_CORE_VALUES_H

#include "core/backend.h"

RG_BEGIN_C

typedef struct rg_value_ops {
    void *none_yet;
} rg_value_ops;

RG_END_C

#endif
