#include "dist/matrix/redistribute.h"

#include "core/block.h"

#include <inttypes.h>
#include <stdlib.h>

static const char WHAT[] = "a redistribution";

static rg_status move_values(rg_transport *host, const rg_matrix *matrix, const rg_route *route,
                             rg_csr *block) {
    if (matrix->type == RG_BOOL)
        return RG_OK;
    return rg_route_move(host, route, matrix->block.values, rg_type_bytes(matrix->type),
                         &block->values);
}

/* Sorts the entries by the rank that gets their column as a row, and writes which row it is there.
 */
static rg_status address_entries(const rg_team *team, const rg_matrix *matrix, rg_route *route,
                                 int32_t *new_rows) {
    int64_t nnz = matrix->block.nnz;
    rg_layout layout = {0};
    int32_t *owners = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_layout_even(matrix->cols, team->size, &layout));
    RG_CHECK(rg_host_alloc(nnz, sizeof *owners, &owners, WHAT));
    for (int64_t e = 0; e < nnz; e++) {
        int64_t column = rg_matrix_column(matrix, e);
        owners[e] = rg_layout_owner(&layout, column);
        new_rows[e] = (int32_t)(column - layout.starts[owners[e]]);
    }
    route->sent[1] = nnz;
    if (team->size > 1) {
        RG_CHECK(rg_host_alloc(nnz, sizeof(int64_t), &route->before, WHAT));
        rg_bucket(owners, nnz, team->size, route->sent, route->before);
    }
done:
    free(owners);
    rg_layout_release(&layout);
    return status;
}

/* Entries arrive in the order of their old rows, so a stable sort leaves the new columns sorted. */
static rg_status route_transpose(rg_transport *host, const rg_matrix *matrix, rg_route *route,
                                 rg_csr *block) {
    rg_team *team = host->team;
    int32_t *new_rows = NULL;
    int32_t *arrived = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_route_open(team, route));
    RG_CHECK(rg_host_alloc(matrix->block.nnz, sizeof *new_rows, &new_rows, WHAT));
    RG_CHECK(address_entries(team, matrix, route, new_rows));
    RG_CHECK(rg_route_connect(team, route));
    RG_CHECK(rg_route_move(host, route, new_rows, sizeof *new_rows, &arrived));
    block->rows = rg_share_start(matrix->cols, team->size, team->rank + 1) -
                  rg_share_start(matrix->cols, team->size, team->rank);
    block->nnz = route->received[team->size];
    RG_CHECK(rg_host_alloc(block->rows + 1, sizeof(int64_t), &block->offsets, "a transpose"));
    RG_CHECK(rg_host_alloc(block->nnz, sizeof(int64_t), &route->after, WHAT));
    rg_bucket(arrived, block->nnz, block->rows, block->offsets, route->after);
done:
    free(arrived);
    free(new_rows);
    return status;
}

/* Sends each entry's global row or column along the route. */
static rg_status move_indices(rg_transport *host, const rg_matrix *matrix, const rg_route *route,
                              bool rows, int64_t **arrived) {
    const rg_csr *block = &matrix->block;
    int64_t first_row = matrix->layout.starts[host->team->rank];
    int64_t *indices = NULL;
    RG_TRY(rg_host_alloc(block->nnz, sizeof *indices, &indices, WHAT));
    for (int64_t i = 0; i < block->rows; i++)
        for (int64_t e = block->offsets[i]; e < block->offsets[i + 1]; e++)
            indices[e] = rows ? first_row + i : rg_matrix_column(matrix, e);
    rg_status status = rg_route_move(host, route, indices, sizeof *indices, arrived);
    free(indices);
    return status;
}

rg_status rg_transpose(rg_transport *host, const rg_matrix *matrix, rg_route *route,
                       rg_matrix *result) {
    rg_csr block = {0};
    int64_t *columns = NULL;
    rg_status status = RG_OK;
    if (matrix->cols / host->team->size >= INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "the transpose has %" PRId64 " rows, and a rank can hold at most %d",
                       matrix->cols, INT32_MAX - 1);
    RG_CHECK(route_transpose(host, matrix, route, &block));
    RG_CHECK(move_values(host, matrix, route, &block));
    RG_CHECK(move_indices(host, matrix, route, true, &columns));
    return rg_matrix_adopt(host->team, matrix->rows, matrix->type, &block, columns, result);
done:
    free(columns);
    rg_csr_release(host->backend, &block);
    return status;
}

/* Each rank's offsets arrive without their last, and counting from the sender's first entry. */
static rg_status move_offsets(rg_transport *host, const rg_matrix *matrix, const rg_route *rows,
                              const rg_route *entries, rg_csr *block) {
    int ranks = host->team->size;
    RG_TRY(rg_route_move(host, rows, matrix->block.offsets, sizeof(int64_t), &block->offsets));
    block->rows = rows->received[ranks];
    block->nnz = entries->received[ranks];
    RG_TRY(rg_host_resize(block->rows + 1, sizeof(int64_t), &block->offsets, WHAT));
    for (int rank = 0; rank < ranks; rank++)
        for (int64_t first = rows->received[rank], i = rows->received[rank + 1] - 1; i >= first;
             i--)
            block->offsets[i] += entries->received[rank] - block->offsets[first];
    block->offsets[block->rows] = block->nnz;
    return RG_OK;
}

rg_status rg_repartition(rg_transport *host, const rg_matrix *matrix, const rg_layout *layout,
                         rg_route *route, rg_matrix *result) {
    rg_team *team = host->team;
    const rg_csr *old = &matrix->block;
    rg_route rows = {0};
    rg_csr block = {0};
    int64_t *wide_columns = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_route_open(team, &rows));
    RG_CHECK(rg_route_open(team, route));
    for (int rank = 0; rank <= team->size; rank++) {
        int64_t row = layout->starts[rank] - matrix->layout.starts[team->rank];
        rows.sent[rank] = rg_least(rg_most(row, 0), old->rows);
        route->sent[rank] = old->offsets[rows.sent[rank]];
    }
    RG_CHECK(rg_route_connect(team, &rows));
    RG_CHECK(rg_route_connect(team, route));
    RG_CHECK(move_offsets(host, matrix, &rows, route, &block));
    RG_CHECK(move_values(host, matrix, route, &block));
    RG_CHECK(matrix->global_columns
                 ? move_indices(host, matrix, route, false, &wide_columns)
                 : rg_route_move(host, route, old->columns, sizeof(int32_t), &block.columns));
    status = rg_matrix_adopt(team, matrix->cols, matrix->type, &block, wide_columns, result);
    wide_columns = NULL;
done:
    free(wide_columns);
    rg_csr_release(host->backend, &block);
    rg_route_release(&rows);
    return status;
}
