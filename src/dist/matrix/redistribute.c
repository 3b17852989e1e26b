#include "dist/matrix/redistribute.h"

#include "core/block.h"
#include "core/limits.h"
#include "core/moves.h"
#include "dist/matrix/columns.h"
#include "dist/matrix/stack.h"

#include <inttypes.h>
#include <stdlib.h>

static const char WHAT[] = "a redistribution";

static rg_status start_result(rg_transport *transport, const rg_matrix *matrix, int64_t cols,
                              const rg_layout *layout, rg_matrix *result) {
    *result = (rg_matrix){layout->starts[layout->ranks], cols, matrix->nnz, .type = matrix->type,
                          .home = transport->backend};
    return rg_layout_copy(layout, &result->layout);
}

/* With one rank and no wide matrix, the block's transpose is the result. */
static rg_status transpose_whole(rg_transport *transport, const rg_matrix *matrix, rg_route *route,
                                 rg_matrix *result) {
    rg_backend *backend = transport->backend;
    if (route) {
        RG_TRY(rg_route_open(transport, route));
        route->sent[1] = route->received[1] = matrix->block.nnz;
    }
    return backend->moves->transpose(backend, matrix->type, &matrix->block, 0, &result->block,
                                     route ? &route->before : NULL);
}

/* Transposes the columns that the block uses, so that no array follows the global column count, and
 * sends each to the rank that owns it as a row. Its name there is its place in that rank's block.
 */
static rg_status send_columns(rg_transport *transport, const rg_matrix *matrix,
                              const rg_layout *layout, int32_t first_row, int64_t **order,
                              rg_stack *stack) {
    rg_backend *backend = transport->backend;
    rg_used_columns used = {0};
    rg_csr t = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_find_used_columns(transport, matrix, layout, &used));
    RG_CHECK(backend->moves->transpose(backend, matrix->type, &used.block, first_row, &t, order));
    RG_CHECK(rg_stack_rows(transport, matrix->type, &t, used.list, used.cuts, stack));
    status = backend->moves->relabel(backend, stack->names, stack->block.rows, NULL,
                                     -layout->starts[transport->team->rank]);
done:
    rg_csr_release(backend, &t);
    rg_used_columns_release(backend, &used);
    return status;
}

/* The columns of a wide transpose arrive as rows of their senders' blocks. */
static rg_status number_wide_transpose(const rg_team *team, const rg_layout *senders,
                                       rg_stack *stack, rg_matrix *result) {
    const int64_t *rows = stack->rows.received, *entries = stack->entries.received;
    rg_labels labels = {0};
    rg_status status = RG_OK;
    for (int rank = 0; rank < team->size && status == RG_OK; rank++) {
        rg_csr piece = {rows[rank + 1] - rows[rank], rg_layout_rows(senders, rank),
                        entries[rank + 1] - entries[rank], stack->block.offsets + rows[rank],
                        .columns = stack->block.columns};
        status = rg_label_columns(team, result->home, &piece, entries[rank], senders->starts[rank],
                                  &labels);
    }
    result->global_columns = labels.global;
    stack->block.cols = labels.count;
    return status;
}

/* A row's pieces are joined in the order of the ranks, so its columns ascend. */
rg_status rg_transpose(rg_transport *transport, const rg_matrix *matrix, const rg_layout *layout,
                       rg_route *route, rg_matrix *result) {
    rg_team *team = transport->team;
    rg_backend *backend = transport->backend;
    int64_t rows = rg_layout_rows(layout, team->rank);
    bool wide = matrix->rows > rg_limits.narrow_columns;
    RG_TRY(start_result(transport, matrix, matrix->rows, layout, result));
    if (rows >= INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "the transpose has %" PRId64 " rows, and a rank can hold at most %d",
                       matrix->cols, INT32_MAX - 1);
    if (team->size == 1 && !wide && !matrix->global_columns)
        return transpose_whole(transport, matrix, route, result);

    int32_t first_row = wide ? 0 : (int32_t)matrix->layout.starts[team->rank];
    int64_t *before = NULL, *after = NULL;
    rg_stack stack = {0};
    rg_status status = RG_OK;
    RG_CHECK(send_columns(transport, matrix, layout, first_row, route ? &before : NULL, &stack));
    stack.block.cols = result->cols;
    if (wide)
        RG_CHECK(number_wide_transpose(team, &matrix->layout, &stack, result));
    status =
        rg_stack_join(backend, matrix->type, &stack, rows, &result->block, route ? &after : NULL);
done:
    if (route) {
        *route = (rg_route){stack.entries.sent, stack.entries.received, before, after, backend};
        stack.entries = (rg_route){0};
    }
    rg_stack_release(backend, &stack);
    return status;
}

