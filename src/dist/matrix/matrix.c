#include "dist/matrix/matrix.h"

#include "core/block.h"
#include "core/limits.h"
#include "core/rows.h"

#include <inttypes.h>
#include <stdlib.h>

void rg_matrix_release(rg_matrix *matrix) {
    rg_csr_release(matrix->home, &matrix->block);
    rg_layout_release(&matrix->layout);
    free(matrix->global_columns);
    *matrix = (rg_matrix){0};
}

rg_status rg_matrix_tally(rg_team *team, rg_status status, rg_matrix *matrix) {
    int64_t *sizes = NULL;
    if (status == RG_OK)
        status = rg_host_alloc(2 * (int64_t)team->size, sizeof *sizes, &sizes, "block sizes");
    if (status == RG_OK)
        status = rg_layout_even(0, team->size, &matrix->layout);
    status = rg_agree(team, status);
    if (status != RG_OK || !sizes || !matrix->layout.starts)
        goto done;
    int64_t mine[] = {matrix->block.rows, matrix->block.nnz};
    RG_CHECK(rg_team_allgather(team, mine, 2, sizes));
    matrix->rows = matrix->nnz = 0;
    for (int64_t rank = 0; rank < team->size; rank++) {
        matrix->rows += sizes[2 * rank];
        matrix->nnz += sizes[2 * rank + 1];
        matrix->layout.starts[rank + 1] = matrix->rows;
    }
done:
    free(sizes);
    return status;
}

rg_status rg_matrix_number_columns(rg_matrix *matrix, const int64_t *wide_columns) {
    rg_csr *block = &matrix->block;
    int64_t **global = &matrix->global_columns;
    RG_TRY(rg_host_alloc(block->nnz, sizeof **global, global, "the columns in use"));
    for (int64_t e = 0; e < block->nnz; e++)
        (*global)[e] = wide_columns ? wide_columns[e] : block->columns[e];
    block->cols = rg_sort_distinct(*global, block->nnz);
    if (block->cols > INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "one rank's rows use %" PRId64 " distinct columns, over the limit of %d; "
                       "use more ranks",
                       block->cols, INT32_MAX);
    for (int64_t e = 0; e < block->nnz; e++) {
        int64_t column = wide_columns ? wide_columns[e] : block->columns[e];
        block->columns[e] = (int32_t)rg_count_below(*global, block->cols, column);
    }
    return rg_host_resize(block->cols, sizeof **global, global, "the columns in use");
}

static rg_status narrow_columns(rg_matrix *matrix, const int64_t *wide_columns) {
    rg_csr *block = &matrix->block;
    if (block->rows > INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "one rank would hold %" PRId64 " rows, over the limit of %d; use more ranks",
                       block->rows, INT32_MAX);
    if (block->columns)
        wide_columns = NULL;
    else
        RG_TRY(rg_host_alloc(block->nnz, sizeof(int32_t), &block->columns, "column indices"));
    if (matrix->cols > rg_limits.narrow_columns)
        return rg_matrix_number_columns(matrix, wide_columns);
    block->cols = matrix->cols;
    for (int64_t e = 0; wide_columns && e < block->nnz; e++)
        block->columns[e] = (int32_t)wide_columns[e];
    return RG_OK;
}

rg_status rg_matrix_adopt(rg_team *team, int64_t cols, rg_type type, rg_csr *block,
                          int64_t *wide_columns, rg_matrix *matrix) {
    *matrix = (rg_matrix){.cols = cols, .type = type, .block = *block, .home = team->host};
    *block = (rg_csr){0};
    rg_status status = narrow_columns(matrix, wide_columns);
    free(wide_columns);
    status = rg_matrix_tally(team, status, matrix);
    if (status != RG_OK)
        rg_matrix_release(matrix);
    return status;
}

rg_status rg_matrix_copy(const rg_matrix *matrix, rg_backend *home, rg_matrix *copy) {
    const rg_csr *from = &matrix->block;
    rg_backend *source = matrix->home;
    *copy = (rg_matrix){matrix->rows,
                        matrix->cols,
                        matrix->nnz,
                        .type = matrix->type,
                        .block = {from->rows, from->cols, .nnz = from->nnz},
                        .home = home};
    rg_csr *to = &copy->block;
    rg_status status = RG_OK;
    RG_CHECK(rg_layout_copy(&matrix->layout, &copy->layout));
    if (matrix->global_columns)
        RG_CHECK(rg_host_clone(from->cols, sizeof(int64_t), matrix->global_columns,
                               &copy->global_columns, "the columns in use"));
    RG_CHECK(rg_csr_alloc(home, matrix->type, to, "a block of a matrix"));
    RG_CHECK(rg_copy(home, to->offsets, source, from->offsets, from->rows + 1, sizeof(int64_t)));
    RG_CHECK(rg_copy(home, to->columns, source, from->columns, from->nnz, sizeof(int32_t)));
    RG_CHECK(rg_copy(home, to->values, source, from->values, from->nnz, rg_type_bytes(copy->type)));
done:
    if (status != RG_OK)
        rg_matrix_release(copy);
    return status;
}

rg_status rg_matrix_fingerprint(const rg_matrix *matrix, uint64_t *fingerprint) {
    const rg_csr *block = &matrix->block;
    if ((*fingerprint = matrix->fingerprint))
        return RG_OK;
    RG_TRY(matrix->home->rows->fingerprint(matrix->home, block, fingerprint));
    for (int64_t j = 0; matrix->global_columns && j < block->cols; j++)
        *fingerprint += rg_pattern_term(block->nnz + j, matrix->global_columns[j]);
    *fingerprint += rg_pattern_term(INT64_MAX, matrix->cols);
    ((rg_matrix *)matrix)->fingerprint = *fingerprint; /* which no caller can see */
    return RG_OK;
}
