/* Matrix handles. */
#include "api/handles.h"
#include "core/memory.h"

#include <stdlib.h>

rg_status rg_handle_reserve(rowgemm_matrix **handle) {
    RG_TRY(rg_host_alloc_zeroed(1, sizeof **handle, handle, "a matrix handle"));
    return rg_host_alloc(1, sizeof(rg_storage), &(*handle)->storage, "a matrix handle");
}

rg_status rg_handle_fill(rowgemm_context *context, rg_status status, rg_matrix *matrix,
                         rowgemm_matrix **handle) {
    rg_storage *storage = *handle ? (*handle)->storage : NULL;
    if (status == RG_OK && storage) {
        *storage = (rg_storage){.matrix = *matrix, .references = 1};
        **handle = (rowgemm_matrix){
            .context = context, .number = ++context->handles_made, .storage = storage};
        context->references++;
        return RG_OK;
    }
    free(storage);
    free(*handle);
    *handle = NULL;
    rg_matrix_release(matrix);
    return status;
}

rg_status rg_matrix_wrap(rowgemm_context *context, rg_status status, rg_matrix *matrix,
                         rowgemm_matrix **handle) {
    *handle = NULL;
    status = rg_agree(&context->team, status == RG_OK ? rg_handle_reserve(handle) : status);
    return rg_handle_fill(context, status, matrix, handle);
}

rg_status rg_home_at(rowgemm_context *context, rowgemm_location location, rg_backend **home) {
    *home = location == ROWGEMM_DEVICE ? context->backend : context->team.host;
    if (location != ROWGEMM_HOST && location != ROWGEMM_DEVICE)
        return rg_fail(RG_BAD_INPUT, "location %d is neither the host nor the device", location);
    if (location == ROWGEMM_DEVICE && !(*home)->on_device)
        return rg_fail(RG_UNSUPPORTED, "device memory needs a GPU backend, and this one is %s",
                       (*home)->name);
    return RG_OK;
}

rowgemm_status rowgemm_matrix_copy(const rowgemm_matrix *matrix, rowgemm_location location,
                                   rowgemm_matrix **copy) {
    if (copy)
        *copy = NULL;
    if (!matrix)
        return rg_refuse_call(NULL, "the matrix");
    rowgemm_context *context = matrix->context;
    RG_ENTER(context, copy ? NULL : "the place for the copy");
    rg_require_same_handle(context, matrix->number);
    rg_require_alike(&context->team, RG_ARGUMENT_OPTIONS, &location, sizeof location);
    rg_backend *home = NULL;
    rg_matrix copied = {0};
    rg_given_order given = {0};
    rg_status status = rg_home_at(context, location, &home);
    if (status == RG_OK)
        status = rg_matrix_copy(&matrix->storage->matrix, home, &copied);
    if (status == RG_OK)
        status = rg_given_order_copy(&matrix->given, home, context->team.host, &given);
    if (status == RG_OK)
        status = home->memory->finish(home);
    status = rg_matrix_wrap(context, status, &copied, copy);
    if (*copy) {
        (*copy)->caller_split = matrix->caller_split;
        (*copy)->given = given;
        (*copy)->axes = rg_axes_keep(matrix->axes.rows, matrix->axes.cols);
    } else {
        rg_given_order_release(&given);
    }
    return rg_outcome(context, status);
}

void rowgemm_matrix_destroy(rowgemm_matrix *matrix) {
    if (!matrix || matrix->of_plan)
        return;
    rg_storage_release(matrix->storage);
    rg_given_order_release(&matrix->given);
    rg_axes_release(&matrix->axes);
    rg_context_release(matrix->context);
    free(matrix);
}

int64_t rowgemm_matrix_rows(const rowgemm_matrix *matrix) {
    return matrix ? matrix->storage->matrix.rows : 0;
}

int64_t rowgemm_matrix_cols(const rowgemm_matrix *matrix) {
    return matrix ? matrix->storage->matrix.cols : 0;
}

int64_t rowgemm_matrix_nnz(const rowgemm_matrix *matrix) {
    return matrix ? matrix->storage->matrix.nnz : 0;
}

const char *rowgemm_matrix_type(const rowgemm_matrix *matrix) {
    return matrix ? rg_type_name(matrix->storage->matrix.type) : "";
}

rowgemm_context *rowgemm_matrix_context(const rowgemm_matrix *matrix) {
    return matrix ? matrix->context : NULL;
}

rowgemm_block rowgemm_matrix_block(rowgemm_matrix *matrix) {
    if (!matrix)
        return (rowgemm_block){0};
    rg_set_budget(matrix->context, NULL);
    /* This call cannot fail, so the products that share the arrays will. */
    if (rg_storage_unshare(matrix) != RG_OK)
        matrix->storage->spoiled = true;
    matrix->exposed = true;
    const rg_matrix *held = &matrix->storage->matrix;
    return (rowgemm_block){
        .first_row = held->layout.starts[matrix->context->team.rank],
        .rows = held->block.rows,
        .nnz = held->block.nnz,
        .offsets = held->block.offsets,
        .columns = held->block.columns,
        .values = held->block.values,
        .labels = held->global_columns,
        .label_count = held->global_columns ? held->block.cols : 0,
        .location = held->home->on_device ? ROWGEMM_DEVICE : ROWGEMM_HOST,
    };
}
