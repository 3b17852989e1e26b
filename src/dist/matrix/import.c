#include "dist/matrix/import.h"

#include "core/block.h"
#include "core/limits.h"
#include "core/rows.h"

#include <inttypes.h>
#include <stdlib.h>

static const char what[] = "a block of a matrix";

void rg_matrix_release_own(rg_matrix *matrix, rg_lent lent) {
    rg_csr *block = &matrix->block;
    block->offsets = lent.offsets ? NULL : block->offsets;
    block->columns = lent.columns ? NULL : block->columns;
    block->values = lent.values ? NULL : block->values;
    rg_matrix_release(matrix);
}

static rg_status take_offsets(const rg_arrays *arrays, rg_imported *made) {
    rg_backend *home = arrays->home;
    rg_csr *block = &made->matrix.block;
    made->lent.offsets = arrays->lent && arrays->offsets.items && arrays->offsets.bytes == 8;
    if (made->lent.offsets)
        block->offsets = (int64_t *)arrays->offsets.items;
    else
        RG_TRY(rg_alloc(home, block->rows + 1, sizeof(int64_t), &block->offsets, what));
    if (!arrays->offsets.items)
        return home->memory->zero(home, block->offsets, sizeof(int64_t));
    rg_offset_findings found;
    RG_TRY(home->import->check_offsets(home, arrays->offsets, block->rows,
                                       made->lent.offsets ? NULL : block->offsets, &found));
    if (found.first != 0)
        return rg_fail(RG_BAD_INPUT, "offsets[0] is %" PRId64 ", not 0", found.first);
    if (found.decrease != INT64_MAX)
        return rg_fail(RG_BAD_INPUT, "the offsets decrease at row %" PRId64, found.decrease);
    block->nnz = found.last;
    if (block->nnz > 0 && !arrays->columns.items)
        return rg_fail(RG_BAD_INPUT, "the columns are NULL");
    if (block->nnz > 0 && arrays->type != RG_BOOL && !arrays->values)
        return rg_fail(RG_BAD_INPUT, "the values are NULL");
    return RG_OK;
}

static rg_status refuse_stray(const rg_arrays *arrays, const rg_csr *block, int64_t entry) {
    rg_backend *home = arrays->home;
    size_t bytes = (size_t)arrays->columns.bytes;
    int64_t row = 0, offset = 0;
    union {
        int32_t narrow;
        int64_t wide;
    } column = {.wide = 0};
    RG_TRY(home->rows->search(home, block->offsets, block->rows, entry, &row, &offset));
    RG_TRY(
        home->memory->download(home, &column, rg_item(arrays->columns.items, entry, bytes), bytes));
    return rg_fail(RG_BAD_INPUT,
                   "row %" PRId64 " has column %" PRId64 ", but there are %" PRId64
                   " columns, numbered from 0",
                   offset > entry ? 0 : row, bytes == 4 ? column.narrow : column.wide,
                   arrays->cols);
}

/* A wide matrix keeps its global columns on the host, so they are numbered there. */
static rg_status number_columns(const rg_arrays *arrays, rg_backend *host, rg_matrix *matrix) {
    rg_csr *block = &matrix->block;
    rg_matrix numbered = {.block.nnz = block->nnz};
    bool narrow = arrays->columns.bytes == 4;
    int64_t *wide = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc(block->nnz, sizeof(int32_t), &numbered.block.columns, what));
    if (!narrow)
        RG_CHECK(rg_host_alloc(block->nnz, sizeof *wide, &wide, what));
    RG_CHECK(rg_copy(host, narrow ? (void *)numbered.block.columns : wide, arrays->home,
                     arrays->columns.items, block->nnz, (size_t)arrays->columns.bytes));
    RG_CHECK(rg_matrix_number_columns(&numbered, wide));
    status = rg_copy(arrays->home, block->columns, host, numbered.block.columns, block->nnz,
                     sizeof(int32_t));
done:
    block->cols = numbered.block.cols;
    matrix->global_columns = numbered.global_columns;
    free(numbered.block.columns);
    free(wide);
    return status;
}

static rg_status take_columns(const rg_arrays *arrays, rg_backend *host, rg_imported *made,
                              bool *in_order) {
    rg_backend *home = arrays->home;
    rg_csr *block = &made->matrix.block;
    bool wide = arrays->cols > rg_limits.narrow_columns;
    made->lent.columns = arrays->lent && block->nnz > 0 && arrays->columns.bytes == 4 && !wide;
    if (made->lent.columns)
        block->columns = (int32_t *)arrays->columns.items;
    else
        RG_TRY(rg_alloc(home, block->nnz, sizeof(int32_t), &block->columns, what));
    rg_column_findings found;
    RG_TRY(home->import->check_columns(home, block, arrays->columns, arrays->cols,
                                       made->lent.columns || wide ? NULL : block->columns, &found));
    if (found.stray != INT64_MAX)
        return refuse_stray(arrays, block, found.stray);
    *in_order = found.in_order;
    return wide ? number_columns(arrays, host, &made->matrix) : RG_OK;
}

