/* Multiplies rows that one backend holds: count, total, then allocate and fill each batch.
 *
 * The rows of C may come from two parts, each with a B of its own. A pass over a part is one call
 * of the kernel, unless it is long or the kernel's workspace does not fit. */
#ifndef RG_DIST_MULTIPLY_LOCAL_H
#define RG_DIST_MULTIPLY_LOCAL_H

#include "core/clock.h"
#include "core/kernel.h"
#include "core/rows.h"

typedef struct rg_local_part {
    rg_spgemm spgemm; /* a.rows is 0 if the part is absent */
    int64_t products;
    rg_analysis *analysis;
} rg_local_part;

typedef struct rg_local {
    /* Set these and the parts' `spgemm`, and zero the rest. */
    rg_backend *backend;
    rg_clock *clock;
    rg_type type;
    int64_t rows, cols;   /* of C */
    double mean_b_length; /* to guess the work of a count */
    int64_t *offsets;     /* rows + 1 in backend memory, for C's as counted; released with it */
    /* Called between the kernel calls of a pass, with how many rows it has filled; may fail it. */
    rg_status (*poll)(void *context, int64_t filled);
    void *context;

    rg_local_part parts[RG_CLASS_COUNT];
    int64_t products, total; /* scalar products, and entries as counted */
    int64_t left_out;        /* entries that were not counted, since top-k would remove them */
    bool within_top_k;       /* so top-k has nothing left to remove */
} rg_local;

/* A place between two rows of C. */
typedef struct rg_cursor {
    int64_t row, offset;
} rg_cursor;

/* Reads the patterns alone, unless the part's values are final. */
rg_status rg_local_count(rg_local *local, rg_row_class part);

/* After both counts, makes the lengths offsets and sets the sums. */
rg_status rg_local_total(rg_local *local);

/* Makes `c` ready for the fills of the rows between two places. On failure, discard it. */
rg_status rg_local_allocate(rg_local *local, rg_cursor start, rg_cursor end, const char *what,
                            rg_csr *c);

/* Fills one part's rows of `c`, which starts at row `first`. */
rg_status rg_local_fill(rg_local *local, rg_row_class part, int64_t first, bool columns_known,
                        rg_csr *c);

/* Releases a batch that failed, so that its rows can be tried again. */
void rg_local_discard(rg_local *local, rg_csr *c);

/* Releases the analyses, which are held for speed alone. */
void rg_local_forget(rg_local *local);

void rg_local_release(rg_local *local);

#endif
