/* Planning a hop: who asks whom for which rows, and how long they are. */
#include "dist/matrix/hop.h"

#include "core/block.h"
#include "dist/comm/peers.h"

#include <stdlib.h>

static const char WHAT[] = "a fetch";

rg_status rg_hop_open(rg_hop *hop) {
    int64_t ranks = hop->transport->team->size;
    int64_t most_orders = hop->relays ? (int64_t)hop->relays->size * hop->relays->slots : ranks;
    RG_TRY(rg_host_alloc(most_orders, sizeof *hop->orders, &hop->orders, WHAT));
    RG_TRY(rg_host_alloc_zeroed(2 * (ranks + 1) + 2 * (most_orders + 1), sizeof(int64_t),
                                &hop->need_rows, WHAT));
    hop->need_entries = hop->need_rows + ranks + 1;
    hop->serve_rows = hop->need_entries + ranks + 1;
    hop->serve_entries = hop->serve_rows + most_orders + 1;
    return RG_OK;
}

static void add_order(rg_hop *hop, int asker, int owner, int64_t rows) {
    if (rows == 0)
        return;
    hop->orders[hop->order_count] = (rg_order){asker, owner};
    hop->serve_rows[hop->order_count + 1] = hop->serve_rows[hop->order_count] + rows;
    hop->order_count++;
    hop->foreign += asker != hop->transport->team->rank;
}

/* From the next rank round to this one, so that not all ranks serve the same one first. */
void rg_hop_take_orders(rg_hop *hop, const int64_t *rows_asked) {
    const rg_team *team = hop->transport->team;
    for (int turn = 1; turn <= team->size; turn++) {
        int asker = (team->rank + turn) % team->size;
        add_order(hop, asker, team->rank, rows_asked[asker]);
    }
}

/* Notes to and from some peers, with a number for each owner that the two deal in. */
typedef struct notes {
    int64_t *peers, *sent, *received;
    int count, width;
} notes;

/* Where the number for an owner's rows is, among the notes to or from a peer. */
static int64_t note_place(const rg_hop *hop, const notes *all, int peer, int owner) {
    return rg_count_below(all->peers, all->count, peer) * all->width +
           (hop->relays ? hop->relays->slot_of[owner] : 0);
}

/* The peers are the node's ranks, or else those that this rank asks or is asked by. */
static rg_status open_notes(const rg_hop *hop, notes *all) {
    int ranks = hop->transport->team->size;
    int64_t most = hop->relays ? hop->relays->size : ranks + hop->order_count;
    *all = (notes){.width = hop->relays ? hop->relays->slots : 1};
    RG_TRY(rg_host_alloc_zeroed(most * (1 + 2 * (int64_t)all->width), sizeof(int64_t), &all->peers,
                                WHAT));
    all->sent = all->peers + most;
    all->received = all->sent + most * all->width;
    if (hop->relays) {
        all->count = hop->relays->size;
        memcpy(all->peers, hop->relays->mates, (size_t)all->count * sizeof *all->peers);
        return RG_OK;
    }
    for (int owner = 0; owner < ranks; owner++)
        if (hop->need_rows[owner + 1] > hop->need_rows[owner])
            all->peers[all->count++] = owner;
    for (int i = 0; i < hop->order_count; i++)
        all->peers[all->count++] = hop->orders[i].asker;
    all->count = (int)rg_sort_distinct(all->peers, all->count);
    return RG_OK;
}

static rg_status swap(const rg_hop *hop, const notes *all) {
    rg_team *team = hop->transport->team;
    rg_clock_enter(hop->clock, team->size > 1 ? RG_PHASE_EXCHANGE : RG_PHASE_PLAN);
    RG_TRY(rg_swap_notes(team, all->peers, all->count, all->width, all->sent, all->received));
    rg_clock_enter(hop->clock, RG_PHASE_PLAN);
    return RG_OK;
}

rg_status rg_hop_swap_orders(rg_hop *hop) {
    const rg_team *team = hop->transport->team;
    const rg_nodes *node = hop->relays;
    notes all;
    RG_TRY(open_notes(hop, &all));
    for (int owner = 0; owner < team->size; owner++)
        all.sent[note_place(hop, &all, rg_hop_server(hop, owner), owner)] =
            hop->need_rows[owner + 1] - hop->need_rows[owner];
    rg_status status = swap(hop, &all);
    for (int turn = 1; turn <= node->size && status == RG_OK; turn++) {
        int asker = (int)node->mates[(node->place + turn) % node->size];
        for (int owner = 0; owner < team->size; owner++)
            if (node->relay_of[owner] == node->place)
                add_order(hop, asker, owner, all.received[note_place(hop, &all, asker, owner)]);
    }
    free(all.peers);
    return status;
}

