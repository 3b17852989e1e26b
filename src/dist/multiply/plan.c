#include "dist/multiply/plan.h"

#include "core/block.h"
#include "dist/multiply/cutter.h"
#include "dist/multiply/multiply.h"
#include "dist/multiply/outer.h"
#include "dist/multiply/refresh.h"

#include <stdlib.h>

/* One step, as a single range and a single batch. */
typedef struct kept_step {
    rg_range range;
    rg_csr c; /* the last step's moves to `result` */
} kept_step;

struct rg_plan {
    rg_chain *chain, *partial; /* the second makes the partial rows of outer products, or is NULL */
    rg_run run;                /* here, because the ranges point into it */
    uint64_t *fingerprints;    /* of the planned operands */
    kept_step *steps;          /* NULL if every call multiplies in full */
    int step_count;
    rg_matrix result;
};

/* The steps of `partial` come first. */
static int partial_steps(const rg_plan *plan) {
    return plan->partial ? plan->partial->count - 1 : 0;
}

/* Of the operands that the caller gives. */
static int operand_count(const rg_plan *plan) {
    return (int)rg_most(plan->chain->count, partial_steps(plan) + 1);
}

/* Turns the run to the chain that has a step, and returns that with its left operand. */
static const rg_step *enter_step(rg_plan *plan, int index, const rg_csr **a) {
    int before = partial_steps(plan), place = index < before ? index : index - before;
    rg_chain *chain = plan->run.chain = index < before ? plan->partial : plan->chain;
    if (index == before && before > 0)
        rg_outer_lend(chain, &plan->steps[index - 1].c);
    *a = place == 0 ? &chain->operands[0].matrix.block : &plan->steps[index - 1].c;
    return &chain->steps[place];
}

static void release_steps(rg_plan *plan) {
    for (; plan->step_count > 0; plan->step_count--) {
        rg_range_release(&plan->steps[plan->step_count - 1].range);
        rg_csr_release(plan->run.backend, &plan->steps[plan->step_count - 1].c);
    }
    free(plan->steps);
    plan->steps = NULL;
}

void rg_plan_release(rg_plan *plan) {
    if (!plan)
        return;
    release_steps(plan);
    rg_matrix_release(&plan->result);
    free(plan->fingerprints);
    free(plan);
}

static rg_status keep_step(rg_plan *plan, int64_t *over_budget) {
    rg_run *run = &plan->run;
    int index = plan->step_count++;
    rg_range *range = &plan->steps[index].range;
    rg_csr *c = &plan->steps[index].c;
    const rg_csr *a = NULL;
    const rg_step *step = enter_step(plan, index, &a);
    int64_t bytes = rg_memory_available(run->backend) / RG_PARTS_FOR_ONE_RANGE;
    rg_fetch_budget budget = {.own = bytes, .serving = bytes};
    *range = (rg_range){run, step, .alone = true, .repeated = true};
    rg_status status = rg_range_plan(range, a, 0, a->rows, &budget);
    if ((*over_budget = budget.exceeded))
        return RG_OK;
    RG_TRY(status);
    RG_TRY(rg_range_count(range));
    rg_cursor end = {a->rows, range->local.total};
    status = rg_local_allocate(&range->local, (rg_cursor){0}, end, "the result", c);
    if (status == RG_OK)
        status = rg_range_fill(range, 0, false, c);
    if ((*over_budget = status == RG_OVER_BUDGET))
        status = rg_fetch_wait(&range->fetch); /* which its peers count on */
    rg_fetch_abandon(&range->fetch);
    return rg_agree_max(run->team, status, over_budget, 1);
}

/* Leaves plan->steps NULL unless every step can be held whole. */
static rg_status keep_steps(rg_plan *plan) {
    rg_run *run = &plan->run;
    int count = partial_steps(plan) + plan->chain->count - 1;
    if (run->backend->kernel->counts_products || rg_run_prunes(run))
        return RG_OK;
    RG_TRY(rg_host_alloc_zeroed(count, sizeof *plan->steps, &plan->steps, "a plan"));
    int64_t over_budget = false;
    while (plan->step_count < count && !over_budget)
        RG_TRY(keep_step(plan, &over_budget));
    if (!over_budget) {
        RG_TRY(rg_run_finish(run, 0, false, &plan->steps[count - 1].c));
        return rg_run_deliver(run, &plan->steps[count - 1].c, 0);
    }
    release_steps(plan);
    run->chain = plan->chain;
    run->stats.products = 0;
    run->stats.fetched = (rg_traffic){0};
    return RG_OK;
}