/* The senders of a wide matrix's rows each numbered its columns in their own way. */
static rg_status unite_senders(rg_team *team, const rg_matrix *matrix, const rg_route *entries,
                               int64_t *wanted, rg_matrix *result) {
    const int64_t *starts = entries->received;
    rg_transport *host = NULL;
    rg_column_union set = {0};
    rg_status status = RG_OK;
    for (int rank = 0; rank < team->size; rank++)
        wanted[rank] = starts[rank + 1] > starts[rank];
    RG_TRY(rg_mpi_transport_open(team, team->host, false, &host));
    RG_CHECK(rg_unite_columns(host, matrix, wanted, NULL, 0, &set));
    for (int rank = 0; rank < team->size; rank++)
        RG_CHECK(rg_map_columns(team, result->home, result->block.columns + starts[rank],
                                starts[rank + 1] - starts[rank],
                                set.places + set.owner_starts[rank],
                                set.owner_starts[rank + 1] - set.owner_starts[rank]));
    result->block.cols = set.count;
    result->global_columns = set.global;
    set.global = NULL;
done:
    rg_column_union_release(&set);
    host->close(host);
    return status;
}

rg_status rg_repartition(rg_transport *transport, const rg_matrix *matrix, const rg_layout *layout,
                         rg_route *route, rg_matrix *result) {
    rg_team *team = transport->team;
    int64_t *cuts = NULL;
    rg_stack stack = {0};
    rg_status status = RG_OK;
    RG_TRY(start_result(transport, matrix, matrix->cols, layout, result));
    RG_TRY(rg_host_alloc(team->size + 1, sizeof *cuts, &cuts, WHAT));
    for (int rank = 0; rank <= team->size; rank++) {
        int64_t row = layout->starts[rank] - matrix->layout.starts[team->rank];
        cuts[rank] = rg_least(rg_most(row, 0), matrix->block.rows);
    }
    RG_CHECK(rg_stack_rows(transport, matrix->type, &matrix->block, NULL, cuts, &stack));
    result->block = stack.block;
    stack.block = (rg_csr){0};
    if (matrix->global_columns)
        RG_CHECK(unite_senders(team, matrix, &stack.entries, cuts, result));
    if (route) {
        *route = stack.entries;
        stack.entries = (rg_route){0};
    }
done:
    rg_stack_release(transport->backend, &stack);
    free(cuts);
    return status;
}

/* Gives each row its position among the rows sorted by their new owners, and then each of those its
 * place in its new owner's block. */
static rg_status name_rows(const rg_matrix *matrix, const int64_t *places, int64_t *cuts,
                           int32_t *names) {
    const rg_layout *layout = &matrix->layout;
    int64_t rows = matrix->block.rows, *order = NULL;
    RG_TRY(rg_host_alloc(rows, sizeof *order, &order, WHAT));
    int32_t *owners = names + rows;
    for (int64_t i = 0; i < rows; i++)
        owners[i] = rg_layout_owner(layout, places[i]);
    rg_bucket(owners, rows, layout->ranks, cuts, order);
    for (int rank = 0; rank < layout->ranks; rank++)
        for (int64_t i = cuts[rank]; i < cuts[rank + 1]; i++) {
            names[order[i]] = (int32_t)i;
            names[rows + i] = (int32_t)(places[order[i]] - layout->starts[rank]);
        }
    free(order);
    return RG_OK;
}

static rg_status send_rows(rg_transport *transport, const rg_matrix *matrix, const int64_t *places,
                           int64_t *cuts, rg_stack *arrived) {
    rg_backend *backend = transport->backend;
    int64_t rows = matrix->block.rows;
    int32_t *names = NULL;
    rg_stack own = {.block = matrix->block};
    rg_csr sorted = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc(2 * rows, sizeof *names, &names, WHAT));
    RG_CHECK(name_rows(matrix, places, cuts, names));
    RG_CHECK(rg_alloc(backend, rows, sizeof *names, &own.names, WHAT));
    RG_CHECK(rg_copy(backend, own.names, transport->team->host, names, rows, sizeof *names));
    RG_CHECK(rg_stack_join(backend, matrix->type, &own, rows, &sorted, NULL));
    RG_CHECK(rg_copy(backend, own.names, transport->team->host, names + rows, rows, sizeof *names));
    status = rg_stack_rows(transport, matrix->type, &sorted, own.names, cuts, arrived);
done:
    rg_csr_release(backend, &sorted);
    rg_release(backend, own.names);
    free(names);
    return status;
}

rg_status rg_move_rows(rg_transport *transport, const rg_matrix *matrix, const int64_t *places,
                       rg_matrix *result) {
    int64_t *cuts = NULL;
    rg_stack stack = {0};
    rg_status status = RG_OK;
    RG_TRY(start_result(transport, matrix, matrix->cols, &matrix->layout, result));
    RG_TRY(rg_host_alloc(transport->team->size + 1, sizeof *cuts, &cuts, WHAT));
    RG_CHECK(send_rows(transport, matrix, places, cuts, &stack));
    if (matrix->global_columns) {
        rg_matrix stacked = {.block = stack.block, .home = result->home};
        status = unite_senders(transport->team, matrix, &stack.entries, cuts, &stacked);
        result->global_columns = stacked.global_columns;
        stack.block = stacked.block;
    }
    if (status == RG_OK)
        status = rg_stack_join(result->home, matrix->type, &stack, matrix->block.rows,
                               &result->block, NULL);
done:
    rg_stack_release(transport->backend, &stack);
    free(cuts);
    return status;
}
