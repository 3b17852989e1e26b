/* Carrying out a planned hop: packing, moving and assembling rows. */
#include "dist/matrix/hop.h"

#include "core/block.h"

#include <stdio.h>
#include <stdlib.h>

/* Packs a part of orders [first, end), to `into` from entry `at` on. */
static rg_status pack_orders(const rg_hop *hop, const rg_csr *source, rg_row_part part, int first,
                             int end, const rg_csr *into, int64_t at) {
    if (hop->serve_entries[end] == hop->serve_entries[first] || !(part & (RG_COLUMNS | RG_VALUES)))
        return RG_OK;
    rg_backend *backend = hop->transport->backend;
    size_t value_bytes = rg_type_bytes(hop->type);
    rg_row_list list = hop->served;
    list.rows += hop->serve_rows[first];
    list.offsets += hop->serve_rows[first];
    list.count = hop->serve_rows[end] - hop->serve_rows[first];
    return backend->rows->pack(
        backend, source, &list, part & RG_COLUMNS ? into->columns + at : NULL,
        part & RG_VALUES ? rg_item(into->values, at, value_bytes) : NULL, value_bytes);
}

static rg_status pack(const rg_hop *hop, const rg_csr *source, rg_row_part part) {
    rg_backend *backend = hop->transport->backend;
    if (hop->served.count == 0 || !part)
        return RG_OK;
    rg_clock_enter(hop->clock, RG_PHASE_PACK);
    RG_TRY(pack_orders(hop, source, part, 0, hop->foreign, &hop->packed, 0));
    for (int own = hop->foreign; own < hop->order_count; own++) {
        int owner = hop->orders[own].owner;
        RG_TRY(
            pack_orders(hop, source, part, own, own + 1, &hop->gathered, hop->need_entries[owner]));
        /* A shift by 0, because on a GPU a kernel starts sooner after other kernels than a copy. */
        if (part & RG_LENGTHS)
            RG_TRY(backend->rows->shift(backend, hop->gathered.offsets + hop->need_rows[owner],
                                        hop->served_lengths + hop->serve_rows[own],
                                        hop->serve_rows[own + 1] - hop->serve_rows[own], 0));
    }
    return backend->memory->finish(backend);
}

/* Lists the transfers of one array. The tables say where each owner's part and each order starts.
 */
static rg_status list_array(rg_hop *hop, void *to, const int64_t *owners, void *from,
                            const int64_t *orders, size_t size) {
    const rg_team *team = hop->transport->team;
    for (int owner = 0; owner < team->size; owner++)
        if (rg_hop_server(hop, owner) != team->rank)
            RG_TRY(rg_exchange_receive(&hop->exchange, rg_hop_server(hop, owner),
                                       rg_item(to, owners[owner], size),
                                       (owners[owner + 1] - owners[owner]) * (int64_t)size));
    for (int i = 0; i < hop->foreign; i++)
        RG_TRY(rg_exchange_send(&hop->exchange, hop->orders[i].asker,
                                rg_item(from, orders[i], size),
                                (orders[i + 1] - orders[i]) * (int64_t)size));
    return RG_OK;
}

static rg_status list_transfers(rg_hop *hop, rg_row_part part) {
    const rg_csr *gathered = &hop->gathered;
    hop->exchange.count = 0;
    if (part & RG_LENGTHS)
        RG_TRY(list_array(hop, gathered->offsets, hop->need_rows, hop->served_lengths,
                          hop->serve_rows, sizeof(int64_t)));
    if (part & RG_COLUMNS)
        RG_TRY(list_array(hop, gathered->columns, hop->need_entries, hop->packed.columns,
                          hop->serve_entries, sizeof(int32_t)));
    if (part & RG_VALUES)
        RG_TRY(list_array(hop, gathered->values, hop->need_entries, hop->packed.values,
                          hop->serve_entries, rg_type_bytes(hop->type)));
    return RG_OK;
}

rg_status rg_hop_start(rg_hop *hop, const rg_csr *source, rg_row_part part) {
    if (hop->has_lengths)
        part &= ~RG_LENGTHS;
    /* An owner packs the values with the columns, since one pass over the rows is quicker than two.
     * A relay does not have them yet. */
    bool ahead = !hop->relays && part & RG_COLUMNS && !(part & RG_VALUES);
    RG_TRY(pack(hop, source, ahead ? part | RG_VALUES : hop->values_packed ? 0 : part));
    hop->values_packed = ahead;
    rg_clock_enter(hop->clock, RG_PHASE_EXCHANGE);
    RG_TRY(list_transfers(hop, part));
    RG_TRY(rg_exchange_start(hop->transport, &hop->exchange));
    hop->moving = part;
    return RG_OK;
}

rg_status rg_hop_wait(rg_hop *hop) {
    rg_row_part part = hop->moving;
    if (!part)
        return RG_OK;
    rg_backend *backend = hop->transport->backend;
    rg_clock_enter(hop->clock, RG_PHASE_EXCHANGE);
    hop->moving = 0;
    RG_TRY(rg_exchange_wait(hop->transport, &hop->exchange));
    hop->has_lengths |= part & RG_LENGTHS;
    if (!(part & RG_LENGTHS) || !hop->gathered.offsets)
        return RG_OK;
    rg_clock_enter(hop->clock, RG_PHASE_ASSEMBLE);
    return backend->rows->scan(backend, hop->gathered.offsets, hop->gathered.rows, NULL);
}

void rg_hop_abandon(rg_hop *hop) {
    if (!hop->moving)
        return;
    char cause[RG_MESSAGE_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", rg_message());
    rg_team *team = hop->transport->team;
    bool abandoned = team->abandoned; /* what the wait learns must not shift the blame */
    hop->moving = 0;
    (void)rg_fail(rg_exchange_wait(hop->transport, &hop->exchange), "%s", cause);
    team->abandoned = abandoned;
}

void rg_hop_stop_serving(rg_hop *hop) {
    rg_csr_release(hop->transport->backend, &hop->packed);
    rg_release(hop->transport->backend, hop->served.offsets);
    hop->served = (rg_row_list){0};
}

void rg_hop_release(rg_hop *hop) {
    if (!hop->transport)
        return;
    rg_hop_abandon(hop);
    rg_hop_stop_serving(hop);
    rg_csr_release(hop->transport->backend, &hop->gathered);
    rg_exchange_release(&hop->exchange);
    free(hop->need_rows);
    free(hop->orders);
    *hop = (rg_hop){0};
}
