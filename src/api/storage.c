/* Sharing a matrix's arrays with prepared products. They are copied only when a change is near. */
#include "api/handles.h"
#include "core/memory.h"

#include <stdlib.h>

static rg_status duplicate(const rowgemm_matrix *matrix, rg_storage **result) {
    const rg_matrix *original = &matrix->storage->matrix;
    rg_backend *home = original->home;
    rg_storage *copy = NULL;
    RG_TRY(rg_host_alloc_zeroed(1, sizeof *copy, &copy, "a matrix handle"));
    copy->references = 1;
    rg_status status = rg_matrix_copy(original, home, &copy->matrix);
    if (status == RG_OK)
        status = home->memory->finish(home);
    if (status == RG_OK)
        *result = copy;
    else
        rg_storage_release(copy);
    return status;
}

rg_status rg_storage_keep(const rowgemm_matrix *matrix, bool pattern_only, rg_storage **kept) {
    /* Nothing would announce a change to these, or the end of lent arrays. */
    rg_lent lent = matrix->storage->lent;
    if (matrix->of_plan || lent.offsets || lent.columns || lent.values ||
        (matrix->exposed && !pattern_only))
        return duplicate(matrix, kept);
    *kept = matrix->storage;
    matrix->storage->references++;
    return RG_OK;
}

void rg_storage_release(rg_storage *storage) {
    if (!storage || --storage->references > 0)
        return;
    rg_matrix_release_own(&storage->matrix, storage->lent);
    free(storage);
}

rg_status rg_storage_unshare(rowgemm_matrix *matrix) {
    rg_storage *shared = matrix->storage;
    /* Exposed arrays must stay where they are, and no product reads their values. */
    if (shared->references == 1 || matrix->exposed || shared->matrix.type == RG_BOOL)
        return RG_OK;
    RG_TRY(duplicate(matrix, &matrix->storage));
    rg_storage_release(shared);
    return RG_OK;
}
