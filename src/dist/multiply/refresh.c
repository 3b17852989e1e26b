#include "dist/multiply/refresh.h"

#include "core/memory.h"
#include "core/moves.h"
#include "dist/matrix/convert.h"

/* Routes, with the values on their way, may take one part in this many of the free memory. */
enum { PARTS_FOR_ROUTES = 4 };

rg_status rg_chain_settle_routes(rg_chain *chain) {
    rg_team *team = chain->team;
    rg_operand *end = chain->operands + chain->count;
    int64_t item_bytes = (int64_t)(sizeof(int64_t) + 2 * rg_type_bytes(chain->options.type));
    int64_t bytes = 0, held = 0, routes = 0;
    for (rg_operand *operand = chain->operands; operand < end; operand++) {
        for (rg_route *route = operand->routes; route < operand->routes + operand->route_count;
             route++, routes++) {
            bytes += (route->sent[team->size] + route->received[team->size]) * item_bytes;
            held += route->home == chain->backend ? rg_route_bytes(team, route) : 0;
        }
    }
    if (routes == 0)
        return RG_OK;
    int64_t slack = INT64_C(1) << 16; /* allocations are rounded up */
    int64_t over_budget = bytes + slack - held / PARTS_FOR_ROUTES >
                          rg_memory_available(chain->backend) / PARTS_FOR_ROUTES;
    RG_TRY(rg_agree_max(team, RG_OK, &over_budget, 1));
    rg_backend *home = over_budget ? team->host : chain->backend;
    for (rg_operand *operand = chain->operands; operand < end; operand++)
        for (int i = 0; i < operand->route_count; i++)
            RG_TRY(rg_route_settle(team, home, &operand->routes[i]));
    return RG_OK;
}

/* Converts the values of `source`, and sends them along the routes and into `to`. */
static rg_status move_values(rg_chain *chain, const rg_operand *routed, const rg_matrix *source,
                             const rg_csr *to) {
    rg_type type = chain->options.type;
    size_t size = rg_type_bytes(type);
    rg_backend *home = routed->routes[0].home;
    rg_transport *transport = home == chain->backend ? chain->transport : chain->host_transport;
    void *held = NULL, *moved = NULL;
    rg_status status = RG_OK;
    if (source->type != type || !rg_can_read(home, source->home)) {
        RG_CHECK(rg_alloc(home, source->block.nnz, size, &held, "new values"));
        RG_CHECK(rg_convert_values(chain->team, source, type, home, held));
    }
    for (int i = 0; i < routed->route_count; i++) {
        const rg_route *route = &routed->routes[i];
        if (i + 1 < routed->route_count || !rg_can_read(home, chain->backend))
            RG_CHECK(
                rg_alloc(home, route->received[chain->team->size], size, &moved, "new values"));
        RG_CHECK(rg_route_move(transport, route, held ? held : source->block.values, size,
                               moved ? moved : to->values));
        rg_release(home, held);
        held = moved;
        moved = NULL;
    }
    if (held)
        status = rg_copy(chain->backend, to->values, home, held, to->nnz, size);
done:
    rg_release(home, moved);
    rg_release(home, held);
    return status;
}

static rg_status refresh(rg_chain *chain, rg_operand *operand, const rg_matrix *source) {
    const rg_operand *routed = operand->twin ? operand->twin : operand;
    rg_type type = chain->options.type;
    bool as_given = routed->route_count == 0 && !routed->renumbered;
    if (as_given && (source->home == chain->backend || !operand->owned)) {
        rg_operand_borrow(operand, source);
        RG_TRY(rg_operand_convert(chain->team, operand, type, chain->backend));
        return rg_operand_upload(operand, chain->backend);
    }
    if (!operand->owned) {
        rg_operand_borrow(operand, &routed->matrix);
        RG_TRY(rg_operand_copy(operand, chain->backend));
    }
    const rg_csr *to = &operand->matrix.block;
    if (type == RG_BOOL)
        return RG_OK;
    return routed->route_count > 0
               ? move_values(chain, routed, source, to)
               : rg_convert_values(chain->team, source, type, chain->backend, to->values);
}

rg_status rg_chain_refresh(rg_chain *chain, const rg_matrix *const *operands) {
    for (int i = chain->outer ? 2 : 0; i < chain->count; i++) { /* those two are not the caller's */
        rg_operand *operand = &chain->operands[i];
        if (operand->twin && operands[i] == operands[operand->twin - chain->operands])
            rg_operand_borrow(operand, &operand->twin->matrix);
        else
            RG_TRY(refresh(chain, operand, operands[i]));
    }
    return RG_OK;
}
