/* Makes a rank's block from CSR arrays that nobody has checked. */
#ifndef RG_DIST_MATRIX_IMPORT_H
#define RG_DIST_MATRIX_IMPORT_H

#include "dist/matrix/given_order.h"
#include "dist/matrix/matrix.h"

typedef struct rg_arrays {
    rg_backend *home;
    int64_t rows, cols; /* of the block, and of the whole matrix */
    rg_type type;
    rg_indices offsets, columns;
    const void *values;
    bool lent; /* use them where they lie, if they have the block's widths */
} rg_arrays;

/* Which of a block's arrays are the caller's, and so must not be released. */
typedef struct rg_lent {
    bool offsets, columns, values;
} rg_lent;

typedef struct rg_imported {
    rg_matrix matrix; /* lives where the arrays do; lacks what rg_matrix_tally sets */
    rg_lent lent;
    rg_given_order order;
} rg_imported;

/* Local. Checks the arrays, sorts the rows and sums duplicates, on the host if the budget is too
 * small to sort where they are. Lent arrays must need no sorting. Release `imported` whatever the
 * status. */
rg_status rg_import(const rg_arrays *arrays, rg_backend *host, rg_imported *imported);
void rg_imported_release(rg_imported *imported);

/* Releases a matrix but for its lent arrays. */
void rg_matrix_release_own(rg_matrix *matrix, rg_lent lent);

#endif
