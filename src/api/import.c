/* Matrices from the caller's arrays. */
#include "api/handles.h"

#include <inttypes.h>

static rg_status check_description(const rowgemm_csr *csr, rg_type *type) {
    if (csr->rows < 0 || csr->rows > INT32_MAX || csr->cols < 0)
        return rg_fail(RG_BAD_INPUT, "%" PRId64 " x %" PRId64 " is not a block of 0 to %d rows",
                       csr->rows, csr->cols, INT32_MAX);
    if ((csr->offset_bytes != 4 && csr->offset_bytes != 8) ||
        (csr->column_bytes != 4 && csr->column_bytes != 8))
        return rg_fail(RG_BAD_INPUT, "offset_bytes and column_bytes must be 4 or 8");
    if (csr->rows > 0 && !csr->offsets)
        return rg_fail(RG_BAD_INPUT, "the offsets are NULL");
    for (*type = 0; csr->type && *type < RG_TYPE_COUNT; ++*type)
        if (strcmp(csr->type, rg_type_name(*type)) == 0)
            return RG_OK;
    return rg_fail(RG_BAD_INPUT, "unknown type \"%s\"", csr->type ? csr->type : "");
}

static rg_status describe(rowgemm_context *context, const rowgemm_csr *csr, rg_arrays *arrays) {
    if (!csr)
        return rg_fail(RG_BAD_INPUT, "it is NULL");
    RG_TRY(check_description(csr, &arrays->type));
    arrays->rows = csr->rows;
    arrays->cols = csr->cols;
    arrays->offsets = (rg_indices){csr->offsets, csr->offset_bytes};
    arrays->columns = (rg_indices){csr->columns, csr->column_bytes};
    arrays->values = csr->values;
    return rg_home_at(context, csr->location, &arrays->home);
}

static rg_status agree_on_shape(rg_team *team, rg_status status, const rg_arrays *arrays) {
    if (status != RG_OK)
        status = rg_fail(status, "the CSR block of rank %d: %s", team->rank, rg_message());
    int64_t type = arrays->type, on_device = arrays->home && arrays->home->on_device;
    int64_t most[] = {arrays->cols, -arrays->cols, type, -type, on_device, -on_device};
    RG_TRY(rg_agree_max(team, status, most, 6));
    if (most[0] != -most[1] || most[2] != -most[3] || most[4] != -most[5])
        return rg_fail(RG_BAD_INPUT, "the ranks' CSR blocks differ in cols, type or location");
    return RG_OK;
}

static rowgemm_status import(rowgemm_context *context, const rowgemm_csr *csr, bool lent,
                             rowgemm_matrix **matrix) {
    rg_team *team = &context->team;
    rg_arrays arrays = {.lent = lent};
    rg_imported made = {0};
    rg_status status = describe(context, csr, &arrays);
    if (status == RG_OK)
        status = rg_import(&arrays, team->host, &made);
    status = agree_on_shape(team, status, &arrays);
    if (status == RG_OK)
        status = rg_matrix_tally(team, status, &made.matrix);
    /* The handle gets its matrix only now, since a failure to wrap would release lent arrays. */
    status = rg_matrix_wrap(context, status, &(rg_matrix){0}, matrix);
    if (*matrix) {
        (*matrix)->storage->matrix = made.matrix;
        (*matrix)->storage->lent = made.lent;
        (*matrix)->given = made.order;
        (*matrix)->exposed = lent;
        (*matrix)->caller_split = true;
    } else {
        rg_imported_release(&made);
    }
    return rg_outcome(context, status);
}

rowgemm_status rowgemm_matrix_from_csr(rowgemm_context *context, const rowgemm_csr *csr,
                                       rowgemm_matrix **matrix) {
    if (matrix)
        *matrix = NULL;
    RG_ENTER(context, matrix ? NULL : "the place for the matrix");
    return import(context, csr, false, matrix);
}

rowgemm_status rowgemm_matrix_borrow_csr(rowgemm_context *context, const rowgemm_csr *csr,
                                         rowgemm_matrix **matrix) {
    if (matrix)
        *matrix = NULL;
    RG_ENTER(context, matrix ? NULL : "the place for the matrix");
    return import(context, csr, true, matrix);
}
