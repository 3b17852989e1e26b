/* One rank's block of rows, in host or backend memory. */
#ifndef RG_CORE_CSR_H
#define RG_CORE_CSR_H

#include "core/algebra.h"

#include <stdint.h>

RG_BEGIN_C

/* Row i is entries [offsets[i], offsets[i + 1]), with ascending, distinct columns. A view of some
 * rows advances `offsets` alone, so offsets[0] need not be 0. */
typedef struct rg_csr {
    int64_t rows; /* at most INT32_MAX */
    int64_t cols; /* at most INT32_MAX */
    int64_t nnz;  /* offsets[rows] - offsets[0], kept here because offsets may be on a device */
    int64_t *offsets;
    int32_t *columns;
    void *values; /* NULL for RG_BOOL */
} rg_csr;

/* Of a column and its value. */
static inline int64_t rg_entry_bytes(rg_type type) {
    return (int64_t)(sizeof(int32_t) + rg_type_bytes(type));
}

static inline int64_t rg_csr_bytes(rg_type type, int64_t rows, int64_t nnz) {
    return (rows + 1) * (int64_t)sizeof(int64_t) + nnz * rg_entry_bytes(type);
}

RG_END_C

#endif
