/* Finds which rows of B some rows of A name. It involves no other rank. */
#ifndef RG_DIST_MATRIX_NEEDS_H
#define RG_DIST_MATRIX_NEEDS_H

#include "core/rows.h"

typedef struct rg_needs {
    rg_csr a;
    int64_t first_entry; /* a.offsets[0] */
    /* The first and the end of the rows of B that can be used where they lie; NULL for none. */
    const int64_t *in_place;
    bool split; /* interior rows may be left out, if they are worth a pass of their own */

    /* The rest is found, and in backend memory. */
    int64_t boundary_rows;
    uint8_t *row_class; /* NULL if all rows are of one class */
    int32_t *rows;      /* of B that the boundary rows name, in order */
    int32_t *positions; /* in that list of each of their columns, from first_entry on */
} rg_needs;

/* Takes from `allowance` what stays allocated, but for `rows`. Each cut changes from a column of A
 * to the number of listed rows below it. */
rg_status rg_needs_find(rg_backend *backend, rg_needs *needs, int64_t *allowance, int64_t *cuts,
                        int cut_count);

void rg_needs_release(rg_backend *backend, rg_needs *needs);

#endif
