#include "dist/matrix/columns.h"

#include "core/memory.h"
#include "core/moves.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char WHAT[] = "the columns in use";
static const int64_t COLUMN_BYTES = sizeof(int64_t);

/* Sets owner_starts, and askers[rank] for each rank that wants this one's columns. */
static rg_status swap_wishes(rg_team *team, const rg_matrix *matrix, const int64_t *wanted,
                             int64_t *owner_starts, int64_t *askers) {
    int64_t *wishes = askers + team->size;
    for (int rank = 0; rank < team->size; rank++)
        wishes[rank] = !wanted || wanted[rank] || rank == team->rank;
    RG_TRY(rg_agree(team, RG_OK));
    RG_TRY(rg_team_alltoall(team, wishes, 1, askers));
    RG_TRY(rg_team_allgather(team, &matrix->block.cols, 1, owner_starts + 1));
    for (int rank = 0; rank < team->size; rank++)
        owner_starts[rank + 1] = owner_starts[rank] + wishes[rank] * owner_starts[rank + 1];
    return RG_OK;
}

static rg_status swap_columns(rg_transport *host, const rg_matrix *matrix, const int64_t *askers,
                              const int64_t *starts, int64_t *arrived) {
    int64_t own_bytes = matrix->block.cols * COLUMN_BYTES;
    rg_exchange exchange = {0};
    rg_status status = RG_OK;
    memcpy(arrived + starts[host->team->rank], matrix->global_columns, (size_t)own_bytes);
    for (int peer = 0; peer < host->team->size && status == RG_OK; peer++) {
        if (peer == host->team->rank)
            continue;
        status = rg_exchange_receive(&exchange, peer, arrived + starts[peer],
                                     (starts[peer + 1] - starts[peer]) * COLUMN_BYTES);
        if (status == RG_OK && askers[peer])
            status = rg_exchange_send(&exchange, peer, matrix->global_columns, own_bytes);
    }
    return rg_exchange_run(host, status, &exchange);
}

static rg_status unite(const int64_t *arrived, int64_t count, const int64_t *extra,
                       int64_t extra_count, rg_column_union *set) {
    RG_TRY(rg_host_alloc(count + extra_count, sizeof(int64_t), &set->global, WHAT));
    RG_TRY(rg_host_alloc(count, sizeof(int32_t), &set->places, WHAT));
    for (int64_t i = 0; i < count + extra_count; i++)
        set->global[i] = i < count ? arrived[i] : extra[i - count];
    set->count = rg_sort_distinct(set->global, count + extra_count);
    if (set->count > INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "the blocks that one rank fetches from use %" PRId64
                       " distinct columns, over the limit of %d",
                       set->count, INT32_MAX);
    for (int64_t i = 0; i < count; i++)
        set->places[i] = (int32_t)rg_count_below(set->global, set->count, arrived[i]);
    return RG_OK;
}

rg_status rg_unite_columns(rg_transport *host, const rg_matrix *matrix, const int64_t *wanted,
                           const int64_t *extra, int64_t extra_count, rg_column_union *set) {
    rg_team *team = host->team;
    int64_t *askers = NULL;
    int64_t *arrived = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc_zeroed(team->size + 1, sizeof(int64_t), &set->owner_starts, WHAT));
    RG_CHECK(rg_host_alloc(2 * (int64_t)team->size, sizeof *askers, &askers, WHAT));
    RG_CHECK(swap_wishes(team, matrix, wanted, set->owner_starts, askers));
    RG_CHECK(rg_host_alloc(set->owner_starts[team->size], sizeof *arrived, &arrived, WHAT));
    RG_CHECK(swap_columns(host, matrix, askers, set->owner_starts, arrived));
    RG_CHECK(unite(arrived, set->owner_starts[team->size], extra, extra_count, set));
    set->translates = team->size > 1 || set->count > matrix->block.cols;
done:
    free(arrived);
    free(askers);
    return status;
}

rg_status rg_map_columns(const rg_team *team, rg_backend *home, int32_t *columns, int64_t count,
                         const int32_t *map, int64_t map_count) {
    if (!home->on_device || count == 0)
        return home->moves->relabel(home, columns, count, map, 0);
    int32_t *uploaded = NULL;
    RG_TRY(rg_alloc(home, map_count, sizeof *map, &uploaded, WHAT));
    rg_status status = rg_copy(home, uploaded, team->host, map, map_count, sizeof *map);
    if (status == RG_OK)
        status = home->moves->relabel(home, columns, count, uploaded, 0);
    rg_release(home, uploaded);
    return status;
}

