/* Cutting a counted range into batches whose rows of C fit in memory. */
#include "dist/range.h"

#include "core/memory.h"

#include <inttypes.h>

/* --top-k holds one part of the product at a time. More parts would add launches and idle tails,
 * and a part this small is not worth cutting. */
enum { TOP_K_PARTS = 3, LEAST_TOP_K_ENTRIES = 1 << 16 };

static bool prunes(const rg_run *run, const rg_range *range) {
    return range->stage->last && rg_run_prunes(run);
}

/* Cutting cannot help a result that is kept whole. */
static bool must_fit(const rg_run *run, const rg_range *range) {
    return run->backend->kernel->count && range->stage->last && run->keeps && !rg_run_prunes(run);
}

static int64_t workspace(const rg_run *run, int64_t rows, int64_t products) {
    return run->backend->kernel->workspace_bytes(run->backend, run->layout.type, rows, products);
}

/* How many things the size of a batch must fit at once. */
static int64_t copies(const rg_run *run, const rg_range *range, bool overlapped) {
    if (!range->stage->last)
        return 1 + 2 * (int64_t)range->stage->later; /* the rest is for the later products */
    return 1 + rg_run_prunes(run) + (overlapped && run->stream.sink);
}

static int64_t entry_limit(const rg_run *run, const rg_range *range, bool overlapped) {
    if (must_fit(run, range))
        return range->total;
    int64_t room = rg_memory_available(run->backend) + rg_stream_held_bytes(&run->stream);
    int64_t reserve =
        workspace(run, range->a.rows, range->products[RG_INTERIOR] + range->products[RG_BOUNDARY]);
    room -= reserve < room / 4 ? reserve : room / 4;
    int64_t limit = room / copies(run, range, overlapped) / rg_run_entry_bytes(run);
    int64_t top_k = range->stage->last ? run->options->pruning.top_k : 0;
    /* Parts save little where the rows are hardly longer than what is kept of them. */
    if (top_k > 0 && range->total / 3 * 2 / top_k > range->a.rows) {
        /* A little over its share, so that whole rows leave no sliver for one more batch. */
        int64_t whole = range->total + range->left_out;
        int64_t part = whole / TOP_K_PARTS + whole / 64 + LEAST_TOP_K_ENTRIES;
        limit = part < limit ? part : limit;
    }
    return limit;
}

/* Without a count, C is bounded by the scalar products alone. */
static int64_t product_limit(const rg_run *run, const rg_range *range, bool overlapped) {
    int64_t room = rg_memory_available(run->backend);
    int64_t bytes_a_product = copies(run, range, overlapped) * rg_run_entry_bytes(run);
    int64_t most = run->backend->kernel->max_products;
    int64_t limit = range->total < most ? range->total : most;
    if (range->stage->last && run->options->pruning.top_k > 0 && limit > LEAST_TOP_K_ENTRIES)
        limit /= TOP_K_PARTS;
    for (; limit > 0; limit -= limit / 4 + 1) {
        double rows = (double)range->a.rows * (double)limit / (double)range->total;
        if (workspace(run, (int64_t)rows + 1, limit) + limit * bytes_a_product <= room)
            break;
    }
    return limit;
}

static int64_t batch_limit(const rg_run *run, const rg_range *range, bool overlapped) {
    return run->backend->kernel->count ? entry_limit(run, range, overlapped)
                                       : product_limit(run, range, overlapped);
}

/* Finds where a batch of at most `rows` rows and, if there are several, `limit` entries ends. */
static rg_status find_end(rg_run *run, const rg_range *range, rg_cursor start, int64_t rows,
                          int64_t limit, rg_cursor *end) {
    *end = (rg_cursor){range->a.rows, range->total};
    if (start.row + rows == end->row && end->offset - start.offset <= limit)
        return RG_OK;
    rg_run_enter(run, RG_PHASE_PLAN);
    RG_TRY(run->backend->rows->search(run->backend, range->offsets + start.row, rows,
                                      start.offset + limit, &end->row, &end->offset));
    end->row += start.row;
    return RG_OK;
}

