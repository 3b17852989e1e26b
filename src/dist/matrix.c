#include "dist/matrix.h"

#include "core/limits.h"
#include "core/memory.h"
#include "dist/sorted.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t rg_even_row_start(int64_t rows, int ranks, int rank) {
    return rows / ranks * rank + rows % ranks * rank / ranks;
}

bool rg_matrix_on_host(const rg_matrix *matrix) {
    return !matrix->home || !matrix->home->on_device;
}

void rg_matrix_release(rg_matrix *matrix) {
    rg_csr_release(matrix->home, &matrix->block);
    free(matrix->row_starts);
    free(matrix->labels);
    *matrix = (rg_matrix){0};
}

rg_status rg_matrix_tally(rg_team *team, rg_status status, rg_matrix *matrix) {
    int64_t *sizes = NULL;
    if (status == RG_OK)
        status = rg_host_alloc(2 * (int64_t)team->size, sizeof *sizes, &sizes, "block sizes");
    if (status == RG_OK)
        status = rg_host_resize(team->size + 1, sizeof(int64_t), &matrix->row_starts, "row blocks");
    status = rg_agree(team, status);
    if (status != RG_OK || !sizes)
        goto done;
    int64_t mine[] = {matrix->block.rows, matrix->block.nnz};
    RG_CHECK(rg_team_allgather(team, mine, 2, sizes));
    matrix->row_starts[0] = matrix->rows = matrix->nnz = 0;
    for (int64_t rank = 0; rank < team->size; rank++) {
        matrix->rows += sizes[2 * rank];
        matrix->nnz += sizes[2 * rank + 1];
        matrix->row_starts[rank + 1] = matrix->rows;
    }
done:
    free(sizes);
    return status;
}

rg_status rg_matrix_label(rg_matrix *matrix, const int64_t *wide_columns) {
    rg_csr *block = &matrix->block;
    RG_TRY(rg_host_alloc(block->nnz, sizeof(int64_t), &matrix->labels, "column labels"));
    for (int64_t e = 0; e < block->nnz; e++)
        matrix->labels[e] = wide_columns ? wide_columns[e] : block->columns[e];
    block->cols = rg_sort_distinct(matrix->labels, block->nnz);
    if (block->cols > INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "one rank's rows use %" PRId64 " distinct columns, over the limit of %d; "
                       "use more ranks",
                       block->cols, INT32_MAX);
    for (int64_t e = 0; e < block->nnz; e++) {
        int64_t column = wide_columns ? wide_columns[e] : block->columns[e];
        block->columns[e] = (int32_t)rg_count_below(matrix->labels, block->cols, column);
    }
    return rg_host_resize(block->cols, sizeof(int64_t), &matrix->labels, "column labels");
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
        return rg_matrix_label(matrix, wide_columns);
    block->cols = matrix->cols;
    for (int64_t e = 0; wide_columns && e < block->nnz; e++)
        block->columns[e] = (int32_t)wide_columns[e];
    return RG_OK;
}

rg_status rg_matrix_adopt(rg_team *team, int64_t cols, rg_type type, rg_csr *block,
                          int64_t *wide_columns, rg_matrix *matrix) {
    *matrix = (rg_matrix){.cols = cols, .type = type, .block = *block};
    *block = (rg_csr){0};
    rg_status status = narrow_columns(matrix, wide_columns);
    free(wide_columns);
    status = rg_matrix_tally(team, status, matrix);
    if (status != RG_OK)
        rg_matrix_release(matrix);
    return status;
}

rg_status rg_move_bytes(rg_backend *to_home, void *to, rg_backend *from_home, const void *from,
                        int64_t bytes) {
    if (bytes == 0)
        return RG_OK;
    if (to_home && from_home)
        return to_home->memory->copy(to_home, to, from, (size_t)bytes);
    if (to_home)
        return to_home->memory->upload(to_home, to, from, (size_t)bytes);
    if (from_home)
        return from_home->memory->download(from_home, to, from, (size_t)bytes);
    memcpy(to, from, (size_t)bytes);
    return RG_OK;
}

static rg_status copy_array(rg_backend *to_home, void *result, rg_backend *from_home,
                            const void *from, int64_t count, size_t size) {
    void *to = NULL;
    RG_TRY(rg_alloc(to_home, count, size, &to, "a block of a matrix"));
    memcpy(result, &to, sizeof to);
    return rg_move_bytes(to_home, to, from_home, from, count * (int64_t)size);
}

rg_status rg_matrix_copy(const rg_team *team, const rg_matrix *matrix, rg_backend *home,
                         rg_matrix *copy) {
    const rg_csr *from = &matrix->block;
    rg_backend *source = rg_matrix_on_host(matrix) ? NULL : matrix->home;
    *copy = (rg_matrix){.rows = matrix->rows,
                        .cols = matrix->cols,
                        .nnz = matrix->nnz,
                        .type = matrix->type,
                        .block = {.rows = from->rows, .cols = from->cols, .nnz = from->nnz},
                        .home = home};
    rg_csr *to = &copy->block;
    rg_status status = RG_OK;
    RG_CHECK(copy_array(NULL, &copy->row_starts, NULL, matrix->row_starts, team->size + 1,
                        sizeof(int64_t)));
    if (matrix->labels)
        RG_CHECK(
            copy_array(NULL, &copy->labels, NULL, matrix->labels, from->cols, sizeof(int64_t)));
    RG_CHECK(
        copy_array(home, &to->offsets, source, from->offsets, from->rows + 1, sizeof(int64_t)));
    RG_CHECK(copy_array(home, &to->columns, source, from->columns, from->nnz, sizeof(int32_t)));
    if (matrix->type != RG_BOOL)
        RG_CHECK(copy_array(home, &to->values, source, from->values, from->nnz,
                            rg_type_bytes(matrix->type)));
done:
    if (status != RG_OK)
        rg_matrix_release(copy);
    return status;
}
