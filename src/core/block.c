#include "core/block.h"

#include "core/rows.h"

rg_status rg_csr_alloc_entries(rg_backend *backend, rg_type type, rg_csr *csr, const char *what) {
    RG_TRY(rg_alloc(backend, csr->nnz, sizeof *csr->columns, &csr->columns, what));
    if (type == RG_BOOL)
        return RG_OK;
    return rg_alloc(backend, csr->nnz, rg_type_bytes(type), &csr->values, what);
}

rg_status rg_csr_alloc(rg_backend *backend, rg_type type, rg_csr *csr, const char *what) {
    RG_TRY(rg_alloc(backend, csr->rows + 1, sizeof *csr->offsets, &csr->offsets, what));
    return rg_csr_alloc_entries(backend, type, csr, what);
}

void rg_csr_release(rg_backend *backend, rg_csr *csr) {
    rg_release(backend, csr->values);
    rg_release(backend, csr->columns);
    rg_release(backend, csr->offsets);
    *csr = (rg_csr){0};
}

rg_status rg_csr_view(rg_backend *backend, const rg_csr *block, int64_t first, int64_t rows,
                      rg_csr *view, int64_t *first_entry) {
    int64_t begin = 0;
    int64_t end = block->nnz;
    if (rows < block->rows) {
        RG_TRY(backend->memory->download(backend, &begin, block->offsets + first, sizeof begin));
        RG_TRY(backend->memory->download(backend, &end, block->offsets + first + rows, sizeof end));
    }
    *view = *block;
    view->rows = rows;
    view->nnz = end - begin;
    view->offsets += first;
    if (first_entry)
        *first_entry = begin;
    return RG_OK;
}

rg_status rg_csr_copy_rows(rg_backend *home, rg_type type, rg_backend *from_home,
                           const rg_csr *from, int64_t first, int64_t rows, rg_csr *copy) {
    size_t size = rg_type_bytes(type);
    rg_csr view;
    int64_t entry = 0;
    RG_TRY(rg_csr_view(from_home, from, first, rows, &view, &entry));
    *copy = (rg_csr){rows, from->cols, .nnz = view.nnz};
    RG_TRY(rg_csr_alloc(home, type, copy, "a copy of some rows"));
    RG_TRY(rg_copy(home, copy->offsets, from_home, view.offsets, rows + 1, sizeof(int64_t)));
    RG_TRY(home->rows->shift(home, copy->offsets, copy->offsets, rows + 1, -entry));
    RG_TRY(
        rg_copy(home, copy->columns, from_home, from->columns + entry, view.nnz, sizeof(int32_t)));
    return rg_copy(home, copy->values, from_home, rg_item(from->values, entry, size), view.nnz,
                   size);
}

rg_status rg_csr_join(rg_backend *backend, rg_type type, const rg_csr *blocks, int64_t count,
                      rg_csr *joined) {
    size_t size = rg_type_bytes(type);
    *joined = (rg_csr){0};
    for (const rg_csr *block = blocks; block < blocks + count; block++)
        *joined =
            (rg_csr){joined->rows + block->rows, block->cols, .nnz = joined->nnz + block->nnz};
    RG_TRY(rg_csr_alloc(backend, type, joined, "joining the batches of the result"));
    RG_TRY(backend->memory->zero(backend, joined->offsets, sizeof(int64_t)));
    for (int64_t i = 0, row = 0, entry = 0; i < count; i++) {
        const rg_csr *block = &blocks[i];
        RG_TRY(backend->rows->shift(backend, joined->offsets + row, block->offsets, block->rows + 1,
                                    entry));
        RG_TRY(rg_copy(backend, joined->columns + entry, backend, block->columns, block->nnz,
                       sizeof(int32_t)));
        RG_TRY(rg_copy(backend, rg_item(joined->values, entry, size), backend, block->values,
                       block->nnz, size));
        row += block->rows;
        entry += block->nnz;
    }
    return RG_OK;
}
