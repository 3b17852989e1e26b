/* Sorting one row's entries and summing its duplicates, on the host. */
#ifndef RG_CORE_DUPLICATES_H
#define RG_CORE_DUPLICATES_H

#include "core/algebra.h"

#include <stdint.h>

typedef struct rg_keyed {
    int64_t column, from;
} rg_keyed;

/* One thread's space for a row: two arrays of `capacity` keys, each big enough for as many values.
 * Starts as zeros; free `keys`. */
typedef struct rg_row_scratch {
    rg_keyed *keys;
    int64_t capacity;
} rg_row_scratch;

/* False if there is no memory. */
bool rg_row_scratch_reserve(rg_row_scratch *scratch, int64_t count);

/* A stable sort by column. Leaves the result in *keys, which may have swapped places with *spare.
 */
void rg_sort_keyed(rg_keyed **keys, rg_keyed **spare, int64_t count);

/* Sums `count` values into the first, in the order that memcmp gives their bytes, so that the sum
 * does not depend on the order in which they came. */
void rg_sum_duplicates(rg_type type, void *values, int64_t count);

#endif
