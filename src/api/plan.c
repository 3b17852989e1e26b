/* Plans: products that are multiplied again with new values. */
#include "dist/multiply/plan.h"
#include "api/product.h"
#include "core/memory.h"

#include <stdlib.h>

struct rowgemm_plan {
    rowgemm_product *product;
    rg_plan *kept;
    rowgemm_matrix result;
    rg_storage storage; /* of the result; `kept` owns its arrays */
};

/* Preparing the product took the first multiply's. */
static rg_status take_operands(rowgemm_product *product, rowgemm_matrix *const operands[]) {
    RG_TRY(rg_list_operands(product->context, product->count, operands, product->matrices));
    return rg_align_operands(product, operands, NULL);
}

static rg_status multiply(rowgemm_plan *plan, rowgemm_matrix *const operands[]) {
    rowgemm_product *product = plan->product;
    rowgemm_context *context = product->context;
    const rg_matrix *result = NULL;
    rg_run_stats statistics = {0};
    rg_product_begin(product);
    context->team.failure_agreed = false;
    rg_status status = plan->kept ? take_operands(product, operands) : RG_OK;
    status =
        status == RG_OK
            ? rg_plan_multiply(product->chain, &plan->kept, product->matrices, &result, &statistics)
            : rg_conclude(&context->team, status); /* meets the others in their runs */
    RG_TRY(rg_product_end(product, status, &statistics));
    if (result)
        plan->storage = (rg_storage){.matrix = *result, .references = 1};
    rg_axes_release(&plan->result.axes);
    plan->result = (rowgemm_matrix){.context = context,
                                    .number = product->number,
                                    .storage = &plan->storage,
                                    .of_plan = true,
                                    .axes = rg_axes_keep(product->axes.rows, product->axes.cols),
                                    .caller_split = product->caller_split};
    return rg_verify_kept(product, result);
}

rowgemm_status rowgemm_plan_create(int count, rowgemm_matrix *const operands[],
                                   rowgemm_matrix *mask, const rowgemm_options *options,
                                   rowgemm_plan **plan) {
    if (plan)
        *plan = NULL;
    rowgemm_product *product = NULL;
    rowgemm_status prepared =
        rg_prepare(count, operands, mask, options, RG_USED_AS_PLAN, plan, &product);
    if (!product || !plan)
        return prepared;
    rowgemm_context *context = product->context;
    rowgemm_plan *made = NULL;
    rg_status status =
        rg_agree(&context->team, rg_host_alloc_zeroed(1, sizeof *made, &made, "a plan"));
    if (status == RG_OK) {
        made->product = product;
        status = multiply(made, operands);
        if (!made->kept && rg_falls_back_to_fetch(product, &status))
            status = multiply(made, operands);
    }
    rowgemm_status outcome = rg_outcome(context, status);
    if (outcome != ROWGEMM_OK) {
        rowgemm_product_destroy(made && made->product ? NULL : product);
        rowgemm_plan_destroy(made);
        return outcome;
    }
    product->prepare_seconds = 0;
    *plan = made;
    return ROWGEMM_OK;
}

rowgemm_status rowgemm_plan_multiply(rowgemm_plan *plan, rowgemm_matrix *const operands[],
                                     rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    if (!plan)
        return rg_refuse_call(rg_context_of(1, operands, NULL), "the plan");
    RG_ENTER(plan->product->context, c ? NULL : "the place for the result");
    rg_require_same_handle(plan->product->context, plan->product->number);
    rg_status status = multiply(plan, operands);
    *c = status == RG_OK ? &plan->result : NULL;
    return rg_outcome(plan->product->context, status);
}

void rowgemm_plan_destroy(rowgemm_plan *plan) {
    if (!plan)
        return;
    rg_axes_release(&plan->result.axes);
    rg_plan_release(plan->kept);
    rowgemm_product_destroy(plan->product);
    free(plan);
}
