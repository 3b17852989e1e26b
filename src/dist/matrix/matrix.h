/* A matrix whose rows are spread over the ranks in consecutive blocks. */
#ifndef RG_DIST_MATRIX_MATRIX_H
#define RG_DIST_MATRIX_MATRIX_H

#include "dist/comm/team.h"
#include "dist/matrix/layout.h"

typedef struct rg_matrix {
    int64_t rows, cols, nnz; /* of the whole matrix */
    rg_layout layout;
    rg_type type;     /* RG_BOOL for a pattern */
    rg_csr block;     /* offsets[0] is 0 */
    rg_backend *home; /* whose memory holds the block */
    /* NULL unless the matrix is wide: cols > rg_limits.narrow_columns. Then block column j is
     * column global_columns[j]. These block.cols numbers ascend and are on the host. */
    int64_t *global_columns;
    uint64_t fingerprint; /* 0 until it is asked for */
} rg_matrix;

/* Collective. Makes a host matrix from each rank's `block` of sorted rows, in rank order. The
 * columns are block->columns or, if that is NULL, wide_columns; either is global. Takes the arrays
 * even when it fails. */
rg_status rg_matrix_adopt(rg_team *team, int64_t cols, rg_type type, rg_csr *block,
                          int64_t *wide_columns, rg_matrix *matrix);

/* Numbers the columns that a host block uses, as in a wide matrix. They are read from
 * `wide_columns` if that is set. */
rg_status rg_matrix_number_columns(rg_matrix *matrix, const int64_t *wide_columns);

/* Collective. Sets the layout, rows and nnz from the ranks' blocks, after agreeing on `status`. */
rg_status rg_matrix_tally(rg_team *team, rg_status status, rg_matrix *matrix);

/* Not collective. */
rg_status rg_matrix_copy(const rg_matrix *matrix, rg_backend *home, rg_matrix *copy);

/* A hash of the shape and of this rank's pattern, which never changes, so is read once. */
rg_status rg_matrix_fingerprint(const rg_matrix *matrix, uint64_t *fingerprint);

/* The global column of an entry, for a block that is not on a device. */
static inline int64_t rg_matrix_column(const rg_matrix *matrix, int64_t entry) {
    int32_t column = matrix->block.columns[entry];
    return matrix->global_columns ? matrix->global_columns[column] : column;
}

/* Releases the arrays and clears `matrix`. */
void rg_matrix_release(rg_matrix *matrix);

#endif
