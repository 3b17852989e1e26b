#include "dist/multiply/local.h"

#include "core/block.h"
#include "core/limits.h"

/* A count if `c` is NULL, else a fill. */
typedef struct kernel_pass {
    rg_local *local;
    rg_local_part *part;
    int64_t first, rows;
    double products_a_row;
    rg_csr *c;
    bool columns_known;
} kernel_pass;

static rg_status describe(const kernel_pass *pass, int64_t first, int64_t rows, rg_spgemm *spgemm) {
    rg_backend *backend = pass->local->backend;
    const rg_spgemm *whole = &pass->part->spgemm;
    int64_t products = (int64_t)(pass->products_a_row * (double)rows);
    int64_t workspace = backend->kernel->workspace_bytes(backend, whole->type, rows, products);
    *spgemm = *whole;
    /* Half of what is left, since a count's memory may be held while C is allocated. */
    spgemm->spare_bytes = rg_most(0, rg_memory_available(backend) - workspace) / 2;
    if (whole->row_class)
        spgemm->row_class += first;
    if (whole->mask.offsets)
        RG_TRY(rg_csr_view(backend, &whole->mask, first, rows, &spgemm->mask, NULL));
    return rg_csr_view(backend, &whole->a, first, rows, &spgemm->a, NULL);
}

static rg_status call_kernel(const kernel_pass *pass, int64_t done, int64_t rows) {
    rg_local *local = pass->local;
    rg_backend *backend = local->backend;
    rg_analysis **analysis = rows == local->rows ? &pass->part->analysis : NULL;
    rg_spgemm spgemm;
    RG_TRY(describe(pass, pass->first + done, rows, &spgemm));
    if (pass->c) {
        rg_csr view;
        if (rows < pass->rows)
            RG_TRY(rg_csr_view(backend, pass->c, done, rows, &view, NULL));
        return backend->kernel->fill(backend, &spgemm, analysis ? *analysis : NULL,
                                     pass->columns_known, rows < pass->rows ? &view : pass->c);
    }
    int64_t products = 0;
    RG_TRY(backend->kernel->count(backend, &spgemm, local->offsets + done, &products, analysis));
    pass->part->products += products;
    return RG_OK;
}

static rg_status run_pass(const kernel_pass *pass) {
    rg_local *local = pass->local;
    bool divisible = !pass->c || pass->c->offsets; /* a fill that allocates C is one call */
    int64_t most = pass->rows;
    double long_work = (double)rg_limits.polled_products;
    if (!local->backend->on_device && pass->products_a_row * (double)most > 2 * long_work)
        most = (int64_t)(long_work / pass->products_a_row) + 1;
    for (int64_t done = 0, stride = most; done < pass->rows;) {
        int64_t rows = rg_least(stride, pass->rows - done);
        rg_status status = call_kernel(pass, done, rows);
        if (status == RG_OVER_BUDGET && divisible && rows > 1) {
            rg_local_forget(local);
            stride = rows / 2;
            continue;
        }
        RG_TRY(status);
        done += rows;
        stride = rg_least(stride + stride / 4 + 1, most);
        if (done < pass->rows)
            RG_TRY(local->poll(local->context, pass->c ? pass->first + done : 0));
    }
    return RG_OK;
}

rg_status rg_local_count(rg_local *local, rg_row_class part) {
    const rg_csr *a = &local->parts[part].spgemm.a;
    if (a->rows == 0)
        return RG_OK;
    rg_clock_enter(local->clock, RG_PHASE_SYMBOLIC);
    double products_a_row = local->mean_b_length * (double)a->nnz / (double)a->rows;
    return run_pass(
        &(kernel_pass){local, &local->parts[part], 0, a->rows, products_a_row, NULL, false});
}

rg_status rg_local_total(rg_local *local) {
    rg_backend *backend = local->backend;
    bool known = true, scanned = false;
    rg_clock_enter(local->clock, RG_PHASE_SYMBOLIC);
    local->within_top_k = true;
    for (rg_local_part *part = local->parts; part < local->parts + RG_CLASS_COUNT; part++) {
        rg_totals totals = {0};
        if (part->spgemm.a.rows == 0)
            continue;
        if (part->analysis && backend->kernel->totals)
            RG_TRY(backend->kernel->totals(backend, part->analysis, &totals));
        else
            known = false;
        local->products += part->products;
        local->total += totals.entries;
        local->left_out += totals.left_out;
        local->within_top_k &= totals.within_top_k;
        scanned |= totals.scanned;
    }
    return scanned ? RG_OK
                   : backend->rows->scan(backend, local->offsets, local->rows,
                                         known ? NULL : &local->total);
}

rg_status rg_local_allocate(rg_local *local, rg_cursor start, rg_cursor end, const char *what,
                            rg_csr *c) {
    rg_backend *backend = local->backend;
    rg_clock_enter(local->clock, RG_PHASE_NUMERIC);
    *c = (rg_csr){
        .rows = end.row - start.row, .cols = local->cols, .nnz = end.offset - start.offset};
    if (backend->kernel->counts_products && c->nnz > 0)
        return RG_OK; /* its fill allocates */
    if (c->rows == local->rows && local->offsets) {
        c->offsets = local->offsets;
        local->offsets = NULL;
        return rg_csr_alloc_entries(backend, local->type, c, what);
    }
    RG_TRY(rg_csr_alloc(backend, local->type, c, what));
    if (c->nnz == 0)
        return backend->memory->zero(backend, c->offsets, (size_t)(c->rows + 1) * sizeof(int64_t));
    return backend->rows->shift(backend, c->offsets, local->offsets + start.row, c->rows + 1,
                                -start.offset);
}

rg_status rg_local_fill(rg_local *local, rg_row_class part, int64_t first, bool columns_known,
                        rg_csr *c) {
    rg_local_part *filled = &local->parts[part];
    if (filled->products == 0 || c->nnz == 0)
        return RG_OK;
    rg_clock_enter(local->clock, RG_PHASE_NUMERIC);
    double products_a_row = (double)filled->products / (double)local->rows;
    return run_pass(
        &(kernel_pass){local, filled, first, c->rows, products_a_row, c, columns_known});
}

void rg_local_discard(rg_local *local, rg_csr *c) {
    if (!local->offsets) { /* a batch of all the rows took them */
        local->offsets = c->offsets;
        c->offsets = NULL;
    }
    rg_csr_release(local->backend, c);
}

void rg_local_forget(rg_local *local) {
    for (rg_local_part *part = local->parts; part < local->parts + RG_CLASS_COUNT; part++) {
        if (part->analysis)
            local->backend->kernel->forget(local->backend, part->analysis);
        part->analysis = NULL;
    }
}

void rg_local_release(rg_local *local) {
    rg_local_forget(local);
    rg_release(local->backend, local->offsets);
    *local = (rg_local){0};
}
