/* Errors as callers see them. */
#ifndef RG_API_STATUS_H
#define RG_API_STATUS_H

#include "core/status.h"
#include "rowgemm.h"

/* The two lists of codes have the same values, but for the one that is not public. */
static inline rowgemm_status rg_public(rg_status status) {
    return (rowgemm_status)(status == RG_OVER_BUDGET ? RG_NO_MEMORY : status);
}

#endif
