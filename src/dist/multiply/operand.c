#include "dist/multiply/operand.h"

#include "core/memory.h"
#include "dist/matrix/convert.h"

#include <stdlib.h>

void rg_operand_borrow(rg_operand *operand, const rg_matrix *matrix) {
    if (operand->owned)
        rg_matrix_release(&operand->matrix);
    free(operand->converted);
    operand->converted = NULL;
    operand->owned = false;
    operand->matrix = *matrix;
    operand->matrix.fingerprint = 0; /* placing it may change the pattern */
}

static void take(rg_operand *operand, const rg_matrix *matrix) {
    rg_operand_borrow(operand, matrix);
    operand->owned = true;
}

rg_status rg_operand_copy(rg_operand *operand, rg_backend *home) {
    rg_matrix copy;
    RG_TRY(rg_matrix_copy(&operand->matrix, home, &copy));
    take(operand, &copy);
    return RG_OK;
}

rg_status rg_operand_to_host(const rg_team *team, rg_operand *operand) {
    return operand->matrix.home->on_device ? rg_operand_copy(operand, team->host) : RG_OK;
}

rg_status rg_operand_upload(rg_operand *operand, rg_backend *backend) {
    return operand->matrix.home == backend ? RG_OK : rg_operand_copy(operand, backend);
}

rg_status rg_operand_convert(const rg_team *team, rg_operand *operand, rg_type type) {
    rg_matrix *matrix = &operand->matrix;
    if (type == RG_BOOL) {
        matrix->type = RG_BOOL;
        matrix->block.values = NULL;
    }
    if (matrix->type == type)
        return RG_OK;
    RG_TRY(rg_operand_to_host(team, operand));
    RG_TRY(rg_host_alloc(matrix->block.nnz, rg_type_bytes(type), &operand->converted,
                         "converted values"));
    RG_TRY(rg_convert_values(team, matrix, type, operand->converted));
    if (operand->owned)
        free(matrix->block.values);
    matrix->block.values = operand->converted;
    matrix->type = type;
    matrix->home = team->host;
    if (operand->owned)
        operand->converted = NULL;
    return RG_OK;
}

rg_status rg_operand_transpose(rg_transport *host, rg_operand *operand) {
    rg_matrix result;
    RG_TRY(rg_operand_to_host(host->team, operand));
    RG_TRY(rg_transpose(host, &operand->matrix, &operand->routes[operand->route_count++], &result));
    take(operand, &result);
    return RG_OK;
}

rg_status rg_operand_repartition(rg_transport *host, rg_operand *operand, const rg_layout *layout) {
    if (rg_layout_equal(layout, &operand->matrix.layout))
        return RG_OK;
    rg_matrix result;
    RG_TRY(rg_operand_to_host(host->team, operand));
    RG_TRY(rg_repartition(host, &operand->matrix, layout, &operand->routes[operand->route_count++],
                          &result));
    take(operand, &result);
    return RG_OK;
}

static rg_status place(rg_transport *transport, const rg_matrix *source, rg_type type,
                       const rg_layout *layout, rg_operand *operand) {
    rg_team *team = transport->team;
    rg_transport *host = NULL;
    rg_status status = RG_OK;
    team->failure_agreed = false;
    rg_operand_borrow(operand, source);
    RG_CHECK(rg_mpi_transport_open(team, team->host, false, &host));
    RG_CHECK(rg_operand_convert(team, operand, type));
    if (operand->transposed)
        RG_CHECK(rg_operand_transpose(host, operand));
    if (layout)
        RG_CHECK(rg_operand_repartition(host, operand, layout));
    status = rg_operand_upload(operand, transport->backend);
done:
    rg_operand_drop_routes(operand);
    if (host)
        host->close(host);
    return rg_conclude(team, status);
}

rg_status rg_operand_place(rg_transport *transport, const rg_matrix *source, rg_type type,
                           const rg_layout *layout, rg_operand *operand) {
    return place(transport, source, type, layout, operand);
}

rg_status rg_operand_place_transposed(rg_transport *transport, const rg_matrix *source,
                                      rg_type type, const rg_layout *layout, rg_operand *operand) {
    operand->transposed = true;
    return place(transport, source, type, layout, operand);
}

void rg_operand_drop_routes(rg_operand *operand) {
    while (operand->route_count > 0)
        rg_route_release(&operand->routes[--operand->route_count]);
}

void rg_operand_release(rg_operand *operand) {
    rg_operand_drop_routes(operand);
    rg_operand_borrow(operand, &(rg_matrix){0});
}
