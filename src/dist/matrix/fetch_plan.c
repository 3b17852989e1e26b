/* Planning a fetch: who needs which rows from whom, and whether they fit. */
#include "dist/matrix/fetch.h"

#include "core/block.h"

#include <stdlib.h>

/* Takes how the rank's own and its serving allocations went. */
static rg_status agree_on_budget(rg_fetch *fetch, rg_fetch_budget *budget, rg_status own,
                                 rg_status serving) {
    rg_team *team = fetch->transport->team;
    int64_t rows = fetch->needs.a.rows;
    if (own != RG_OVER_BUDGET || budget->last_resort)
        RG_TRY(own);
    if (serving != RG_OVER_BUDGET || budget->last_resort)
        RG_TRY(serving);
    enum { OWN, OWN_ROW, SERVING, ROWS, MORE, INTERIOR, VOTES };
    int64_t most[VOTES] = {
        [OWN] = own != RG_OK,         [OWN_ROW] = own != RG_OK && rows <= 1,
        [SERVING] = serving != RG_OK, [ROWS] = rows,
        [MORE] = budget->more,        [INTERIOR] = 2 * fetch->needs.boundary_rows < rows};
    if (team->size > 1)
        rg_clock_enter(fetch->clock, RG_PHASE_EXCHANGE);
    RG_TRY(rg_agree_max(team, RG_OK, most, VOTES));
    fetch->mostly_interior = most[INTERIOR];
    budget->more = most[MORE];
    budget->exceeded = most[OWN] || most[SERVING];
    budget->ask_for_less = own != RG_OK || most[SERVING];
    budget->row_too_large = most[OWN_ROW] || (most[SERVING] && most[ROWS] <= 1);
    return budget->exceeded ? RG_OVER_BUDGET : RG_OK;
}

static rg_status find_needs(rg_fetch *fetch, int64_t *allowance) {
    const rg_team *team = fetch->transport->team;
    const int64_t *starts = fetch->b->layout.starts;
    const int64_t *global = fetch->a_global_columns;
    if (!global && !fetch->b_columns->translates)
        fetch->needs.in_place = starts + team->rank;
    if (team->size == 1 && fetch->needs.in_place)
        return RG_OK;
    /* The four tables, and two lists of counts for swap_counts. */
    int64_t length = team->size + 1;
    RG_TRY(rg_host_alloc_zeroed(6 * length, sizeof(int64_t), &fetch->need_rows, "a fetch"));
    fetch->need_entries = fetch->need_rows + length;
    fetch->serve_rows = fetch->need_rows + 2 * length;
    fetch->serve_entries = fetch->need_rows + 3 * length;
    for (int rank = 0; rank <= team->size; rank++)
        fetch->need_rows[rank] =
            global ? rg_count_below(global, fetch->needs.a.cols, starts[rank]) : starts[rank];
    return rg_needs_find(fetch->transport->backend, &fetch->needs, allowance, fetch->need_rows,
                         team->size + 1);
}

/* Tells each rank the size of its part in one table, and so fills in the other. Owners' parts are
 * in rank order, and askers' in turn. */
static rg_status swap_counts(rg_fetch *fetch, const int64_t *from, int64_t *to, bool to_owners) {
    rg_team *team = fetch->transport->team;
    int64_t *sent = fetch->serve_entries + team->size + 1;
    int64_t *received = sent + team->size;
    for (int i = 0; i < team->size; i++)
        sent[to_owners ? i : rg_fetch_asker(team, i)] = from[i + 1] - from[i];
    RG_TRY(rg_team_alltoall(team, sent, 1, received));
    for (int i = 0; i < team->size; i++)
        to[i + 1] = to[i] + received[to_owners ? rg_fetch_asker(team, i) : i];
    rg_clock_enter(fetch->clock, RG_PHASE_PLAN);
    return RG_OK;
}

static rg_status allocate_requests(rg_fetch *fetch, int64_t *allowance) {
    const rg_team *team = fetch->transport->team;
    rg_row_list *served = &fetch->served;
    served->count = fetch->serve_rows[team->size];
    if (!fetch->a_global_columns)
        served->first_row = (int32_t)fetch->b->layout.starts[team->rank];
    if (served->count == 0)
        return RG_OK;
    int64_t bytes = rg_fetch_request_bytes(served->count);
    RG_TRY(rg_spend(allowance, bytes));
    RG_TRY(
        rg_alloc(fetch->transport->backend, bytes, 1, &served->offsets, "other ranks' requests"));
    fetch->served_lengths = served->offsets + served->count + 1;
    served->rows = (int32_t *)(fetch->served_lengths + served->count);
    return RG_OK;
}

