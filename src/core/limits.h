/* Sizes at which work is split. The library never changes them. Test programs that link its
 * objects lower them, to walk the paths for large inputs on small ones. */
#ifndef RG_CORE_LIMITS_H
#define RG_CORE_LIMITS_H

#include "core/linkage.h"

#include <stdint.h>

RG_BEGIN_C

typedef struct rg_limit_table {
    int64_t message_bytes;   /* in one MPI or NCCL message */
    int64_t io_bytes;        /* in one read or write call */
    int64_t narrow_columns;  /* a matrix with more columns has them renumbered */
    int64_t shared_bytes;    /* of a GPU's multiprocessor, to stand in for a smaller GPU */
    int64_t multiprocessors; /* likewise; a GPU's thresholds of size follow this number */
    int64_t slotted_bytes;   /* in an array that a GPU keeps outside its pool */
    int64_t polled_products; /* a CPU takes seconds over this many, and should then poll */
    int64_t tall_entries;    /* in a column of each rank's block, for outer_tall.c to apply */
} rg_limit_table;

extern rg_limit_table rg_limits;

RG_END_C

#endif
