/* Building and running an exchange, over any transport. */
#include "dist/comm/transport.h"

#include "core/arrays.h"
#include "core/limits.h"
#include "core/memory.h"
#include "dist/comm/alignment.h"
#include "dist/comm/nodes.h"
#include "dist/comm/peers.h"

#include <stdlib.h>

static rg_status add(rg_exchange *exchange, int peer, bool sending, void *data, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += rg_limits.message_bytes) {
        if (exchange->count == exchange->capacity) {
            int capacity = 2 * exchange->capacity + 16;
            RG_TRY(
                rg_host_resize(capacity, sizeof(rg_transfer), &exchange->transfers, "transfers"));
            exchange->capacity = capacity;
        }
        exchange->transfers[exchange->count++] =
            (rg_transfer){peer, sending, (char *)data + done,
                          .bytes = rg_least(bytes - done, rg_limits.message_bytes)};
    }
    return RG_OK;
}

rg_status rg_exchange_send(rg_exchange *exchange, int peer, const void *data, int64_t bytes) {
    return add(exchange, peer, true, (void *)data, bytes);
}

rg_status rg_exchange_receive(rg_exchange *exchange, int peer, void *data, int64_t bytes) {
    return add(exchange, peer, false, data, bytes);
}

void rg_exchange_release(rg_exchange *exchange) {
    free(exchange->transfers);
    *exchange = (rg_exchange){0};
}

/* Does all that can fail on this rank alone. */
static rg_status prepare(rg_transport *transport, rg_exchange *exchange) {
    rg_backend *backend = transport->backend;
    RG_TRY(rg_align_transfers(transport, exchange));
    if (exchange->count > 0)
        RG_TRY(backend->memory->finish(backend));
    return transport->stage ? transport->stage(transport, exchange) : RG_OK;
}

static rg_status post(rg_transport *transport, const rg_exchange *exchange) {
    rg_team *team = transport->team;
    for (int i = 0; i < exchange->count; i++) {
        const rg_transfer *transfer = &exchange->transfers[i];
        if (!transfer->sending || transfer->peer == MPI_PROC_NULL)
            continue;
        team->sent.bytes += transfer->bytes;
        if (team->sent_to)
            team->sent_to[transfer->peer] += transfer->bytes;
        team->sent.between_nodes += rg_shares_node(team, transfer->peer) ? 0 : transfer->bytes;
    }
    return transport->post(transport, exchange);
}

rg_status rg_exchange_wait(rg_transport *transport, rg_exchange *exchange) {
    rg_status status = transport->team->broken ? RG_OK : transport->wait(transport, exchange);
    return rg_unalign_transfers(transport, status, exchange);
}

/* Swaps a note with each peer, which promises to post its side. Without that promise a transfer is
 * struck out. `promised` tells whether any is left. */
static rg_status shake_hands(rg_team *team, rg_exchange *exchange, bool *promised) {
    int64_t most = exchange->count;
    int64_t *peers = NULL;
    if (most == 0)
        return rg_team_status(team);
    RG_TRY(rg_host_alloc_zeroed(3 * most, sizeof *peers, &peers, "transfers"));
    for (int i = 0; i < most; i++)
        peers[i] = exchange->transfers[i].peer;
    int count = (int)rg_sort_distinct(peers, most);
    int64_t *answers = peers + 2 * most;
    rg_status status = rg_swap_notes(team, peers, count, 1, peers + most, answers);
    for (int i = 0; i < most && status != RG_OK; i++) {
        int *peer = &exchange->transfers[i].peer;
        if (answers[rg_count_below(peers, count, *peer)] == RG_NO_NOTE)
            *peer = MPI_PROC_NULL;
        else
            *promised = !team->broken;
    }
    free(peers);
    return status;
}

/* After a refusal, the other peers still count on this rank. */
static rg_status keep_promises(rg_transport *transport, const rg_exchange *exchange) {
    RG_TRY(post(transport, exchange));
    return transport->wait(transport, exchange);
}

rg_status rg_exchange_start(rg_transport *transport, rg_exchange *exchange) {
    rg_team *team = transport->team;
    bool promised = false;
    exchange->peers_only = true;
    rg_status status = prepare(transport, exchange);
    if (status == RG_OK)
        status = shake_hands(team, exchange, &promised);
    if (status == RG_OK)
        status = post(transport, exchange);
    rg_status kept = promised ? keep_promises(transport, exchange) : RG_OK;
    if (kept != RG_OK) {
        status = kept;
        team->abandoned = kept == RG_INTERRUPTED; /* or else this failure is the rank's own */
    }
    return status == RG_OK ? RG_OK : rg_unalign_transfers(transport, status, exchange);
}

rg_status rg_exchange_with_peers(rg_transport *transport, rg_status status, rg_exchange *exchange) {
    if (status == RG_OK)
        status = rg_exchange_start(transport, exchange);
    if (status == RG_OK)
        status = rg_exchange_wait(transport, exchange);
    rg_exchange_release(exchange);
    return status;
}

rg_status rg_exchange_run(rg_transport *transport, rg_status status, rg_exchange *exchange) {
    status = rg_agree(transport->team, status == RG_OK ? prepare(transport, exchange) : status);
    if (status == RG_OK)
        status = post(transport, exchange);
    status = status == RG_OK ? rg_exchange_wait(transport, exchange)
                             : rg_unalign_transfers(transport, status, exchange);
    rg_exchange_release(exchange);
    return status;
}
