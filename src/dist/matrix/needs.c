#include "dist/matrix/needs.h"

#include "core/memory.h"

/* Interior rows get a pass of their own if they hold at least one entry in this many. */
enum { INTERIOR_WORTH = 8 };

static rg_status find_boundary(rg_backend *backend, rg_needs *needs, rg_boundary *boundary) {
    const rg_csr *a = &needs->a;
    *boundary = (rg_boundary){a->rows, a->nnz, 0, (int32_t)(a->cols - 1)};
    if (!needs->in_place || a->rows == 0)
        return RG_OK;
    int32_t first = (int32_t)needs->in_place[0];
    int32_t end = (int32_t)needs->in_place[1];
    RG_TRY(rg_alloc(backend, a->rows, 1, &needs->row_class, "the classes of rows"));
    RG_TRY(backend->rows->classify(backend, a, first, end, needs->row_class, boundary));
    if (boundary->rows > 0 && needs->split && a->nnz - boundary->entries > a->nnz / INTERIOR_WORTH)
        return RG_OK;
    rg_release(backend, needs->row_class);
    needs->row_class = NULL;
    if (boundary->rows > 0) /* so all rows count as boundary rows */
        *boundary = (rg_boundary){a->rows, a->nnz, (int32_t)rg_least(first, boundary->lowest),
                                  (int32_t)rg_most(end - 1, boundary->highest)};
    return RG_OK;
}

rg_status rg_needs_find(rg_backend *backend, rg_needs *needs, int64_t *allowance, int64_t *cuts,
                        int cut_count) {
    const rg_csr *a = &needs->a;
    rg_boundary boundary;
    RG_TRY(find_boundary(backend, needs, &boundary));
    needs->boundary_rows = boundary.rows;
    if (boundary.rows > 0) {
        RG_TRY(rg_spend(allowance, a->rows + a->nnz * (int64_t)sizeof(int32_t)));
        RG_TRY(rg_alloc(backend, a->nnz, sizeof(int32_t), &needs->positions, "renumbered columns"));
    }
    if (boundary.entries > 0)
        return backend->rows->renumber(backend, a, needs->row_class, &boundary,
                                       needs->positions - needs->first_entry, &needs->rows, cuts,
                                       cut_count);
    memset(cuts, 0, (size_t)cut_count * sizeof *cuts);
    return RG_OK;
}

void rg_needs_release(rg_backend *backend, rg_needs *needs) {
    rg_release(backend, needs->rows);
    rg_release(backend, needs->positions);
    rg_release(backend, needs->row_class);
}
