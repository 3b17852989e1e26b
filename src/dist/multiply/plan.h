/* Plans: keeping a chain's symbolic work, and multiplying again with new values. */
#ifndef RG_DIST_MULTIPLY_PLAN_H
#define RG_DIST_MULTIPLY_PLAN_H

#include "dist/multiply/run.h"

typedef struct rg_plan rg_plan;

/* Collective. The first call, with *plan NULL, takes the operands that the chain was placed from,
 * with `for_plan` set, does the symbolic work and makes the plan. Later ones take operands with
 * those patterns and layouts, refuse others, and move and compute values alone. A result that is
 * pruned, batched or left to cuSPARSE is made in full each time. *result belongs to the plan and
 * lasts until its next call. The operands need last only for the call. Do not pass the chain to
 * rg_multiply. */
rg_status rg_plan_multiply(rg_chain *chain, rg_plan **plan, const rg_matrix *const *operands,
                           const rg_matrix **result, rg_run_stats *stats);

/* Accepts NULL. */
void rg_plan_release(rg_plan *plan);

#endif
