#include "dist/matrix/elements.h"

#include "core/block.h"

#include <inttypes.h>
#include <stdlib.h>

static const char COLUMNS[] = "the columns in use";

/* Allocates `copy` in the backend, even on failure, fills it from a host array and frees that. */
static rg_status move_up(rg_backend *backend, void *host, int64_t count, size_t size, void *copy) {
    rg_status status = rg_alloc(backend, count, size, copy, COLUMNS);
    if (status == RG_OK && count > 0)
        status = backend->memory->upload(backend, *(void **)copy, host, (size_t)count * size);
    free(host);
    return status;
}

/* Allocates rg_pruning's table for a wide block. */
static rg_status find_diagonal(rg_backend *backend, int64_t first_row, const int64_t *columns,
                               const rg_csr *block, int64_t **table) {
    int64_t *doubled = NULL;
    RG_TRY(rg_host_alloc(block->rows, sizeof *doubled, &doubled, COLUMNS));
    int64_t below = rg_count_below(columns, block->cols, first_row);
    for (int64_t row = 0; row < block->rows; row++) {
        bool used = below < block->cols && columns[below] == first_row + row;
        doubled[row] = 2 * below - !used;
        below += used;
    }
    return move_up(backend, doubled, block->rows, sizeof *doubled, table);
}

rg_status rg_prune_block(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                         int64_t first_row, const int64_t *global_columns, const rg_csr *block,
                         rg_csr *kept) {
    rg_status status = RG_OK;
    int64_t *diagonal = NULL;
    *kept = (rg_csr){0};
    if (global_columns && rg_pruning_tests_places(pruning))
        status = find_diagonal(backend, first_row, global_columns, block, &diagonal);
    rg_pruning placed = *pruning;
    placed.first_row = first_row;
    placed.doubled_diagonal = diagonal;
    if (status == RG_OK)
        status = backend->kernel->prune(backend, type, &placed, block, kept);
    rg_release(backend, diagonal);
    return status;
}

static rg_status complete(rg_team *team, rg_status status, rg_matrix *c) {
    return rg_matrix_tally(team, status == RG_OK ? c->home->memory->finish(c->home) : status, c);
}

static rg_status select_block(const rg_matrix *a, int rank, const rg_pruning *pruning,
                              rg_matrix *c) {
    if (a->global_columns)
        RG_TRY(rg_host_clone(a->block.cols, sizeof(int64_t), a->global_columns, &c->global_columns,
                             COLUMNS));
    if (a->block.nnz > 0)
        RG_TRY(rg_prune_block(a->home, a->type, pruning, a->layout.starts[rank], a->global_columns,
                              &a->block, &c->block));
    return c->block.offsets ? RG_OK : rg_csr_join(a->home, a->type, &a->block, 1, &c->block);
}

rg_status rg_select(rg_team *team, const rg_matrix *a, const rg_pruning *pruning, rg_matrix *c) {
    *c = (rg_matrix){.cols = a->cols, .type = a->type, .home = a->home};
    return complete(team, select_block(a, team->rank, pruning, c), c);
}

/* Sets c->global_columns to the columns that either of two wide blocks uses. */
static rg_status unite_columns(const rg_matrix *a, const rg_matrix *b, rg_matrix *c,
                               int64_t *count) {
    int64_t both = a->block.cols + b->block.cols;
    RG_TRY(rg_host_alloc(both, sizeof(int64_t), &c->global_columns, COLUMNS));
    *count = 0;
    for (int64_t i = 0, j = 0; i + j < both;) {
        int64_t left = i < a->block.cols ? a->global_columns[i] : INT64_MAX;
        int64_t right = j < b->block.cols ? b->global_columns[j] : INT64_MAX;
        c->global_columns[(*count)++] = rg_least(left, right);
        i += left <= right;
        j += right <= left;
    }
    if (*count <= INT32_MAX)
        return RG_OK;
    return rg_fail(RG_UNSUPPORTED,
                   "one rank's rows use %" PRId64 " distinct columns, over the limit of %d; use "
                   "more ranks",
                   *count, INT32_MAX);
}

/* Allocates `places`, and writes there where each of a wide block's columns is among `united`. */
static rg_status place_columns(const rg_matrix *matrix, const int64_t *united, int32_t **places) {
    int32_t *found = NULL;
    RG_TRY(rg_host_alloc(matrix->block.cols, sizeof *found, &found, COLUMNS));
    for (int32_t j = 0, place = 0; j < matrix->block.cols; place++)
        if (united[place] == matrix->global_columns[j])
            found[j++] = place;
    return move_up(matrix->home, found, matrix->block.cols, sizeof *found, places);
}

rg_status rg_merge_matrices(rg_team *team, const rg_matrix *a, const rg_matrix *b, rg_merge how,
                            rg_matrix *c) {
    rg_backend *backend = a->home;
    rg_status status = RG_OK;
    int32_t *of_a = NULL, *of_b = NULL;
    *c = (rg_matrix){.cols = a->cols, .type = a->type, .home = backend};
    how.a.block = a->block;
    how.b.block = b->block;
    how.type = a->type;
    how.cols = a->cols;
    if (a->global_columns) {
        RG_CHECK(unite_columns(a, b, c, &how.cols));
        RG_CHECK(place_columns(a, c->global_columns, &of_a));
        RG_CHECK(place_columns(b, c->global_columns, &of_b));
    }
    how.a.new_columns = of_a;
    how.b.new_columns = of_b;
    status = backend->values->merge(backend, &how, &c->block);
done:
    rg_release(backend, of_b);
    rg_release(backend, of_a);
    return complete(team, status, c);
}

static rg_status reduce_block(const rg_matrix *a, rg_reduction reduction, rg_matrix *c) {
    rg_backend *backend = a->home;
    const int64_t rows = a->block.rows;
    c->block = (rg_csr){.rows = rows, .cols = 1, .nnz = rows};
    RG_TRY(rg_csr_alloc(backend, c->type, &c->block, "a vector"));
    RG_TRY(backend->memory->zero(backend, c->block.columns, (size_t)rows * sizeof(int32_t)));
    RG_TRY(backend->values->count_up(backend, c->block.offsets, rows + 1));
    return backend->values->reduce(backend, a->type, reduction, &a->block, c->type,
                                   c->block.values);
}

rg_status rg_reduce_rows(rg_team *team, const rg_matrix *a, rg_reduction reduction, rg_matrix *c) {
    *c = (rg_matrix){.cols = 1, .type = a->type, .home = a->home};
    if (rg_type_is_complex(a->type) && reduction != RG_REDUCE_SUM)
        c->type = a->type == RG_C64 ? RG_F32 : RG_F64;
    return complete(team, reduce_block(a, reduction, c), c);
}
