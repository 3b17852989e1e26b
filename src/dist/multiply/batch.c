#include "dist/multiply/batch.h"

#include "core/block.h"

/* --top-k holds one part of the result at a time. More parts would add launches and idle tails,
 * and a part this small is not worth cutting. */
enum { TOP_K_PARTS = 3, LEAST_TOP_K_ENTRIES = 1 << 16 };

/* A CPU loses no speed by pruning this many entries at a time, unless it must look over a larger B
 * for each batch. */
enum { HOST_PRUNED_ENTRIES = 1 << 22 };

static bool prunes(const rg_range *range) {
    return range->step->later == 0 && rg_run_prunes(range->run);
}

static int64_t entry_workspace(const rg_range *range) {
    return range->run->backend->kernel->entry_workspace_bytes[range->local.type];
}

/* Cutting cannot help a result that is kept whole, unless it saves workspace. */
static bool must_fit(const rg_range *range) {
    return range->step->later == 0 && range->run->keeps && !prunes(range) &&
           !entry_workspace(range);
}

/* How many things the size of a batch must fit at once. `overlapped` if the sink may still have
 * another. An intermediate leaves each later step a larger share than its own, so that a batch that
 * does not grow is not cut again. */
static int64_t copies(const rg_range *range, bool overlapped) {
    if (range->step->later > 0)
        return 1 + 2 * (int64_t)range->step->later;
    return 1 + prunes(range) + (overlapped && range->run->stream.sink);
}

static int64_t entry_limit(const rg_range *range, bool overlapped) {
    const rg_local *local = &range->local;
    const rg_backend *backend = local->backend;
    if (must_fit(range))
        return local->total;
    int64_t bytes = rg_memory_available(backend) + rg_stream_held_bytes(&range->run->stream);
    bytes -= rg_least(bytes / 4, backend->kernel->workspace_bytes(backend, local->type, local->rows,
                                                                  local->products));
    int64_t limit =
        bytes / (copies(range, overlapped) * rg_entry_bytes(local->type) + entry_workspace(range));
    if (backend->kernel->max_entries > 0)
        limit = rg_least(limit, backend->kernel->max_entries);
    if (!prunes(range))
        return limit;
    const rg_pruning *pruning = &range->run->chain->options.finishing.pruning;
    int64_t top_k = pruning->top_k;
    /* Parts save little where the rows are hardly longer than what is kept of them. */
    if (top_k > 0 && local->total / 3 * 2 / (top_k + pruning->no_diagonal) <= local->rows)
        return limit;
    if (!backend->on_device)
        limit = rg_least(limit, rg_most(HOST_PRUNED_ENTRIES, range->step->b->block.nnz));
    if (top_k == 0)
        return limit;
    /* A little over its share, so that whole rows leave no sliver for one more batch. */
    int64_t whole = local->total + local->left_out;
    return rg_least(limit, whole / TOP_K_PARTS + whole / 64 + LEAST_TOP_K_ENTRIES);
}

/* Finds where a batch of at most `rows` rows and, if there are several, `limit` entries ends. */
static rg_status find_end(const rg_local *local, rg_cursor start, int64_t rows, int64_t limit,
                          rg_cursor *end) {
    *end = (rg_cursor){local->rows, local->total};
    if (start.row + rows == end->row && end->offset - start.offset <= limit)
        return RG_OK;
    rg_clock_enter(local->clock, RG_PHASE_PLAN);
    RG_TRY(local->backend->rows->search(local->backend, local->offsets + start.row, rows,
                                        start.offset + limit, &end->row, &end->offset));
    end->row += start.row;
    return RG_OK;
}

static rg_status compute(rg_range *range, rg_cursor start, rg_cursor end, rg_csr *batch) {
    const char *what = must_fit(range) ? "the result" : "a batch of the result";
    RG_TRY(rg_local_allocate(&range->local, start, end, what, batch));
    RG_TRY(rg_range_fill(range, start.row, false, batch));
    return range->step->later > 0 ? RG_OK
                                  : rg_run_finish(range->run, range->first_row + start.row,
                                                  range->local.within_top_k, batch);
}

/* Gives up the analyses, and the rows packed for other ranks. */
static rg_status free_spare_memory(rg_range *range) {
    rg_local_forget(&range->local);
    return rg_fetch_wait(&range->fetch);
}

rg_status rg_next_batch(rg_range *range, rg_cursor *cursor, rg_csr *batch) {
    rg_local *local = &range->local;
    int64_t rows = local->rows - cursor->row;
    bool overlapped = !range->alone || cursor->row > 0;
    if (entry_limit(range, overlapped) < local->total)
        RG_TRY(free_spare_memory(range));
    int64_t limit = entry_limit(range, overlapped || entry_limit(range, false) < local->total);
    for (;;) {
        rg_cursor end;
        RG_TRY(find_end(local, *cursor, rows, limit, &end));
        rg_status status = compute(range, *cursor, end, batch);
        if (status == RG_OK) {
            *cursor = end;
            return RG_OK;
        }
        rg_local_discard(local, batch);
        if (status != RG_OVER_BUDGET)
            return status;
        int64_t used = local->backend->used_bytes;
        RG_TRY(free_spare_memory(range));
        RG_TRY(rg_run_drain(range->run));
        bool freed = local->backend->used_bytes < used;
        rows = (end.row - cursor->row) / (freed ? 1 : 2);
        if (!freed && (rows == 0 || must_fit(range)))
            return status;
    }
}
