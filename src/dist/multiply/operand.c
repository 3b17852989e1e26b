#include "dist/multiply/operand.h"

#include "core/memory.h"
#include "core/moves.h"
#include "dist/matrix/convert.h"

static rg_status place_and_wait(rg_transport *transport, rg_transport *work, rg_placer *place,
                                void *job) {
    RG_TRY(place(job, work));
    return transport->backend->memory->finish(transport->backend);
}

rg_status rg_place_within_budget(rg_transport *transport, rg_transport **host, rg_placer *place,
                                 void *job) {
    rg_team *team = transport->team;
    team->failure_agreed = false;
    rg_status status = rg_mpi_transport_open(team, team->host, false, host);
    if (status == RG_OK)
        status = place_and_wait(transport, transport, place, job);
    status = rg_conclude(team, status);
    if (status != RG_OVER_BUDGET || team->diverged)
        return status;
    team->failure_agreed = false;
    status = *host ? RG_OK : rg_mpi_transport_open(team, team->host, false, host);
    if (status == RG_OK)
        status = place_and_wait(transport, *host, place, job);
    RG_TRY(rg_conclude(team, status));
    if (transport->backend->on_device)
        rg_warn(team, "the memory budget left too little room to transpose, convert or repartition "
                      "on the GPU, so the host did that, more slowly");
    return RG_OK;
}

/* To the other ranks this is another call than theirs, so they do not try again on the host. */
rg_status rg_refuse_placing(rg_team *team, rg_status status) {
    rg_require_alike(team, RG_ARGUMENT_CALL, __func__, sizeof __func__);
    return rg_agree(team, status);
}

void rg_operand_borrow(rg_operand *operand, const rg_matrix *matrix) {
    rg_release(operand->matrix.home, operand->converted);
    if (operand->owned)
        rg_matrix_release(&operand->matrix);
    operand->converted = NULL;
    operand->owned = false;
    operand->matrix = *matrix;
    operand->matrix.fingerprint = 0; /* placing it may change the pattern */
}

rg_status rg_operand_take(rg_operand *operand, rg_status status, rg_matrix *matrix) {
    if (status != RG_OK) {
        rg_matrix_release(matrix);
        return status;
    }
    rg_operand_borrow(operand, matrix);
    operand->owned = true;
    return RG_OK;
}

rg_status rg_operand_copy(rg_operand *operand, rg_backend *home) {
    rg_matrix copy;
    return rg_operand_take(operand, rg_matrix_copy(&operand->matrix, home, &copy), &copy);
}

rg_status rg_operand_bring(rg_operand *operand, rg_backend *backend) {
    return rg_can_read(backend, operand->matrix.home) ? RG_OK : rg_operand_copy(operand, backend);
}

rg_status rg_operand_upload(rg_operand *operand, rg_backend *backend) {
    return operand->matrix.home == backend ? RG_OK : rg_operand_copy(operand, backend);
}

rg_status rg_operand_convert(const rg_team *team, rg_operand *operand, rg_type type,
                             rg_backend *home) {
    rg_matrix *matrix = &operand->matrix;
    const rg_matrix given = *matrix;
    if (given.type == type && type != RG_BOOL)
        return RG_OK;
    matrix->type = RG_BOOL;
    matrix->block.values = NULL;
    if (type == RG_BOOL)
        return RG_OK;
    RG_TRY(rg_operand_upload(operand, home));
    RG_TRY(rg_alloc(home, given.block.nnz, rg_type_bytes(type), &matrix->block.values,
                    "converted values"));
    matrix->type = type;
    operand->converted = operand->owned ? NULL : matrix->block.values;
    return rg_convert_values(team, &given, type, home, matrix->block.values);
}

static rg_route *next_route(rg_operand *operand) {
    return operand->records_routes ? &operand->routes[operand->route_count++] : NULL;
}

rg_status rg_operand_transpose(rg_transport *transport, rg_operand *operand,
                               const rg_layout *layout) {
    rg_matrix result = {0};
    rg_layout even = {0};
    RG_TRY(rg_operand_bring(operand, transport->backend));
    if (!layout)
        RG_TRY(rg_layout_even(operand->matrix.cols, transport->team->size, &even));
    rg_status status = rg_transpose(transport, &operand->matrix, layout ? layout : &even,
                                    next_route(operand), &result);
    rg_layout_release(&even);
    return rg_operand_take(operand, status, &result);
}

rg_status rg_operand_repartition(rg_transport *transport, rg_operand *operand,
                                 const rg_layout *layout) {
    if (rg_layout_equal(layout, &operand->matrix.layout))
        return RG_OK;
    rg_matrix result = {0};
    RG_TRY(rg_operand_bring(operand, transport->backend));
    rg_status status =
        rg_repartition(transport, &operand->matrix, layout, next_route(operand), &result);
    return rg_operand_take(operand, status, &result);
}

void rg_operand_drop_routes(rg_operand *operand) {
    while (operand->route_count > 0)
        rg_route_release(&operand->routes[--operand->route_count]);
}

void rg_operand_release(rg_operand *operand) {
    rg_operand_drop_routes(operand);
    rg_operand_borrow(operand, &(rg_matrix){0});
    *operand = (rg_operand){0};
}
