/* A matrix whose rows are spread over the ranks in consecutive blocks. */
#ifndef RG_DIST_MATRIX_H
#define RG_DIST_MATRIX_H

#include "core/backend.h"
#include "dist/team.h"

typedef struct rg_matrix {
    int64_t rows, cols, nnz; /* of the whole matrix */
    int64_t *row_starts;     /* on the host; rank r owns rows [row_starts[r], row_starts[r + 1]) */
    rg_type type;            /* RG_BOOL for a pattern */
    rg_csr block;            /* offsets[0] is 0 */
    /* NULL unless cols > rg_limits.narrow_columns. Then block column j is column labels[j]; the
     * block.cols labels ascend and are on the host. */
    int64_t *labels;
    uint64_t fingerprint; /* of the block's pattern, which never changes; 0 until a plan asks */
    rg_backend *home;     /* whose memory holds the block; NULL for plain host memory */
} rg_matrix;

/* Collective. Makes a host matrix from each rank's `block` of sorted rows, in rank order. The
 * columns are block->columns or, if that is NULL, wide_columns; either is global. Takes the arrays
 * even when it fails. */
rg_status rg_matrix_adopt(rg_team *team, int64_t cols, rg_type type, rg_csr *block,
                          int64_t *wide_columns, rg_matrix *matrix);

/* Gives a host matrix labels for the columns in use, which are `wide_columns` if that is set. */
rg_status rg_matrix_label(rg_matrix *matrix, const int64_t *wide_columns);

/* Collective. Sets row_starts, rows and nnz from the ranks' blocks, after agreeing on `status`. */
rg_status rg_matrix_tally(rg_team *team, rg_status status, rg_matrix *matrix);

/* Copies a matrix into a backend's memory or, if `home` is NULL, the host's. Not collective. */
rg_status rg_matrix_copy(const rg_team *team, const rg_matrix *matrix, rg_backend *home,
                         rg_matrix *copy);

/* The global column of an entry, for a block that the host can dereference. */
static inline int64_t rg_matrix_column(const rg_matrix *matrix, int64_t entry) {
    int32_t column = matrix->block.columns[entry];
    return matrix->labels ? matrix->labels[column] : column;
}

/* Whether the host can dereference the block. */
bool rg_matrix_on_host(const rg_matrix *matrix);

/* Copies between two homes, which are the same or of which one is NULL. */
rg_status rg_move_bytes(rg_backend *to_home, void *to, rg_backend *from_home, const void *from,
                        int64_t bytes);

/* Releases the arrays and clears `matrix`. */
void rg_matrix_release(rg_matrix *matrix);

/* Where a rank's rows start when `rows` are shared evenly among `ranks`. */
int64_t rg_even_row_start(int64_t rows, int ranks, int rank);

#endif