static rg_status borrow_values(const rg_arrays *arrays, rg_imported *made) {
    size_t size = rg_type_bytes(arrays->type);
    /* A GPU loads a complex value whole. */
    if (arrays->home->on_device && (uintptr_t)arrays->values % size != 0)
        return rg_fail(RG_UNSUPPORTED, "lent values must be aligned to %zu bytes", size);
    made->lent.values = true;
    made->matrix.block.values = (void *)arrays->values;
    return RG_OK;
}

static rg_status take_values(const rg_arrays *arrays, rg_backend *host, rg_imported *made) {
    rg_backend *home = arrays->home;
    rg_csr *block = &made->matrix.block;
    size_t size = rg_type_bytes(arrays->type);
    if (arrays->lent && block->nnz > 0)
        return borrow_values(arrays, made);
    RG_TRY(rg_alloc(home, block->nnz, size, &block->values, what));
    if (!made->order.home)
        return rg_copy(home, block->values, home, arrays->values, block->nnz, size);
    RG_TRY(rg_given_order_apply(&made->order, host, arrays->type, home, arrays->values, home,
                                block->values));
    return rg_given_order_yield(&made->order, host);
}

static rg_status take(const rg_arrays *arrays, rg_backend *host, rg_imported *made) {
    *made = (rg_imported){.matrix = {.cols = arrays->cols,
                                     .type = arrays->type,
                                     .block = {.rows = arrays->rows, .cols = arrays->cols},
                                     .home = arrays->home}};
    bool in_order = true;
    RG_TRY(take_offsets(arrays, made));
    RG_TRY(take_columns(arrays, host, made, &in_order));
    /* A sorted copy would silently miss the caller's later changes. */
    if (!in_order && arrays->lent)
        return rg_fail(RG_UNSUPPORTED, "lent rows must be sorted and have no duplicates; "
                                       "rowgemm_matrix_from_csr takes any");
    if (!in_order)
        RG_TRY(rg_given_order_find(arrays->home, &made->matrix.block, &made->order));
    if (arrays->type != RG_BOOL)
        return take_values(arrays, host, made);
    rg_given_order_release(&made->order);
    return RG_OK;
}

void rg_imported_release(rg_imported *imported) {
    rg_matrix_release_own(&imported->matrix, imported->lent);
    rg_given_order_release(&imported->order);
}

static rg_status download(const rg_arrays *arrays, rg_backend *host, const void *from,
                          int64_t count, size_t size, void **to) {
    RG_TRY(rg_host_alloc(count, size, to, what));
    return rg_copy(host, *to, arrays->home, from, count, size);
}

static rg_status upload(rg_matrix *matrix, rg_backend *home) {
    rg_backend *host = matrix->home;
    rg_csr from = matrix->block, *to = &matrix->block;
    *to = (rg_csr){from.rows, from.cols, .nnz = from.nnz};
    matrix->home = home;
    rg_status status = RG_OK;
    RG_CHECK(rg_csr_alloc(home, matrix->type, to, what));
    RG_CHECK(rg_copy(home, to->offsets, host, from.offsets, from.rows + 1, sizeof(int64_t)));
    RG_CHECK(rg_copy(home, to->columns, host, from.columns, from.nnz, sizeof(int32_t)));
    RG_CHECK(rg_copy(home, to->values, host, from.values, from.nnz, rg_type_bytes(matrix->type)));
done:
    rg_csr_release(host, &from);
    return status;
}

static rg_status take_through_host(const rg_arrays *arrays, int64_t nnz, rg_backend *host,
                                   rg_imported *made) {
    void *offsets = NULL, *columns = NULL, *values = NULL;
    rg_status status = RG_OK;
    RG_CHECK(download(arrays, host, arrays->offsets.items, arrays->rows + 1,
                      (size_t)arrays->offsets.bytes, &offsets));
    RG_CHECK(download(arrays, host, arrays->columns.items, nnz, (size_t)arrays->columns.bytes,
                      &columns));
    RG_CHECK(download(arrays, host, arrays->values, nnz, rg_type_bytes(arrays->type), &values));
    rg_arrays copies = *arrays;
    copies.home = host;
    copies.offsets.items = offsets;
    copies.columns.items = columns;
    copies.values = values;
    RG_CHECK(take(&copies, host, made));
    status = upload(&made->matrix, arrays->home);
done:
    free(values);
    free(columns);
    free(offsets);
    return status;
}

rg_status rg_import(const rg_arrays *arrays, rg_backend *host, rg_imported *imported) {
    rg_status status = take(arrays, host, imported);
    int64_t nnz = imported->matrix.block.nnz;
    if (status == RG_OVER_BUDGET && nnz > 0 && !arrays->lent) {
        rg_imported_release(imported);
        status = take_through_host(arrays, nnz, host, imported);
    }
    /* The caller may reuse its arrays on return. */
    return status == RG_OK ? arrays->home->memory->finish(arrays->home) : status;
}
