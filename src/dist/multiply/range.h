/* A range: consecutive rows of A that are multiplied with one fetch.
 *
 * Its interior rows use the rank's block of B where it lies, so they are computed while the rows
 * that its boundary rows need are on their way. */
#ifndef RG_DIST_MULTIPLY_RANGE_H
#define RG_DIST_MULTIPLY_RANGE_H

#include "dist/multiply/local.h"
#include "dist/multiply/run.h"

typedef struct rg_range {
    /* Set these and zero the rest. */
    rg_run *run;
    const rg_step *step;
    int64_t first_row; /* among the rank's rows */
    bool alone;        /* it has all of A's rows, on every rank */
    bool repeated;     /* a plan will fill it again */

    rg_fetch fetch;
    rg_local local;
} rg_range;

/* Collective. Plans the fetch for `rows` rows of `a` from `first` on, as rg_fetch_plan does. */
rg_status rg_range_plan(rg_range *range, const rg_csr *a, int64_t first, int64_t rows,
                        rg_fetch_budget *budget);

/* Collective. Starts the fetch unless it has been started, and counts the rows of C. */
rg_status rg_range_count(rg_range *range);

/* Fills `c`, which is the range's rows from `first` on. */
rg_status rg_range_fill(rg_range *range, int64_t first, bool columns_known, rg_csr *c);

/* Collective. Fills all of `c` again, from an `a` and a B with the same patterns as before. */
rg_status rg_range_refill(rg_range *range, const rg_csr *a, rg_csr *c);

/* Clears `range`, which may be clear already. */
void rg_range_release(rg_range *range);

#endif