static rg_status multiply_first(rg_plan *plan, const rg_matrix *const *operands) {
    rg_chain *chain = plan->chain = plan->run.chain;
    plan->partial = chain->outer ? chain->outer->partial : NULL;
    RG_TRY(rg_host_alloc(operand_count(plan), sizeof(uint64_t), &plan->fingerprints, "a plan"));
    for (int i = 0; i < operand_count(plan); i++)
        RG_TRY(rg_matrix_fingerprint(operands[i], &plan->fingerprints[i]));
    if (chain->mask && !chain->mask->owned)
        RG_TRY(rg_operand_copy(chain->mask, chain->backend));
    if (plan->partial)
        RG_TRY(rg_chain_settle_routes(plan->partial));
    RG_TRY(rg_chain_settle_routes(chain));
    RG_TRY(keep_steps(plan));
    if (!plan->steps)
        RG_TRY(rg_multiply_steps(&plan->run));
    return rg_run_result(&plan->run, &plan->result);
}

static rg_status check_patterns(const rg_plan *plan, const rg_matrix *const *operands) {
    for (int i = 0; i < operand_count(plan); i++) {
        uint64_t fingerprint = 0;
        if (operands[i]->block.offsets == plan->result.block.offsets)
            return rg_fail(RG_BAD_INPUT,
                           "operand %d is the plan's own result, which it would overwrite", i + 1);
        RG_TRY(rg_matrix_fingerprint(operands[i], &fingerprint));
        if (fingerprint != plan->fingerprints[i])
            return rg_fail(RG_BAD_INPUT,
                           "operand %d does not have the pattern and row blocks that the plan was "
                           "made for",
                           i + 1);
    }
    return RG_OK;
}

static rg_status multiply_again(rg_plan *plan, const rg_matrix *const *operands) {
    rg_run *run = &plan->run;
    rg_status status = check_patterns(plan, operands);
    rg_run_enter(run,
                 RG_PHASE_COUNT); /* the wait for ranks that made the call later is not its time */
    RG_TRY(rg_agree(run->team, status));
    rg_run_enter(run, RG_PHASE_PACK);
    if (plan->partial)
        RG_TRY(rg_chain_refresh(plan->partial, operands));
    RG_TRY(rg_chain_refresh(run->chain, operands));
    if (!plan->steps) {
        rg_matrix_release(&plan->result);
        RG_TRY(rg_multiply_steps(run));
        return rg_run_result(run, &plan->result);
    }
    for (int i = 0; i < plan->step_count; i++) {
        const rg_csr *a = NULL;
        enter_step(plan, i, &a);
        RG_TRY(rg_range_refill(&plan->steps[i].range, a,
                               i + 1 < plan->step_count ? &plan->steps[i].c : &plan->result.block));
    }
    RG_TRY(rg_run_finish(run, 0, false, &plan->result.block));
    run->stats.reused = true;
    run->stats.nnz = plan->result.block.nnz;
    return run->backend->memory->finish(run->backend);
}

rg_status rg_plan_multiply(rg_chain *chain, rg_plan **plan, const rg_matrix *const *operands,
                           const rg_matrix **result, rg_run_stats *stats) {
    bool first = !*plan;
    *result = NULL;
    if (first && rg_host_alloc_zeroed(1, sizeof **plan, plan, "a plan") != RG_OK)
        return rg_agree(chain->team, RG_NO_MEMORY); /* meets the others in their runs */
    rg_run *run = &(*plan)->run;
    rg_run_open(chain, run);
    run->keeps = true;
    rg_status status = first ? multiply_first(*plan, operands) : multiply_again(*plan, operands);
    if (status != RG_OK && first)
        release_steps(*plan);
    status = rg_run_close(run, status, stats);
    if (status == RG_OK) {
        chain->sent = (rg_sent){0};
        (*plan)->result.nnz = stats->total_nnz;
        *result = &(*plan)->result;
    } else if (first) {
        rg_plan_release(*plan);
        *plan = NULL;
    }
    return status;
}
