/* Foresees which algorithm a run would take. */
#include "diagnostics/estimate/forecast.h"

#include "core/memory.h"
#include "dist/multiply/outer.h"
#include "dist/multiply/outer_choice.h"

#include <stdlib.h>

/* Of more ranks, an even sample looks ahead. */
enum { MOST_LOOKING = 1024 };

static void keep_most(rg_outlook *most, const rg_outlook *one) {
    *most = (rg_outlook){rg_most(most->fetch_bytes, one->fetch_bytes),
                         rg_most(most->outer_bytes, one->outer_bytes),
                         rg_most(most->aligning_bytes, one->aligning_bytes),
                         rg_most(most->products, one->products),
                         rg_most(most->partial_entries, one->partial_entries),
                         rg_most(most->merges, one->merges)};
}

/* Goes through the stages as the ranks themselves would. */
static rg_status look_ahead(const rg_forecast *f, const rg_layout *result,
                            rg_algorithm *algorithm) {
    rg_outer_task task = {f->given[0], f->given[1], f->options.type, result};
    int looking = (int)rg_least(result->ranks, MOST_LOOKING);
    rg_outlook *outlooks = NULL;
    rg_layout rows = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc_zeroed(looking, sizeof *outlooks, &outlooks, "the estimate"));
    RG_CHECK(rg_layout_even(task.a->rows, result->ranks, &rows));
    for (rg_outlook_stage stage = RG_BY_SHAPES; *algorithm == RG_EITHER; stage++) {
        rg_outlook most = {0};
        for (int i = 0; i < looking; i++) {
            rg_outer_share share = {(int)rg_share_start(result->ranks, looking, i), &rows, &rows};
            RG_CHECK(rg_look_ahead(f->host, &task, share, stage, &outlooks[i]));
            keep_most(&most, &outlooks[i]);
        }
        *algorithm = rg_outlook_verdict(&task, stage, &most);
    }
done:
    rg_layout_release(&rows);
    free(outlooks);
    return status;
}

static rg_matrix shape_of(const rg_forecast_operand *operand, int64_t rows) {
    return (rg_matrix){.rows = rows, .nnz = operand->entries[operand->stretches.count]};
}

/* Generated operands have no blocks to look at, so the verdict gets a forecast of each algorithm.
 */
static rg_status compare_forecasts(const rg_forecast *f, const rg_layout *result,
                                   rg_algorithm *algorithm) {
    int64_t inner = f->operands[1].rows.rows;
    rg_matrix a = shape_of(&f->operands[0], inner), b = shape_of(&f->operands[1], inner);
    rg_run_forecast fetch = {result->ranks, result->ranks, .rough = true}, outer = fetch;
    outer.outer = true;
    rg_outlook most = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_forecast_ranks(f, &fetch));
    RG_CHECK(rg_forecast_ranks(f, &outer));
    for (int rank = 0; rank < result->ranks; rank++)
        keep_most(&most,
                  &(rg_outlook){fetch.per_rank[rank].bytes_sent, outer.per_rank[rank].bytes_sent,
                                .partial_entries = outer.most_partial_entries});
    *algorithm =
        rg_outlook_verdict(&(rg_outer_task){&a, &b, f->options.type, result}, RG_BY_BLOCKS, &most);
done:
    free(fetch.per_rank);
    free(outer.per_rank);
    return status;
}

rg_status rg_forecast_run(const rg_forecast *f, rg_run_forecast *run) {
    rg_algorithm algorithm = f->options.algorithm;
    /* The command prepares its product, which leaves it no choice for other chains. */
    bool chooses = rg_outer_is_possible(&f->options) && (f->count == 2 || f->sums_last);
    if (algorithm == RG_EITHER && run->ranks > 1 && chooses) {
        rg_layout result = {0};
        RG_TRY(rg_layout_even(f->operands[0].rows.rows, run->ranks, &result));
        rg_status status = (f->given[0] ? look_ahead : compare_forecasts)(f, &result, &algorithm);
        rg_layout_release(&result);
        RG_TRY(status);
    }
    run->outer = algorithm == RG_OUTER;
    return rg_forecast_ranks(f, run);
}
