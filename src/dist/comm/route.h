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

/* Allocates `sent`, as zeros for the caller to fill in, and `received`. */
rg_status rg_route_open(const rg_team *team, rg_route *route);

/* Collective. Sets `received` from the ranks' `sent`. */
rg_status rg_route_connect(rg_team *team, rg_route *route);

/* Collective. Allocates `result`, the address of a pointer, even on failure, and brings there the
 * items of 4, 8 or 16 bytes. They and the orders are in the transport's backend. */
rg_status rg_route_move(rg_transport *transport, const rg_route *route, const void *items,
                        size_t size, void *result);

/* Moves a route on the host to a backend. */
rg_status rg_route_upload(const rg_team *team, rg_backend *backend, rg_route *route);

void rg_route_release(rg_route *route);

#endif
