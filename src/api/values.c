/* New values for a matrix's pattern. */
#include "api/handles.h"

static rg_status set_values(rowgemm_matrix *matrix, const void *values, rowgemm_location location) {
    RG_TRY(rg_storage_unshare(matrix));
    const rg_matrix *held = &matrix->storage->matrix;
    rg_backend *from = NULL;
    RG_TRY(rg_home_at(matrix->context, location, &from));
    int64_t bytes = held->block.nnz * (int64_t)rg_type_bytes(held->type);
    if (bytes == 0 || values == held->block.values)
        return RG_OK;
    if (!values)
        return rg_fail(RG_BAD_INPUT, "the values are NULL");
    if (matrix->given.home)
        RG_TRY(rg_given_order_apply(&matrix->given, matrix->context->team.host, held->type, from,
                                    values, held->home, held->block.values));
    else
        RG_TRY(rg_copy(held->home, held->block.values, from, values, bytes, 1));
    /* The caller may reuse its array, and read the matrix's, on return. */
    rg_backend *last = from->on_device ? from : held->home;
    return last->memory->finish(last);
}

rowgemm_status rowgemm_matrix_set_values(rowgemm_matrix *matrix, const void *values,
                                         rowgemm_location location) {
    if (!matrix)
        return rg_refuse_call(NULL, "the matrix");
    rowgemm_context *context = matrix->context;
    RG_ENTER(context, NULL);
    rg_require_same_handle(context, matrix->number);
    return rg_outcome(context, rg_agree(&context->team, set_values(matrix, values, location)));
}
