/* The algorithm. For each step of the chain, each rank
 *   1. cuts its rows of A into ranges, usually one, and plans each range's fetch (cutter.c);
 *   2. fetches the rows of B that the range names, and counts its rows of C (range.c);
 *   3. fills those in batches, usually one (batch.c);
 *   4. makes each batch the A of the next step or, after the last, delivers it (run.c). */
#include "dist/multiply/multiply.h"

#include "core/block.h"
#include "dist/multiply/batch.h"
#include "dist/multiply/cutter.h"
#include "dist/multiply/outer.h"

static rg_status deliver(rg_range *range);
static rg_status pass_on(rg_range *range, rg_range *next, rg_csr *used_up);

/* `a` is the rank's rows from first_row on. If it is an intermediate, it is released once used. */
// NOLINTNEXTLINE(misc-no-recursion): once for each step
static rg_status multiply_step(rg_run *run, const rg_step *step, rg_csr *a, int64_t first_row) {
    rg_cutter cutter = rg_cutter_for(run, step, a, first_row);
    rg_range ranges[2] = {0};
    rg_status status = RG_OK;
    for (int turn = 0; cutter.more || ranges[turn].step; turn = 1 - turn) {
        rg_range *range = &ranges[turn], *next = &ranges[1 - turn];
        RG_CHECK(rg_cutter_plan(&cutter, range));
        bool uses_up_a = !cutter.more && step > run->chain->steps;
        RG_CHECK(rg_cutter_prefetch(&cutter, range, next));
        RG_CHECK(rg_range_count(range));
        RG_CHECK(step->later > 0 ? pass_on(range, next, uses_up_a ? a : NULL) : deliver(range));
        rg_range_release(range);
    }
done:
    rg_range_release(&ranges[0]);
    rg_range_release(&ranges[1]);
    return status;
}

/* Each rank delivers batches at its own pace. */
static rg_status deliver(rg_range *range) {
    rg_run *run = range->run;
    bool whole = range->alone && !run->split_earlier;
    bool known = whole && !run->backend->kernel->counts_products && !rg_run_prunes(run);
    RG_TRY(rg_run_begin_sink(run, known ? range->local.total : -1));
    for (rg_cursor cursor = {0}; cursor.row < range->local.rows;) {
        int64_t first_row = range->first_row + cursor.row;
        rg_csr batch = {0};
        rg_status status = rg_next_batch(range, &cursor, &batch);
        if (status == RG_OK)
            status = rg_run_deliver(run, &batch, first_row);
        rg_csr_release(run->backend, &batch);
        RG_TRY(status);
        if (!whole || cursor.row < range->local.rows)
            RG_TRY(rg_run_advance(run, range->first_row + cursor.row));
    }
    return rg_fetch_wait(&range->fetch);
}

/* The next step is collective, so a rank that has run out of rows passes on empty batches. */
// NOLINTNEXTLINE(misc-no-recursion)
static rg_status pass_on(rg_range *range, rg_range *next, rg_csr *used_up) {
    rg_run *run = range->run;
    const rg_step *next_step = range->step + 1;
    rg_cursor cursor = {0};
    rg_csr batch = {0};
    rg_status status = RG_OK;
    for (int64_t more = true; more; rg_csr_release(run->backend, &batch)) {
        int64_t first_row = range->first_row + cursor.row;
        RG_CHECK(rg_next_batch(range, &cursor, &batch));
        more = cursor.row < range->local.rows;
        RG_CHECK(rg_fetch_wait(&range->fetch)); /* the next step needs the transport */
        RG_CHECK(rg_fetch_wait(&next->fetch));
        rg_run_enter(run, RG_PHASE_EXCHANGE);
        RG_CHECK(rg_agree_max(run->team, RG_OK, &more, 1));
        run->split_earlier |= more || !range->alone;
        if (!more)
            rg_range_release(range);
        if (!more && used_up)
            rg_csr_release(run->backend, used_up);
        RG_CHECK(multiply_step(run, next_step, &batch, first_row));
    }
done:
    rg_csr_release(run->backend, &batch);
    return status;
}

rg_status rg_multiply_rows(rg_run *run, rg_csr *a, int64_t first_row) {
    return multiply_step(run, run->chain->steps, a, first_row);
}

rg_status rg_multiply_steps(rg_run *run) {
    return run->chain->outer ? rg_outer_steps(run)
                             : rg_multiply_rows(run, &run->chain->operands[0].matrix.block, 0);
}

rg_status rg_multiply(rg_chain *chain, rg_sink *sink, rg_matrix *result, rg_run_stats *stats) {
    for (int i = 0; i < chain->count; i++) /* only a plan needs them */
        rg_operand_drop_routes(&chain->operands[i]);
    if (result)
        *result = (rg_matrix){0};
    rg_run run;
    rg_run_open(chain, &run);
    run.keeps = result;
    run.stream.sink = result ? NULL : sink;
    rg_status status = rg_multiply_steps(&run);
    if (status == RG_OK && !result) /* batches that were dropped may still be in the making */
        status = run.backend->memory->finish(run.backend);
    if (status == RG_OK)
        status = result ? rg_run_result(&run, result) : rg_run_drain(&run);
    status = rg_run_close(&run, status, stats);
    if (result)
        result->nnz = stats->total_nnz;
    if (status != RG_OK && result)
        rg_matrix_release(result);
    return status;
}
