/* A fixed way for the items of an array to change ranks and order. */
#ifndef RG_DIST_COMM_ROUTE_H
#define RG_DIST_COMM_ROUTE_H

#include "dist/comm/transport.h"

/* Items are put in the order `before`, cut at `sent`, joined in rank order at `received`, and put
 * in the order `after`. An order says where each item comes from, and may be NULL. */
typedef struct rg_route {
    int64_t *sent, *received; /* ranks + 1 of each, on the host */
    int64_t *before, *after;
    rg_backend *home; /* of the orders */
} rg_route;

/* Allocates `sent`, as zeros for the caller to fill in, and `received`. The orders will be in the
 * transport's backend. */
rg_status rg_route_open(const rg_transport *transport, rg_route *route);

/* Collective. As rg_agree_max, and sets `received` from the ranks' `sent`. A rank that knows that
 * the route will not be used may pass one that is not open. */
rg_status rg_route_connect(rg_team *team, rg_status status, int64_t *values, int count,
                           rg_route *route);

/* Local. Adds to an exchange the transfers that take `items` to `to`, without the orders, and
 * copies those that stay on this rank. Items of no size are skipped. */
rg_status rg_route_add(rg_transport *transport, const rg_route *route, const void *items,
                       size_t size, void *to, rg_exchange *exchange);

/* Takes items of 4, 8 or 16 bytes to `to`, as rg_exchange_with_peers does. All are in the
 * transport's backend. */
rg_status rg_route_move(rg_transport *transport, const rg_route *route, const void *items,
                        size_t size, void *to);

/* The bytes that the orders take in their home. */
int64_t rg_route_bytes(const rg_team *team, const rg_route *route);

/* Local. Gives the orders another home. */
rg_status rg_route_settle(const rg_team *team, rg_backend *home, rg_route *route);

void rg_route_release(rg_route *route);

#endif
