/* Cuts a rank's rows of A into ranges whose fetches fit the budget. */
#ifndef RG_DIST_MULTIPLY_CUTTER_H
#define RG_DIST_MULTIPLY_CUTTER_H

#include "dist/multiply/range.h"

/* A rank's own fetch, and what it serves, may each take one part in this many of the free memory.
 * With several ranges two are held at once, and their batches need the rest. */
enum { RG_PARTS_FOR_ONE_RANGE = 3, RG_PARTS_FOR_SEVERAL = 7 };

typedef struct rg_cutter {
    rg_run *run;
    const rg_step *step;
    const rg_csr *a;
    int64_t first_row;    /* of `a` among the rank's rows */
    int64_t next, stride; /* the next range's first row in `a`, and the rows to try for it */
    int64_t free_bytes;
    bool more;       /* some rank has rows from `next` on */
    bool several;    /* one range does not do, on some rank */
    bool single_row; /* some rank's next row exceeds its part, so each takes one and all there is */
} rg_cutter;

rg_cutter rg_cutter_for(rg_run *run, const rg_step *step, const rg_csr *a, int64_t first_row);

/* Collective. Plans the longest next range that fits. */
rg_status rg_cutter_plan(rg_cutter *cutter, rg_range *range);

/* Collective. Plans `next` and starts its fetch, so that it moves while `range` is multiplied.
 * Leaves `next` clear if there is none, or no memory for both. */
rg_status rg_cutter_prefetch(rg_cutter *cutter, rg_range *range, rg_range *next);

#endif
