/* New values for a matrix's pattern. */
#include "api/handles.h"
#include "core/memory.h"
#include "dist/matrix/row_block.h"

#include <stdlib.h>

/* Sorts the values as rowgemm_matrix_from_csr did, so that duplicates are summed in its order.
 * Slots stand in for columns. Leaves the sums in block->entries.values. */
static rg_status sum_duplicates(const rowgemm_matrix *matrix, rg_row_block *block) {
    const rg_given_order *given = &matrix->given;
    rg_entries *entries = &block->entries;
    RG_TRY(rg_host_alloc(block->rows + 1, sizeof(int64_t), &block->offsets, "new values"));
    memcpy(block->offsets, given->offsets, (size_t)(block->rows + 1) * sizeof(int64_t));
    for (int64_t e = 0; e < given->count; e++)
        rg_index_set(entries->columns, entries->index_bytes, e, given->slots[e]);
    rg_row_findings findings;
    return rg_row_block_sort(block, matrix->context->setup.threads, &findings);
}

/* Without duplicates, each value just moves to its slot. */
static rg_status permute(const rg_given_order *given, rg_entries *entries) {
    char *moved = NULL;
    RG_TRY(rg_host_alloc(given->count, entries->value_bytes, &moved, "new values"));
    for (int64_t e = 0; e < given->count; e++)
        rg_copy_item(moved, given->slots[e], entries->values, e, entries->value_bytes);
    free(entries->values);
    entries->values = moved;
    return RG_OK;
}

/* For a matrix whose entries came unsorted or with duplicates. */
static rg_status reorder(const rowgemm_matrix *matrix, rg_backend *from, const void *values) {
    const rg_matrix *held = &matrix->storage->matrix;
    int64_t count = matrix->given.count;
    size_t size = rg_type_bytes(held->type);
    rg_backend *host = matrix->context->team.host;
    rg_shape shape = {.rows = held->block.rows, .cols = held->block.nnz, .type = held->type};
    rg_row_block block = {.shape = shape, .rows = shape.rows, .entries = rg_entries_for(&shape)};
    rg_status status = RG_OK;
    RG_CHECK(rg_entries_alloc_compressed(&block.entries, count));
    RG_CHECK(rg_copy(host, block.entries.values, from, values, count, size));
    RG_CHECK(count > held->block.nnz ? sum_duplicates(matrix, &block)
                                     : permute(&matrix->given, &block.entries));
    RG_CHECK(
        rg_copy(held->home, held->block.values, host, block.entries.values, held->block.nnz, size));
done:
    rg_entries_release(&block.entries);
    free(block.offsets);
    return status;
}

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
    if (matrix->given.slots)
        return reorder(matrix, from, values);
    RG_TRY(rg_copy(held->home, held->block.values, from, values, bytes, 1));
    /* The caller may reuse its array on return. */
    return from->memory->finish(from);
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