static rg_status allocate_requests(rg_hop *hop, int64_t *allowance) {
    rg_row_list *served = &hop->served;
    served->count = hop->serve_rows[hop->order_count];
    if (served->count == 0)
        return RG_OK;
    int64_t bytes = rg_hop_request_bytes(served->count);
    RG_TRY(rg_spend(allowance, bytes));
    RG_TRY(rg_alloc(hop->transport->backend, bytes, 1, &served->offsets, "other ranks' requests"));
    hop->served_lengths = served->offsets + served->count + 1;
    served->rows = (int32_t *)(hop->served_lengths + served->count);
    return RG_OK;
}

rg_status rg_hop_request(rg_hop *hop, const int32_t *needed, int64_t *allowance) {
    const rg_team *team = hop->transport->team;
    rg_backend *backend = hop->transport->backend;
    const int64_t size = sizeof *needed;
    RG_TRY(allocate_requests(hop, allowance));
    for (int i = 0; i < hop->order_count; i++) {
        const rg_order *order = &hop->orders[i];
        int32_t *to = hop->served.rows + hop->serve_rows[i];
        int64_t rows = hop->serve_rows[i + 1] - hop->serve_rows[i];
        RG_TRY(i < hop->foreign ? rg_exchange_receive(&hop->exchange, order->asker, to, rows * size)
                                : rg_copy(backend, to, backend,
                                          needed + hop->need_rows[order->owner], rows, size));
    }
    for (int owner = 0; owner < team->size; owner++)
        if (rg_hop_server(hop, owner) != team->rank)
            RG_TRY(rg_exchange_send(&hop->exchange, rg_hop_server(hop, owner),
                                    rg_item(needed, hop->need_rows[owner], size),
                                    (hop->need_rows[owner + 1] - hop->need_rows[owner]) * size));
    rg_clock_enter(hop->clock, team->size > 1 ? RG_PHASE_EXCHANGE : RG_PHASE_PLAN);
    return rg_exchange_with_peers(hop->transport, RG_OK, &hop->exchange);
}

rg_status rg_hop_measure(rg_hop *hop, const rg_csr *source) {
    rg_backend *backend = hop->transport->backend;
    int cuts = hop->order_count + 1;
    rg_clock_enter(hop->clock, RG_PHASE_PLAN);
    memcpy(hop->serve_entries, hop->serve_rows, (size_t)cuts * sizeof(int64_t));
    if (hop->served.count > 0)
        RG_TRY(backend->rows->measure(backend, source, &hop->served, hop->served_lengths,
                                      hop->serve_entries, cuts));
    notes all;
    RG_TRY(open_notes(hop, &all));
    for (int i = 0; i < hop->order_count; i++)
        all.sent[note_place(hop, &all, hop->orders[i].asker, hop->orders[i].owner)] =
            hop->serve_entries[i + 1] - hop->serve_entries[i];
    rg_status status = swap(hop, &all);
    for (int owner = 0; owner < hop->transport->team->size && status == RG_OK; owner++) {
        hop->need_entries[owner + 1] = hop->need_entries[owner];
        if (hop->need_rows[owner + 1] > hop->need_rows[owner])
            hop->need_entries[owner + 1] +=
                all.received[note_place(hop, &all, rg_hop_server(hop, owner), owner)];
    }
    free(all.peers);
    return status;
}

rg_status rg_hop_allocate_gathered(rg_hop *hop, int64_t *allowance) {
    int ranks = hop->transport->team->size;
    rg_csr *gathered = &hop->gathered;
    gathered->rows = hop->need_rows[ranks];
    gathered->nnz = hop->need_entries[ranks];
    RG_TRY(rg_spend(allowance, rg_csr_bytes(hop->type, gathered->rows, gathered->nnz)));
    return rg_csr_alloc(hop->transport->backend, hop->type, gathered, "the fetched rows");
}

rg_status rg_hop_allocate_packed(rg_hop *hop, int64_t *allowance) {
    hop->packed.nnz = hop->serve_entries[hop->foreign];
    if (hop->packed.nnz == 0)
        return RG_OK;
    RG_TRY(rg_spend(allowance, hop->packed.nnz * rg_entry_bytes(hop->type)));
    return rg_csr_alloc_entries(hop->transport->backend, hop->type, &hop->packed,
                                "the rows that other ranks need");
}