/* The rows that a wide A names do not fit 32 bits, so they are counted from their owner's first. */
static rg_status count_from_owners(rg_fetch *fetch) {
    const rg_team *team = fetch->transport->team;
    rg_backend *backend = fetch->transport->backend;
    int64_t count = fetch->need_rows[team->size];
    int32_t *rows = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_host_alloc(count, sizeof *rows, &rows, "the list of needed rows"));
    RG_CHECK(rg_copy(team->host, rows, backend, fetch->needs.rows, count, sizeof *rows));
    for (int rank = 0; rank < team->size; rank++)
        for (int64_t i = fetch->need_rows[rank]; i < fetch->need_rows[rank + 1]; i++)
            rows[i] = (int32_t)(fetch->a_global_columns[rows[i]] - fetch->b->layout.starts[rank]);
    status = rg_copy(backend, fetch->needs.rows, team->host, rows, count, sizeof *rows);
done:
    free(rows);
    return status;
}

static rg_status send_requests(rg_fetch *fetch) {
    const rg_team *team = fetch->transport->team;
    rg_backend *backend = fetch->transport->backend;
    const size_t size = sizeof(int32_t);
    if (fetch->a_global_columns)
        RG_TRY(count_from_owners(fetch));
    for (int turn = 0; turn < team->size; turn++) {
        int peer = rg_fetch_asker(team, turn);
        int64_t wanted = fetch->need_rows[peer + 1] - fetch->need_rows[peer];
        int64_t asked = fetch->serve_rows[turn + 1] - fetch->serve_rows[turn];
        void *from = rg_item(fetch->needs.rows, fetch->need_rows[peer], size);
        void *to = rg_item(fetch->served.rows, fetch->serve_rows[turn], size);
        if (peer == team->rank) {
            RG_TRY(rg_copy(backend, to, backend, from, wanted, size));
        } else {
            RG_TRY(rg_exchange_receive(&fetch->exchange, peer, to, asked * (int64_t)size));
            RG_TRY(rg_exchange_send(&fetch->exchange, peer, from, wanted * (int64_t)size));
        }
    }
    RG_TRY(rg_exchange_run(fetch->transport, RG_OK, &fetch->exchange));
    rg_release(backend, fetch->needs.rows);
    fetch->needs.rows = NULL;
    return RG_OK;
}

static rg_status measure_requests(rg_fetch *fetch) {
    rg_backend *backend = fetch->transport->backend;
    int cuts = fetch->transport->team->size + 1;
    rg_clock_enter(fetch->clock, RG_PHASE_PLAN);
    if (fetch->served.count == 0)
        return RG_OK;
    memcpy(fetch->serve_entries, fetch->serve_rows, (size_t)cuts * sizeof(int64_t));
    return backend->rows->measure(backend, &fetch->b->block, &fetch->served, fetch->served_lengths,
                                  fetch->serve_entries, cuts);
}

static rg_status allocate_gathered(rg_fetch *fetch, int64_t *allowance) {
    int ranks = fetch->transport->team->size;
    const rg_matrix *b = fetch->b;
    rg_csr *gathered = &fetch->gathered;
    if (fetch->needs.boundary_rows == 0)
        return RG_OK;
    gathered->rows = fetch->need_rows[ranks];
    gathered->cols = b->global_columns ? fetch->b_columns->count : b->cols;
    gathered->nnz = fetch->need_entries[ranks];
    RG_TRY(rg_spend(allowance, rg_csr_bytes(b->type, gathered->rows, gathered->nnz)));
    return rg_csr_alloc(fetch->transport->backend, b->type, gathered, "the fetched rows");
}

static rg_status allocate_packed(rg_fetch *fetch, int64_t *allowance) {
    fetch->packed.nnz = fetch->serve_entries[fetch->transport->team->size - 1];
    if (fetch->packed.nnz == 0)
        return RG_OK;
    RG_TRY(rg_spend(allowance, fetch->packed.nnz * rg_entry_bytes(fetch->b->type)));
    return rg_csr_alloc_entries(fetch->transport->backend, fetch->b->type, &fetch->packed,
                                "the rows that other ranks need");
}

rg_status rg_fetch_plan(rg_fetch *fetch, rg_status status, rg_fetch_budget *budget) {
    rg_clock_enter(fetch->clock, RG_PHASE_PLAN);
    if (status == RG_OK)
        status = find_needs(fetch, &budget->own);
    RG_TRY(agree_on_budget(fetch, budget, status, RG_OK));
    if (!fetch->need_rows)
        return RG_OK;

    RG_TRY(swap_counts(fetch, fetch->need_rows, fetch->serve_rows, true));
    RG_TRY(agree_on_budget(fetch, budget, RG_OK, allocate_requests(fetch, &budget->serving)));
    RG_TRY(send_requests(fetch));
    RG_TRY(agree_on_budget(fetch, budget, RG_OK, measure_requests(fetch)));

    RG_TRY(swap_counts(fetch, fetch->serve_entries, fetch->need_entries, false));
    status = allocate_gathered(fetch, &budget->own);
    return agree_on_budget(fetch, budget, status,
                           status == RG_OK ? allocate_packed(fetch, &budget->serving) : RG_OK);
}
