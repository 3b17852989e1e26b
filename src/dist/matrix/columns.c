#include "dist/matrix/columns.h"

#include "core/memory.h"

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

void rg_adopt_columns(rg_matrix *matrix, const rg_column_union *set) {
    rg_csr *block = &matrix->block;
    for (int64_t j = 0; j < block->cols; j++)
        matrix->global_columns[j] =
            rg_count_below(set->global, set->count, matrix->global_columns[j]);
    for (int64_t e = 0; e < block->nnz; e++)
        block->columns[e] = (int32_t)matrix->global_columns[block->columns[e]];
    free(matrix->global_columns);
    matrix->global_columns = NULL;
    matrix->cols = block->cols = set->count;
}

void rg_column_union_release(rg_column_union *set) {
    free(set->global);
    free(set->owner_starts);
    free(set->places);
    *set = (rg_column_union){0};
}
