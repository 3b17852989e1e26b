/* One rank's even share of the rows, on its way to becoming part of a matrix. */
#ifndef RG_DIST_MATRIX_ROW_BLOCK_H
#define RG_DIST_MATRIX_ROW_BLOCK_H

#include "dist/matrix/entries.h"
#include "dist/matrix/matrix.h"

typedef struct rg_row_block {
    rg_shape shape;
    int64_t first_row, rows;
    int64_t *offsets;
    rg_entries entries; /* entries.rows is not used once they are in row order */
    /* Both triangles were mirrored, so a pair of equal values off the diagonal is one entry. */
    bool mirrored_twice;
    bool keeps_largest; /* of duplicates, instead of their sum; for f64 */
} rg_row_block;

/* Collective. Refuses so many rows that a rank's offsets alone exceed the budget, unless that is 0.
 */
rg_status rg_check_row_budget(rg_team *team, int64_t rows, int64_t budget_bytes);

/* Collective. Refuses a matrix that the ranks cannot hold, given about how many entries it has,
 * and allocates zeroed offsets. Release the block whatever the status. */
rg_status rg_row_block_open(rg_team *team, const rg_shape *shape, double entries,
                            rg_row_block *block);

/* Collective. Agrees on `status`, and makes the matrix from sorted rows. Releases the block. */
rg_status rg_row_block_finish(rg_team *team, rg_status status, rg_row_block *block,
                              rg_matrix *matrix);

void rg_row_block_release(rg_row_block *block);

/* Puts entries that still have their rows, all of this block, in row order, and sets the offsets.
 */
rg_status rg_row_block_order(rg_row_block *block, int threads);

typedef struct rg_row_findings {
    /* The first entry whose column is out of range, or -1. If there is one, the rows are left
     * unfinished. */
    int64_t stray;
    bool repeated; /* a position off the diagonal was stored more than once */
    /* If mirrored twice, the first such position that is not a pair of equal values; else the row
     * is -1. */
    int64_t conflict_row, conflict_column;
} rg_row_findings;

/* Checks the columns, sorts each row and sums duplicates. Clean rows cost one pass. The sums do not
 * depend on the order in which the duplicates came. */
rg_status rg_row_block_sort(rg_row_block *block, int threads, rg_row_findings *findings);

#endif
