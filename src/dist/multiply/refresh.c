#include "dist/multiply/refresh.h"

#include "core/memory.h"

/* Routes, with the values on their way, may take one part in this many of the free memory. */
enum { PARTS_FOR_ROUTES = 4 };

rg_status rg_chain_upload_routes(rg_chain *chain) {
    int ranks = chain->team->size;
    int64_t item_bytes = (int64_t)(sizeof(int64_t) + 2 * rg_type_bytes(chain->options.type));
    int64_t bytes = 0;
    for (rg_operand *operand = chain->operands; operand < chain->operands + chain->count; operand++)
        for (int i = 0; i < operand->route_count; i++)
            bytes +=
                (operand->routes[i].sent[ranks] + operand->routes[i].received[ranks]) * item_bytes;
    int64_t slack = INT64_C(1) << 16; /* allocations are rounded up */
    int64_t over_budget = bytes + slack > rg_memory_available(chain->backend) / PARTS_FOR_ROUTES;
    RG_TRY(rg_agree_max(chain->team, RG_OK, &over_budget, 1));
    for (rg_operand *operand = chain->operands; operand < chain->operands + chain->count; operand++)
        for (int i = 0; i < operand->route_count && !over_budget; i++)
            RG_TRY(rg_route_upload(chain->team, chain->backend, &operand->routes[i]));
    return RG_OK;
}

/* Sends the values of `given`, which has the chain's type, along the routes and into `to`. */
static rg_status move_values(rg_chain *chain, const rg_operand *routed, const rg_matrix *given,
                             const rg_csr *to) {
    size_t size = rg_type_bytes(chain->options.type);
    rg_backend *home = given->home;
    const void *values = given->block.values;
    void *held = NULL;
    rg_status status = RG_OK;
    if (routed->route_count > 0 && routed->routes[0].home != home) {
        home = routed->routes[0].home;
        RG_CHECK(rg_alloc(home, given->block.nnz, size, &held, "new values"));
        RG_CHECK(rg_copy(home, held, given->home, values, given->block.nnz, size));
        values = held;
    }
    for (int i = 0; i < routed->route_count && status == RG_OK; i++) {
        void *moved = NULL;
        status = rg_route_move(home == chain->backend ? chain->transport : chain->host_transport,
                               &routed->routes[i], values, size, &moved);
        rg_release(home, held);
        values = held = moved;
    }
    if (status == RG_OK)
        status = rg_copy(chain->backend, to->values, home, values, to->nnz, size);
done:
    rg_release(home, held);
    return status;
}

static rg_status refresh(rg_chain *chain, rg_operand *operand, const rg_matrix *source) {
    const rg_operand *routed = operand->twin ? operand->twin : operand;
    bool as_given = routed->route_count == 0 && !routed->renumbered;
    if (as_given && (source->home == chain->backend || !operand->owned)) {
        rg_operand_borrow(operand, source);
        RG_TRY(rg_operand_convert(chain->team, operand, chain->options.type));
        return rg_operand_upload(operand, chain->backend);
    }
    if (!operand->owned) {
        rg_operand_borrow(operand, &routed->matrix);
        RG_TRY(rg_operand_copy(operand, chain->backend));
    }
    if (chain->options.type == RG_BOOL)
        return RG_OK;
    rg_operand given = {.matrix = *source};
    rg_status status = rg_operand_convert(chain->team, &given, chain->options.type);
    if (status == RG_OK)
        status = move_values(chain, routed, &given.matrix, &operand->matrix.block);
    rg_operand_release(&given);
    return status;
}

rg_status rg_chain_refresh(rg_chain *chain, const rg_matrix *const *operands) {
    for (int i = 0; i < chain->count; i++) {
        rg_operand *operand = &chain->operands[i];
        if (operand->twin && operands[i] == operands[operand->twin - chain->operands])
            rg_operand_borrow(operand, &operand->twin->matrix);
        else
            RG_TRY(refresh(chain, operand, operands[i]));
    }
    return RG_OK;
}
