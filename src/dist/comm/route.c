#include "dist/comm/route.h"

#include "core/memory.h"
#include "core/rows.h"

#include <stdlib.h>

rg_status rg_route_open(const rg_team *team, rg_route *route) {
    int64_t length = team->size + 1;
    *route = (rg_route){.home = team->host};
    RG_TRY(rg_host_alloc_zeroed(3 * length, sizeof(int64_t), &route->sent, "a redistribution"));
    route->received = route->sent + length;
    return RG_OK;
}

rg_status rg_route_connect(rg_team *team, rg_route *route) {
    int64_t *counts = route->received + team->size + 1;
    for (int rank = 0; rank < team->size; rank++)
        counts[rank] = route->sent[rank + 1] - route->sent[rank];
    RG_TRY(rg_agree(team, RG_OK));
    RG_TRY(rg_team_alltoall(team, counts, 1, route->received + 1));
    for (int rank = 0; rank < team->size; rank++)
        route->received[rank + 1] += route->received[rank];
    return RG_OK;
}

static rg_status reorder(rg_backend *home, const void *items, const int64_t *order, int64_t count,
                         size_t size, void **result) {
    RG_TRY(rg_alloc(home, count, size, result, "entries on the move"));
    return home->rows->gather(home, *result, items, order, count, size);
}

static rg_status swap(rg_transport *transport, const rg_route *route, const char *items,
                      int64_t size, void **result) {
    const rg_team *team = transport->team;
    rg_backend *home = transport->backend;
    rg_exchange exchange = {0};
    rg_status status = RG_OK;
    RG_TRY(
        rg_alloc(home, route->received[team->size], (size_t)size, result, "entries on the move"));
    for (int peer = 0; peer < team->size; peer++) {
        const char *from = items + route->sent[peer] * size;
        char *to = (char *)*result + route->received[peer] * size;
        int64_t outgoing = (route->sent[peer + 1] - route->sent[peer]) * size;
        int64_t incoming = (route->received[peer + 1] - route->received[peer]) * size;
        if (peer == team->rank) {
            RG_CHECK(rg_copy(home, to, home, from, incoming, 1));
        } else {
            RG_CHECK(rg_exchange_receive(&exchange, peer, to, incoming));
            RG_CHECK(rg_exchange_send(&exchange, peer, from, outgoing));
        }
    }
    status = rg_exchange_run(transport, RG_OK, &exchange);
done:
    rg_exchange_release(&exchange);
    return status;
}

rg_status rg_route_move(rg_transport *transport, const rg_route *route, const void *items,
                        size_t size, void *result) {
    const rg_team *team = transport->team;
    rg_backend *home = transport->backend;
    void *leaving = NULL;
    void *arrived = NULL;
    void *ordered = NULL;
    rg_status status = RG_OK;
    if (route->before)
        status = reorder(home, items, route->before, route->sent[team->size], size, &leaving);
    if (status == RG_OK)
        status = swap(transport, route, leaving ? leaving : items, (int64_t)size, &arrived);
    rg_release(home, leaving);
    if (status == RG_OK && route->after) {
        status = reorder(home, arrived, route->after, route->received[team->size], size, &ordered);
        rg_release(home, arrived);
        arrived = ordered;
    }
    memcpy(result, &arrived, sizeof arrived);
    return status;
}

static rg_status upload_order(rg_backend *backend, rg_backend *host, const int64_t *order,
                              int64_t count, int64_t **copy) {
    if (!order)
        return RG_OK;
    RG_TRY(rg_alloc(backend, count, sizeof *order, copy, "the order of a transpose"));
    return rg_copy(backend, *copy, host, order, count, sizeof *order);
}

rg_status rg_route_upload(const rg_team *team, rg_backend *backend, rg_route *route) {
    rg_route host = {.before = route->before, .after = route->after, .home = route->home};
    route->before = route->after = NULL;
    route->home = backend;
    rg_status status =
        upload_order(backend, host.home, host.before, route->sent[team->size], &route->before);
    if (status == RG_OK)
        status = upload_order(backend, host.home, host.after, route->received[team->size],
                              &route->after);
    rg_route_release(&host);
    return status;
}

void rg_route_release(rg_route *route) {
    rg_release(route->home, route->before);
    rg_release(route->home, route->after);
    free(route->sent);
    *route = (rg_route){0};
}
