/* A backend's operations for taking in the caller's CSR arrays. */
#ifndef RG_CORE_IMPORT_H
#define RG_CORE_IMPORT_H

#include "core/backend.h"

RG_BEGIN_C

typedef struct rg_import_ops {
    void *none_yet;
} rg_import_ops;

RG_END_C

#endif
