/* Carrying out a planned fetch: packing, moving and assembling rows. */
#include "dist/matrix/fetch.h"

#include "core/block.h"

#include <stdio.h>
#include <stdlib.h>

/* Packs the rows that the askers at turns [first, end) want, to `into` from entry `at` on. */
static rg_status pack_turns(const rg_fetch *fetch, bool columns, int first, int end,
                            const rg_csr *into, int64_t at) {
    if (fetch->serve_entries[end] == fetch->serve_entries[first])
        return RG_OK;
    rg_backend *backend = fetch->transport->backend;
    size_t value_bytes = rg_type_bytes(fetch->b->type);
    rg_row_list list = fetch->served;
    list.rows += fetch->serve_rows[first];
    list.offsets += fetch->serve_rows[first];
    list.count = fetch->serve_rows[end] - fetch->serve_rows[first];
    return backend->rows->pack(backend, &fetch->b->block, &list,
                               columns ? into->columns + at : NULL,
                               rg_item(into->values, at, value_bytes), value_bytes);
}

/* Always packs the values, since one pass over the rows is quicker than two. */
static rg_status pack(const rg_fetch *fetch, bool pattern) {
    rg_backend *backend = fetch->transport->backend;
    int rank = fetch->transport->team->rank;
    int own_turn = fetch->transport->team->size - 1;
    if (fetch->served.count == 0)
        return RG_OK;
    rg_clock_enter(fetch->clock, RG_PHASE_PACK);
    RG_TRY(pack_turns(fetch, pattern, 0, own_turn, &fetch->packed, 0));
    RG_TRY(pack_turns(fetch, pattern, own_turn, own_turn + 1, &fetch->gathered,
                      fetch->need_entries[rank]));
    int64_t own_rows = fetch->need_rows[rank + 1] - fetch->need_rows[rank];
    /* A shift by 0, because on a GPU a kernel starts sooner after other kernels than a copy. */
    if (pattern && own_rows > 0)
        RG_TRY(backend->rows->shift(backend, fetch->gathered.offsets + fetch->need_rows[rank],
                                    fetch->served_lengths + fetch->serve_rows[own_turn], own_rows,
                                    0));
    return backend->memory->finish(backend);
}

/* Lists the transfers of one array. The tables say where each owner's and asker's part starts. */
static rg_status list_array(rg_fetch *fetch, void *to, const int64_t *owners, void *from,
                            const int64_t *askers, size_t size) {
    const rg_team *team = fetch->transport->team;
    rg_exchange *exchange = &fetch->exchange;
    for (int turn = 0; turn < team->size - 1; turn++) {
        int peer = rg_fetch_asker(team, turn);
        int64_t incoming = (owners[peer + 1] - owners[peer]) * (int64_t)size;
        int64_t outgoing = (askers[turn + 1] - askers[turn]) * (int64_t)size;
        RG_TRY(rg_exchange_receive(exchange, peer, rg_item(to, owners[peer], size), incoming));
        RG_TRY(rg_exchange_send(exchange, peer, rg_item(from, askers[turn], size), outgoing));
        fetch->traffic->bytes += incoming;
    }
    return RG_OK;
}

static rg_status list_transfers(rg_fetch *fetch, rg_fetch_part part) {
    const rg_csr *gathered = &fetch->gathered;
    fetch->exchange.count = 0;
    if (part & RG_PATTERN) {
        RG_TRY(list_array(fetch, gathered->offsets, fetch->need_rows, fetch->served_lengths,
                          fetch->serve_rows, sizeof(int64_t)));
        RG_TRY(list_array(fetch, gathered->columns, fetch->need_entries, fetch->packed.columns,
                          fetch->serve_entries, sizeof(int32_t)));
    }
    if (!(part & RG_VALUES))
        return RG_OK;
    const int64_t *own = fetch->need_rows + fetch->transport->team->rank;
    fetch->traffic->rows += gathered->rows - (own[1] - own[0]);
    return list_array(fetch, gathered->values, fetch->need_entries, fetch->packed.values,
                      fetch->serve_entries, rg_type_bytes(fetch->b->type));
}

rg_status rg_fetch_start(rg_fetch *fetch, rg_fetch_part part) {
    if (!fetch->need_rows)
        return RG_OK;
    if (fetch->started != RG_PATTERN) /* or else the values were packed with it */
        RG_TRY(pack(fetch, part & RG_PATTERN));
    rg_clock_enter(fetch->clock, RG_PHASE_EXCHANGE);
    fetch->started = part;
    RG_TRY(list_transfers(fetch, part));
    RG_TRY(rg_exchange_start(fetch->transport, RG_OK, &fetch->exchange));
    fetch->in_flight = true;
    return RG_OK;
}

/* A wide matrix's columns arrive as each owner numbers them. */
static rg_status translate_columns(const rg_fetch *fetch) {
    const rg_team *team = fetch->transport->team;
    rg_backend *backend = fetch->transport->backend;
    const rg_csr *gathered = &fetch->gathered;
    const rg_column_union *common = fetch->b_columns;
    int32_t *columns = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_host_alloc(gathered->nnz, sizeof *columns, &columns, "the fetched columns"));
    RG_CHECK(
        rg_copy(team->host, columns, backend, gathered->columns, gathered->nnz, sizeof *columns));
    for (int rank = 0; rank < team->size; rank++)
        for (int64_t e = fetch->need_entries[rank]; e < fetch->need_entries[rank + 1]; e++)
            columns[e] = common->places[common->owner_starts[rank] + columns[e]];
    status =
        rg_copy(backend, gathered->columns, team->host, columns, gathered->nnz, sizeof *columns);
done:
    free(columns);
    return status;
}

static void release_served(rg_fetch *fetch) {
    rg_csr_release(fetch->transport->backend, &fetch->packed);
    rg_release(fetch->transport->backend, fetch->served.offsets);
    fetch->served = (rg_row_list){0};
}

static rg_status wait_for_transport(rg_fetch *fetch) {
    rg_transport *transport = fetch->transport;
    fetch->in_flight = false;
    return transport->team->broken ? RG_OK : transport->wait(transport, &fetch->exchange);
}

rg_status rg_fetch_wait(rg_fetch *fetch) {
    if (!fetch->in_flight)
        return RG_OK;
    rg_backend *backend = fetch->transport->backend;
    rg_clock_enter(fetch->clock, RG_PHASE_EXCHANGE);
    RG_TRY(wait_for_transport(fetch));
    if (fetch->started & RG_VALUES && !fetch->repeated)
        release_served(fetch);
    if (!(fetch->started & RG_PATTERN) || fetch->needs.boundary_rows == 0)
        return RG_OK;
    rg_clock_enter(fetch->clock, RG_PHASE_ASSEMBLE);
    RG_TRY(backend->rows->scan(backend, fetch->gathered.offsets, fetch->gathered.rows, NULL));
    return fetch->b_columns->translates ? translate_columns(fetch) : RG_OK;
}

void rg_fetch_abandon(rg_fetch *fetch) {
    if (!fetch->in_flight)
        return;
    char cause[RG_MESSAGE_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", rg_message());
    (void)rg_fail(wait_for_transport(fetch), "%s", cause);
}

void rg_fetch_release(rg_fetch *fetch) {
    if (!fetch->transport)
        return;
    rg_fetch_abandon(fetch);
    release_served(fetch);
    rg_csr_release(fetch->transport->backend, &fetch->gathered);
    rg_needs_release(fetch->transport->backend, &fetch->needs);
    rg_exchange_release(&fetch->exchange);
    free(fetch->need_rows);
    *fetch = (rg_fetch){0};
}
