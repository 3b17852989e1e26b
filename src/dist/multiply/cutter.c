#include "dist/multiply/cutter.h"

#include "core/memory.h"

rg_cutter rg_cutter_for(rg_run *run, const rg_step *step, const rg_csr *a, int64_t first_row) {
    int64_t free_bytes = rg_memory_available(run->backend) + rg_stream_held_bytes(&run->stream);
    /* Each later step may hold ranges too. */
    return (rg_cutter){run,
                       step,
                       a,
                       first_row,
                       .next = step == run->chain->steps ? run->rows_skipped : 0,
                       .stride = a->rows,
                       .free_bytes = free_bytes / rg_most(1, step->later),
                       .more = true};
}

/* Tries one range. If it does not fit, leaves it clear and makes the next try smaller. */
static rg_status try_range(rg_cutter *cutter, rg_range *range) {
    int64_t left = cutter->a->rows - cutter->next;
    int64_t rows = rg_least(left, cutter->single_row ? 1 : cutter->stride);
    int64_t parts = cutter->several ? RG_PARTS_FOR_SEVERAL : RG_PARTS_FOR_ONE_RANGE;
    int64_t bytes = cutter->single_row ? INT64_MAX : cutter->free_bytes / parts;
    rg_fetch_budget budget = {bytes, bytes, .last_resort = cutter->single_row,
                              .divided = cutter->several, .more = rows < left};
    *range = (rg_range){cutter->run, cutter->step, cutter->first_row + cutter->next,
                        .alone = !cutter->several};
    if (cutter->single_row)
        RG_TRY(rg_run_drain(cutter->run));
    rg_status status = rg_range_plan(range, cutter->a, cutter->next, rows, &budget);
    if (budget.exceeded) {
        rg_range_release(range);
        cutter->several = true;
        cutter->single_row = budget.row_too_large;
        if (budget.ask_for_less && rows > 1)
            cutter->stride = rows / 2;
        return RG_OK;
    }
    cutter->next += rows;
    cutter->more = budget.more;
    if (!cutter->single_row && budget.own > bytes / 2 && cutter->stride < cutter->a->rows)
        cutter->stride += cutter->stride / 2 + 1;
    return status;
}

rg_status rg_cutter_plan(rg_cutter *cutter, rg_range *range) {
    while (!range->step)
        RG_TRY(try_range(cutter, range));
    return RG_OK;
}

rg_status rg_cutter_prefetch(rg_cutter *cutter, rg_range *range, rg_range *next) {
    bool has_all_memory = cutter->single_row;
    cutter->single_row = false;
    if (has_all_memory || !cutter->more || cutter->run->team->size == 1)
        return RG_OK;
    /* The transport carries one fetch at a time. */
    if (!range->fetch.started)
        RG_TRY(rg_fetch_start(&range->fetch, RG_WHOLE_ROWS));
    RG_TRY(rg_fetch_wait(&range->fetch));
    while (!next->step && !cutter->single_row)
        RG_TRY(try_range(cutter, next));
    return next->step ? rg_fetch_start(&next->fetch, RG_WHOLE_ROWS) : RG_OK;
}
