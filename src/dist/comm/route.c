#include "dist/comm/route.h"

#include "core/memory.h"
#include "core/rows.h"
#include "dist/comm/peers.h"

#include <stdlib.h>

static const char WHAT[] = "entries on the move";

rg_status rg_route_open(const rg_transport *transport, rg_route *route) {
    int64_t length = transport->team->size + 1;
    *route = (rg_route){.home = transport->backend};
    RG_TRY(rg_host_alloc_zeroed(3 * length, sizeof(int64_t), &route->sent, WHAT));
    route->received = route->sent + length;
    return RG_OK;
}

rg_status rg_route_connect(rg_team *team, rg_status status, int64_t *values, int count,
                           rg_route *route) {
    if (!route->sent)
        return rg_agree_max(team, status, values, count);
    int64_t *counts = route->received + team->size + 1;
    for (int rank = 0; rank < team->size; rank++)
        counts[rank] = route->sent[rank + 1] - route->sent[rank];
    RG_TRY(rg_agree_announcing(team, status, values, count, counts, route->received + 1));
    for (int rank = 0; rank < team->size; rank++)
        route->received[rank + 1] += route->received[rank];
    return RG_OK;
}

rg_status rg_route_add(rg_transport *transport, const rg_route *route, const void *items,
                       size_t size, void *to, rg_exchange *exchange) {
    const rg_team *team = transport->team;
    rg_backend *backend = transport->backend;
    for (int peer = 0; peer < team->size; peer++) {
        const void *leaving = rg_item(items, route->sent[peer], size);
        void *arriving = rg_item(to, route->received[peer], size);
        int64_t outgoing = (route->sent[peer + 1] - route->sent[peer]) * (int64_t)size;
        int64_t incoming = (route->received[peer + 1] - route->received[peer]) * (int64_t)size;
        if (peer == team->rank) {
            RG_TRY(rg_copy(backend, arriving, backend, leaving, incoming, 1));
        } else {
            RG_TRY(rg_exchange_receive(exchange, peer, arriving, incoming));
            RG_TRY(rg_exchange_send(exchange, peer, leaving, outgoing));
        }
    }
    return RG_OK;
}

rg_status rg_route_move(rg_transport *transport, const rg_route *route, const void *items,
                        size_t size, void *to) {
    int ranks = transport->team->size;
    rg_backend *backend = transport->backend;
    int64_t sent = route->sent[ranks], received = route->received[ranks];
    if (ranks == 1 && route->before && !route->after)
        return backend->rows->gather(backend, to, items, route->before, sent, size);
    void *leaving = NULL, *arrived = NULL;
    rg_exchange exchange = {0};
    rg_status status = RG_OK;
    if (route->before) {
        RG_CHECK(rg_alloc(backend, sent, size, &leaving, WHAT));
        RG_CHECK(backend->rows->gather(backend, leaving, items, route->before, sent, size));
    }
    if (route->after)
        RG_CHECK(rg_alloc(backend, received, size, &arrived, WHAT));
    status = rg_route_add(transport, route, leaving ? leaving : items, size, arrived ? arrived : to,
                          &exchange);
    RG_CHECK(rg_exchange_with_peers(transport, status, &exchange));
    if (route->after)
        status = backend->rows->gather(backend, to, arrived, route->after, received, size);
done:
    rg_release(backend, arrived);
    rg_release(backend, leaving);
    return status;
}

int64_t rg_route_bytes(const rg_team *team, const rg_route *route) {
    int64_t before = route->before ? route->sent[team->size] : 0;
    int64_t after = route->after ? route->received[team->size] : 0;
    return (before + after) * (int64_t)sizeof(int64_t);
}

static rg_status copy_order(rg_backend *to_home, int64_t **to, rg_backend *from_home,
                            const int64_t *from, int64_t count) {
    if (!from)
        return RG_OK;
    RG_TRY(rg_alloc(to_home, count, sizeof *from, to, "the order of a transpose"));
    return rg_copy(to_home, *to, from_home, from, count, sizeof *from);
}

rg_status rg_route_settle(const rg_team *team, rg_backend *home, rg_route *route) {
    if (route->home == home)
        return RG_OK;
    rg_route old = {.before = route->before, .after = route->after, .home = route->home};
    route->before = route->after = NULL;
    route->home = home;
    rg_status status =
        copy_order(home, &route->before, old.home, old.before, route->sent[team->size]);
    if (status == RG_OK)
        status = copy_order(home, &route->after, old.home, old.after, route->received[team->size]);
    rg_route_release(&old);
    return status;
}

void rg_route_release(rg_route *route) {
    rg_release(route->home, route->before);
    rg_release(route->home, route->after);
    free(route->sent);
    *route = (rg_route){0};
}
