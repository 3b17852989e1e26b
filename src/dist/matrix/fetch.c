/* Carrying out a planned fetch, hop by hop. */
#include "dist/matrix/fetch.h"

#include "core/block.h"

#include <stdlib.h>

static void count_traffic(rg_fetch *fetch, rg_row_part part) {
    const rg_hop *hop = rg_fetch_last_hop(fetch);
    int rank = fetch->transport->team->rank;
    int64_t rows = hop->gathered.rows - (hop->need_rows[rank + 1] - hop->need_rows[rank]);
    int64_t entries = hop->gathered.nnz - (hop->need_entries[rank + 1] - hop->need_entries[rank]);
    if (part & RG_COLUMNS)
        fetch->traffic->bytes += rg_csr_bytes(RG_BOOL, rows - 1, entries);
    if (part & RG_VALUES) {
        fetch->traffic->bytes += entries * (int64_t)rg_type_bytes(hop->type);
        fetch->traffic->rows += rows;
    }
}

rg_status rg_fetch_start(rg_fetch *fetch, rg_row_part part) {
    if (!fetch->from_owners.need_rows)
        return RG_OK;
    fetch->started = part;
    RG_TRY(rg_hop_start(&fetch->from_owners, &fetch->b->block, part));
    fetch->in_flight = true;
    count_traffic(fetch, part);
    return RG_OK;
}

/* A wide matrix's columns arrive as each owner numbers them. */
static rg_status translate_columns(const rg_hop *hop, const rg_column_union *common) {
    const rg_team *team = hop->transport->team;
    rg_backend *backend = hop->transport->backend;
    const rg_csr *gathered = &hop->gathered;
    int32_t *columns = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_host_alloc(gathered->nnz, sizeof *columns, &columns, "the fetched columns"));
    RG_CHECK(
        rg_copy(team->host, columns, backend, gathered->columns, gathered->nnz, sizeof *columns));
    for (int rank = 0; rank < team->size; rank++)
        for (int64_t e = hop->need_entries[rank]; e < hop->need_entries[rank + 1]; e++)
            columns[e] = common->places[common->owner_starts[rank] + columns[e]];
    status =
        rg_copy(backend, gathered->columns, team->host, columns, gathered->nnz, sizeof *columns);
done:
    free(columns);
    return status;
}

rg_status rg_fetch_wait(rg_fetch *fetch) {
    if (!fetch->in_flight)
        return RG_OK;
    rg_hop *first = &fetch->from_owners, *last = rg_fetch_last_hop(fetch);
    bool done_serving = fetch->started & RG_VALUES && !fetch->repeated;
    RG_TRY(rg_hop_wait(first));
    if (done_serving)
        rg_hop_stop_serving(first);
    if (fetch->relayed) {
        RG_TRY(rg_hop_start(last, &first->gathered, fetch->started));
        RG_TRY(rg_hop_wait(last));
    }
    fetch->in_flight = false;
    if (fetch->relayed && done_serving) {
        rg_hop_stop_serving(last);
        rg_csr_release(fetch->transport->backend, &first->gathered);
    }
    if (!(fetch->started & RG_COLUMNS) || !fetch->b_columns->translates)
        return RG_OK;
    rg_clock_enter(fetch->clock, RG_PHASE_ASSEMBLE);
    return translate_columns(last, fetch->b_columns);
}

void rg_fetch_abandon(rg_fetch *fetch) {
    rg_hop_abandon(&fetch->from_owners);
    fetch->in_flight = false;
}

void rg_fetch_release(rg_fetch *fetch) {
    if (!fetch->transport)
        return;
    rg_hop_release(&fetch->from_owners);
    rg_hop_release(&fetch->from_relays);
    rg_needs_release(fetch->transport->backend, &fetch->needs);
    *fetch = (rg_fetch){0};
}
