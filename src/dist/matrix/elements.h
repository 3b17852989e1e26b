/* Element-wise work on matrices that are in backend memory already. */
#ifndef RG_DIST_MATRIX_ELEMENTS_H
#define RG_DIST_MATRIX_ELEMENTS_H

#include "core/pruning.h"
#include "core/values.h"
#include "dist/comm/team.h"
#include "dist/matrix/matrix.h"

/* Local. The kernel's `prune`, for a block that starts at global row `first_row`. `global_columns`
 * is as in rg_matrix. */
rg_status rg_prune_block(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                         int64_t first_row, const int64_t *global_columns, const rg_csr *block,
                         rg_csr *kept);

/* These three are collective. The result has the row blocks of `a`; release it even on failure. */

rg_status rg_select(rg_team *team, const rg_matrix *a, const rg_pruning *pruning, rg_matrix *c);

/* `b` has the shape, row blocks and type of `a`. Of `how`, the caller sets the factors, the
 * semiring and `intersects`. */
rg_status rg_merge_matrices(rg_team *team, const rg_matrix *a, const rg_matrix *b, rg_merge how,
                            rg_matrix *c);

/* Makes a vector. The norms of a complex type are real. */
rg_status rg_reduce_rows(rg_team *team, const rg_matrix *a, rg_reduction reduction, rg_matrix *c);

#endif
