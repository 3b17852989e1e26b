#include "dist/multiply/range.h"

#include "core/block.h"

static rg_status poll(void *context, int64_t filled) {
    const rg_range *range = context;
    bool final = filled > 0 && range->step->later == 0;
    return rg_run_advance(range->run, final ? range->first_row + filled : 0);
}

/* Points the local multiply's parts at the operands and the fetched rows. */
static rg_status bind(rg_range *range) {
    const rg_chain *chain = range->run->chain;
    const rg_step *step = range->step;
    const rg_needs *needs = &range->fetch.needs;
    rg_spgemm spgemm = {.a = needs->a,
                        .b = step->b->block,
                        .b_first_row = (int32_t)step->b->layout.starts[chain->team->rank],
                        .row_class = needs->row_class,
                        .wanted_class = RG_INTERIOR,
                        .type = chain->options.type,
                        .semiring = step->semiring,
                        .reproducible = chain->options.reproducible,
                        .pruning = rg_kernel_pruning(&chain->options.finishing, step->later == 0)};
    if (chain->mask && step->later == 0) {
        spgemm.complement = chain->options.complement;
        RG_TRY(rg_csr_view(chain->backend, &chain->mask->matrix.block, range->first_row,
                           needs->a.rows, &spgemm.mask, NULL));
    }
    if (needs->boundary_rows < needs->a.rows)
        range->local.parts[RG_INTERIOR].spgemm = spgemm;
    if (needs->boundary_rows == 0)
        return RG_OK;
    spgemm.a.columns = needs->positions - needs->first_entry;
    spgemm.b = rg_fetch_last_hop(&range->fetch)->gathered;
    spgemm.a.cols = spgemm.b.rows;
    spgemm.b_first_row = 0;
    spgemm.wanted_class = RG_BOUNDARY;
    range->local.parts[RG_BOUNDARY].spgemm = spgemm;
    return RG_OK;
}

rg_status rg_range_plan(rg_range *range, const rg_csr *a, int64_t first, int64_t rows,
                        rg_fetch_budget *budget) {
    rg_run *run = range->run;
    const rg_step *step = range->step;
    const rg_chain *chain = run->chain;
    range->fetch = (rg_fetch){.transport = chain->transport,
                              .b = step->b,
                              .b_columns = &step->columns,
                              .a_global_columns = step == chain->steps
                                                      ? chain->operands[0].matrix.global_columns
                                                      : step[-1].columns.global,
                              .needs.split = !run->backend->kernel->counts_products,
                              .repeated = range->repeated,
                              .clock = &run->stats.clock,
                              .traffic = &run->stats.fetched};
    range->local =
        (rg_local){.backend = run->backend,
                   .clock = &run->stats.clock,
                   .type = chain->options.type,
                   .rows = rows,
                   .cols = step->cols,
                   .mean_b_length = (double)step->b->nnz / (double)rg_most(1, step->b->rows),
                   .poll = poll,
                   .context = range};
    rg_needs *needs = &range->fetch.needs;
    rg_run_enter(run, RG_PHASE_PLAN);
    RG_TRY(rg_csr_view(run->backend, a, first, rows, &needs->a, &needs->first_entry));
    rg_status status = rg_spend(&budget->own, (rows + 1) * (int64_t)sizeof(int64_t));
    if (status == RG_OK)
        status = rg_alloc(run->backend, rows + 1, sizeof(int64_t), &range->local.offsets,
                          "the result's rows");
    RG_TRY(rg_fetch_plan(&range->fetch, status, budget));
    return bind(range);
}

/* Summing partial rows multiplies only by units. */
static void count_products(const rg_range *range) {
    const rg_chain *chain = range->run->chain;
    if (!chain->outer || range->step > chain->steps)
        range->run->stats.products += range->local.products;
}

/* A count needs no values, so they can be sent while the boundary rows are counted. That second
 * start makes the ranks wait for each other's interior counts, so it pays only if those are short.
 */
rg_status rg_range_count(rg_range *range) {
    rg_fetch *fetch = &range->fetch;
    rg_local *local = &range->local;
    bool values_later = range->alone && !fetch->mostly_interior && local->type != RG_BOOL;
    local->parts[RG_INTERIOR].spgemm.values_final = !range->repeated;
    local->parts[RG_BOUNDARY].spgemm.values_final = !range->repeated && !values_later;
    if (!fetch->started)
        RG_TRY(rg_fetch_start(fetch, values_later ? RG_PATTERN : RG_WHOLE_ROWS));
    RG_TRY(rg_local_count(local, RG_INTERIOR));
    RG_TRY(rg_fetch_wait(fetch));
    if (values_later)
        RG_TRY(rg_fetch_start(fetch, RG_VALUES));
    RG_TRY(rg_local_count(local, RG_BOUNDARY));
    RG_TRY(rg_local_total(local));
    count_products(range);
    return RG_OK;
}

rg_status rg_range_fill(rg_range *range, int64_t first, bool columns_known, rg_csr *c) {
    RG_TRY(rg_local_fill(&range->local, RG_INTERIOR, first, columns_known, c));
    RG_TRY(rg_fetch_wait(&range->fetch));
    return rg_local_fill(&range->local, RG_BOUNDARY, first, columns_known, c);
}

rg_status rg_range_refill(rg_range *range, const rg_csr *a, rg_csr *c) {
    count_products(range);
    if (range->local.type == RG_BOOL)
        return RG_OK;
    range->fetch.needs.a = *a;
    RG_TRY(bind(range));
    RG_TRY(rg_fetch_start(&range->fetch, RG_VALUES));
    rg_status status = rg_range_fill(range, 0, true, c);
    rg_fetch_abandon(&range->fetch);
    return status;
}

void rg_range_release(rg_range *range) {
    rg_fetch_release(&range->fetch);
    rg_local_release(&range->local);
    *range = (rg_range){0};
}