rg_status rg_adopt_columns(const rg_team *team, rg_matrix *matrix, const rg_column_union *set) {
    rg_csr *block = &matrix->block;
    int32_t *places = NULL;
    RG_TRY(rg_host_alloc(block->cols, sizeof *places, &places, WHAT));
    for (int64_t j = 0; j < block->cols; j++)
        places[j] = (int32_t)rg_count_below(set->global, set->count, matrix->global_columns[j]);
    rg_status status =
        rg_map_columns(team, matrix->home, block->columns, block->nnz, places, block->cols);
    free(places);
    free(matrix->global_columns);
    matrix->global_columns = NULL;
    matrix->cols = block->cols = set->count;
    return status;
}

void rg_column_union_release(rg_column_union *set) {
    free(set->global);
    free(set->owner_starts);
    free(set->places);
    *set = (rg_column_union){0};
}

/* As the backend's `renumber`, for all the rows, which need have no entries. */
static rg_status list_columns(rg_backend *backend, const rg_csr *rows, int32_t *places,
                              int32_t **list, int64_t *cuts, int cut_count) {
    rg_boundary all = {rows->rows, rows->nnz, 0, (int32_t)(rows->cols - 1)};
    if (rows->nnz > 0)
        return backend->rows->renumber(backend, rows, NULL, &all, places, list, cuts, cut_count);
    memset(cuts, 0, (size_t)cut_count * sizeof *cuts);
    return rg_alloc(backend, 0, sizeof **list, list, WHAT);
}

rg_status rg_label_columns(const rg_team *team, rg_backend *home, const rg_csr *rows,
                           int64_t first_entry, int64_t first_column, rg_labels *labels) {
    int32_t *list = NULL, *downloaded = NULL;
    int64_t count = rows->cols;
    rg_status status = RG_OK;
    RG_CHECK(list_columns(home, rows, rows->columns, &list, &count, 1));
    if (labels->count + count > INT32_MAX)
        RG_CHECK(rg_fail(RG_UNSUPPORTED,
                         "one rank's rows use over %d distinct columns; use more ranks",
                         INT32_MAX));
    RG_CHECK(
        home->moves->relabel(home, rows->columns + first_entry, rows->nnz, NULL, labels->count));
    RG_CHECK(rg_host_alloc(count, sizeof *list, &downloaded, WHAT));
    RG_CHECK(rg_copy(team->host, downloaded, home, list, count, sizeof *list));
    RG_CHECK(rg_host_resize(labels->count + count, sizeof(int64_t), &labels->global, WHAT));
    for (int64_t j = 0; j < count; j++)
        labels->global[labels->count++] = first_column + downloaded[j];
done:
    free(downloaded);
    rg_release(home, list);
    return status;
}

/* A wide matrix has the list already, on the host. */
static rg_status upload_labels(const rg_transport *transport, const rg_matrix *matrix,
                               rg_used_columns *used) {
    const rg_team *team = transport->team;
    int64_t count = matrix->block.cols;
    uint32_t *low_bits = NULL;
    for (int rank = 0; rank <= team->size; rank++)
        used->cuts[rank] = rg_count_below(matrix->global_columns, count, used->cuts[rank]);
    RG_TRY(rg_alloc(transport->backend, count, sizeof *used->list, &used->list, WHAT));
    RG_TRY(rg_host_alloc(count, sizeof *low_bits, &low_bits, WHAT));
    for (int64_t j = 0; j < count; j++)
        low_bits[j] = (uint32_t)matrix->global_columns[j];
    rg_status status =
        rg_copy(transport->backend, used->list, team->host, low_bits, count, sizeof *low_bits);
    free(low_bits);
    return status;
}

rg_status rg_find_used_columns(const rg_transport *transport, const rg_matrix *matrix,
                               const rg_layout *layout, rg_used_columns *used) {
    rg_backend *backend = transport->backend;
    int cut_count = layout->ranks + 1;
    used->block = matrix->block;
    RG_TRY(rg_host_clone(cut_count, sizeof *used->cuts, layout->starts, &used->cuts, WHAT));
    if (matrix->global_columns)
        return upload_labels(transport, matrix, used);
    RG_TRY(rg_alloc(backend, matrix->block.nnz, sizeof *used->places, &used->places, WHAT));
    RG_TRY(list_columns(backend, &matrix->block, used->places, &used->list, used->cuts, cut_count));
    used->block.columns = used->places;
    used->block.cols = used->cuts[layout->ranks];
    return RG_OK;
}

void rg_used_columns_release(rg_backend *backend, rg_used_columns *used) {
    rg_release(backend, used->places);
    rg_release(backend, used->list);
    free(used->cuts);
    *used = (rg_used_columns){0};
}