static rg_status fill_batch(rg_run *run, rg_range *range, rg_cursor start, rg_cursor end,
                            rg_csr *batch) {
    rg_backend *backend = run->backend;
    const char *what = must_fit(run, range) ? "the result" : "a batch of the result";
    rg_run_enter(run, RG_PHASE_NUMERIC);
    *batch = (rg_csr){
        .rows = end.row - start.row, .cols = range->stage->cols, .nnz = end.offset - start.offset};
    RG_TRY(rg_csr_alloc_entries(backend, run->layout.type, batch, what));
    /* Pruning may yet fail, and smaller batches would then need the range's offsets. */
    if (batch->rows == range->a.rows && range->offsets && !prunes(run, range)) {
        rg_csr whole = *batch;
        whole.offsets = range->offsets;
        RG_TRY(rg_range_fill(run, range, 0, false, &whole));
        batch->offsets = range->offsets;
        range->offsets = NULL;
        return RG_OK;
    }
    RG_TRY(rg_alloc(backend, batch->rows + 1, sizeof(int64_t), &batch->offsets, what));
    if (batch->nnz == 0)
        return backend->memory->zero(backend, batch->offsets,
                                     (size_t)(batch->rows + 1) * sizeof(int64_t));
    RG_TRY(backend->rows->shift(backend, batch->offsets, range->offsets + start.row,
                                batch->rows + 1, -start.offset));
    return rg_range_fill(run, range, start.row, false, batch);
}

static rg_status compute(rg_run *run, rg_range *range, rg_cursor start, rg_cursor end,
                         rg_csr *batch) {
    const rg_kernel_ops *kernel = run->backend->kernel;
    int64_t size = end.offset - start.offset;
    if (kernel->count || size == 0)
        return fill_batch(run, range, start, end, batch);
    if (size > kernel->max_products)
        return rg_fail(RG_UNSUPPORTED,
                       "one row takes %" PRId64 " scalar products, and the %s backend at most "
                       "%" PRId64 "; use the gpu backend",
                       size, run->backend->name, kernel->max_products);
    return rg_range_multiply(run, range, start.row, end.row - start.row, batch);
}

static rg_status prune(rg_run *run, rg_csr *batch) {
    rg_csr kept = {0};
    rg_run_enter(run, RG_PHASE_PRUNE);
    rg_status status = run->backend->kernel->prune(run->backend, run->layout.type,
                                                   &run->options->pruning, batch, &kept);
    if (status == RG_OK && !kept.offsets)
        return RG_OK;
    rg_csr_release(run->backend, batch);
    *batch = kept;
    return status;
}

/* Gives up what is held for speed alone. */
static rg_status make_room(rg_run *run, rg_range *range, bool *made) {
    int64_t used = run->backend->used_bytes;
    rg_range_forget(run, range);
    RG_TRY(rg_range_settle(run, range));
    rg_run_enter(run, RG_PHASE_OUTPUT);
    RG_TRY(rg_stream_drain(&run->stream));
    *made = run->backend->used_bytes < used;
    return RG_OK;
}

rg_status rg_next_batch(rg_run *run, rg_range *range, bool alone, rg_cursor *cursor,
                        rg_csr *batch) {
    int64_t rows = range->a.rows - cursor->row;
    bool overlapped = !alone || cursor->row > 0;
    int64_t limit = batch_limit(run, range, overlapped);
    if (limit < range->total) {
        rg_range_forget(run, range);
        RG_TRY(rg_range_settle(run, range));
        limit = batch_limit(run, range, overlapped);
    }
    if (limit < range->total && !overlapped)
        limit = batch_limit(run, range, true);
    for (;;) {
        rg_cursor end;
        RG_TRY(find_end(run, range, *cursor, rows, limit, &end));
        rg_status status = compute(run, range, *cursor, end, batch);
        if (status == RG_OK && prunes(run, range) && batch->nnz > 0)
            status = prune(run, batch);
        if (status == RG_OK) {
            *cursor = end;
            return rg_range_settle(run, range);
        }
        rg_csr_release(run->backend, batch);
        bool made = false;
        if (!rg_smaller_may_fit(status))
            return status;
        RG_TRY(make_room(run, range, &made));
        rows = made ? end.row - cursor->row : (end.row - cursor->row) / 2;
        if (!made && (rows == 0 || must_fit(run, range)))
            return status;
    }
}
