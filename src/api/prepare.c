/* Turns handles and options into a chain. */
#include "api/checkpoint.h"
#include "api/finishing.h"
#include "api/moves.h"
#include "api/product.h"
#include "core/memory.h"
#include "dist/matrix/convert.h"
#include "dist/multiply/outer.h"
#include "dist/multiply/place.h"
#include "dist/multiply/scaling.h"
#include "gpu/gpu.h"

#include <stdlib.h>

static void report_progress(void *user, double done) {
    const rowgemm_context *context = user;
    if (context->progress)
        context->progress(context->progress_user, "multiply", done);
}

rg_status rg_chain_options_for(rowgemm_context *context, const rg_matrix *const *operands,
                               int count, const rowgemm_options *options, rg_chain_options *how) {
    *how = (rg_chain_options){
        .type = (rg_type)options->type,
        .semiring = (rg_semiring)options->semiring,
        .partition = rg_partition_for(options),
        .transpose_first = options->transpose_a,
        .transpose_last = options->transpose_b,
        .complement = options->complement,
        .reproducible = options->reproducible,
        .algorithm = options->algorithm == RG_AUTO ? RG_EITHER : (rg_algorithm)options->algorithm,
        .progress = report_progress,
        .progress_context = context,
        .profiler = {rg_gpu_range_push, rg_gpu_range_pop},
    };
    if (options->type == RG_AUTO)
        RG_TRY(rg_automatic_type(&context->team, operands, count, how->semiring, &how->type));
    return rg_finishing_for(&context->team, options, how->type, &how->finishing);
}

rowgemm_context *rg_context_of(int count, rowgemm_matrix *const operands[],
                               const rowgemm_matrix *mask) {
    for (int i = 0; operands && i < count; i++)
        if (operands[i])
            return operands[i]->context;
    return mask ? mask->context : NULL;
}

rg_status rg_list_operands(rowgemm_context *context, int count, rowgemm_matrix *const operands[],
                           const rg_matrix **matrices) {
    for (int i = 0; i < count; i++) {
        if (!operands || !operands[i])
            return rg_fail(RG_BAD_INPUT, "operand %d is NULL", i + 1);
        if (operands[i]->context != context)
            return rg_fail(RG_BAD_INPUT, "operand %d belongs to another context", i + 1);
        matrices[i] = &operands[i]->storage->matrix;
        rg_require_same_handle(context, operands[i]->number);
    }
    return RG_OK;
}

static rg_status take_arguments(rowgemm_product *product, rowgemm_matrix *const operands[],
                                rowgemm_matrix *mask, const rowgemm_options *options) {
    rowgemm_context *context = product->context;
    int64_t places = (int64_t)product->count + 1;
    if (product->count < 2)
        return rg_fail(RG_BAD_INPUT, "a product needs at least two operands");
    if (mask && mask->context != context)
        return rg_fail(RG_BAD_INPUT, "the mask belongs to another context");
    if (!mask && rg_options_or_defaults(options)->complement)
        return rg_fail(RG_BAD_INPUT, "complement needs a mask");
    RG_TRY(rg_options_copy(options, &product->options));
    RG_TRY(rg_host_alloc_zeroed(places, sizeof *product->matrices, &product->matrices, "operands"));
    RG_TRY(rg_host_alloc_zeroed(places, sizeof *product->kept, &product->kept, "operands"));
    RG_TRY(rg_host_alloc_zeroed(places, sizeof *product->aligned, &product->aligned, "operands"));
    product->matrices[product->count] = mask ? &mask->storage->matrix : NULL;
    rg_require_same_options(&context->team, options);
    rg_require_same_handle(context, mask ? mask->number : 0);
    return rg_list_operands(context, product->count, operands, product->matrices);
}

/* The chain copies whatever is on the host, and a plan's mask, so only "verify" needs those.
 * A matrix that is given twice is kept once. */
static rg_status keep_operands(rowgemm_product *product, rowgemm_matrix *const operands[],
                               rowgemm_matrix *mask, rg_product_use use) {
    int count = product->count;
    for (int i = use == RG_USED_LATER ? 0 : count; i <= count && use != RG_USED_AT_ONCE; i++) {
        const rowgemm_matrix *handle = i < count ? operands[i] : mask;
        if (!handle || product->matrices[i] != &handle->storage->matrix)
            continue;
        if (!product->options->verify &&
            !(use == RG_USED_LATER && handle->storage->matrix.home == product->context->backend))
            continue;
        RG_TRY(rg_storage_keep(handle, i == count, &product->kept[i]));
        for (int later = i; later <= count; later++)
            if (product->matrices[later] == &handle->storage->matrix)
                product->matrices[later] = &product->kept[i]->matrix;
    }
    return RG_OK;
}

rg_status rg_align_operands(rowgemm_product *product, rowgemm_matrix *const operands[],
                            const rowgemm_matrix *mask) {
    int count = product->count;
    rg_aligned *aligned = product->aligned;
    rg_sides sides;
    for (int i = 0; i < count; i++)
        rg_aligned_release(&aligned[i]);
    RG_TRY(rg_align_chain(count, operands, mask, product->options, aligned, &sides));
    rg_axes_release(&product->axes);
    product->axes = rg_axes_keep(sides.rows.axis, sides.cols.axis);
    if (mask)
        RG_TRY(rg_align(mask, "the mask", product->options, sides, &aligned[count]));
    for (int i = 0; i < count + (mask != NULL); i++)
        if (aligned[i].matrix == &aligned[i].copy)
            product->matrices[i] = aligned[i].matrix;
    return RG_OK;
}

/* The chain has its own copies of these. */
static void drop_aligned_on_host(rowgemm_product *product) {
    for (int i = 0; i <= product->count && !product->options->verify; i++)
        if (product->aligned[i].copy.home != product->context->backend)
            rg_aligned_release(&product->aligned[i]);
}

/* There is no agreement of its own on the arguments, as the first of placing compares them. Until
 * then ranks may hold different ones, so they may talk only in agreements. */
static rg_status choose_how(rowgemm_product *product, rowgemm_matrix *const operands[],
                            rowgemm_matrix *mask, const rowgemm_options *options,
                            rg_product_use use) {
    rowgemm_context *context = product->context;
    rg_chain_options *how = &product->how;
    RG_TRY(take_arguments(product, operands, mask, options));
    rg_set_budget(context, options);
    RG_TRY(keep_operands(product, operands, mask, use));
    bool has_local_rows = product->options->local_rows != RG_AUTO;
    product->caller_split = operands[0]->caller_split || has_local_rows;
    RG_TRY(rg_align_operands(product, operands, mask));
    RG_TRY(rg_chain_options_for(context, product->matrices, product->count, product->options, how));
    how->mask = product->matrices[product->count];
    how->for_plan = use == RG_USED_AS_PLAN;
    how->placed_once = use == RG_USED_LATER;
    how->local_rows = product->options->local_rows;
    if (has_local_rows)
        how->partition = RG_PARTITION_LOCAL_ROWS;
    else if (how->partition == RG_PARTITION_AUTO && product->caller_split)
        how->partition = RG_PARTITION_GIVEN;
    return rg_choose_resumable(product);
}

static rg_status place(rowgemm_product *product) {
    rowgemm_context *context = product->context;
    const rg_sent before = context->team.sent, *after = &context->team.sent;
    RG_TRY(rg_chain_place(context->transport, product->matrices, product->count, &product->how,
                          &product->chain));
    product->chain->sent =
        (rg_sent){after->bytes - before.bytes, after->between_nodes - before.between_nodes};
    return RG_OK;
}

static rg_status prepare(rowgemm_product *product, rowgemm_matrix *const operands[],
                         rowgemm_matrix *mask, const rowgemm_options *options, rg_product_use use) {
    rowgemm_context *context = product->context;
    rg_team *team = &context->team;
    rg_phase_begin(context, "prepare");
    double began = MPI_Wtime();
    team->failure_agreed = false;
    rg_status status = choose_how(product, operands, mask, options, use);
    if (status == RG_OK)
        status = place(product);
    else if (!team->failure_agreed && team->size > 1)
        status = rg_refuse_placing(team, status);
    if (status == RG_OK)
        status = rg_identify_product(product);
    if (status == RG_OK)
        product->number = ++context->handles_made;
    if (status == RG_OK && use != RG_USED_AS_PLAN)
        drop_aligned_on_host(product);
    product->prepare_seconds = MPI_Wtime() - began;
    rg_phase_end();
    return status;
}

bool rg_falls_back_to_fetch(rowgemm_product *product, rg_status *status) {
    const rg_outer *outer = product->chain->outer;
    if (*status != RG_OVER_BUDGET || !outer || !outer->automatic)
        return false;
    rg_chain_release(product->chain);
    product->how.algorithm = RG_FETCH;
    *status = place(product);
    return *status == RG_OK;
}

rowgemm_status rg_prepare(int count, rowgemm_matrix *const operands[], rowgemm_matrix *mask,
                          const rowgemm_options *options, rg_product_use use, bool wanted,
                          rowgemm_product **product) {
    rowgemm_context *context = rg_context_of(count, operands, mask);
    if (!context)
        return rg_refuse_call(NULL, "every operand");
    RG_ENTER(context, wanted ? NULL : "the place for the result");
    rg_require_alike(&context->team, RG_ARGUMENT_CALL, &use, sizeof use);
    rowgemm_product *made = NULL;
    size_t table_bytes = (size_t)context->team.size * sizeof *made->sent_to;
    rg_status status = rg_host_alloc(1, sizeof *made + table_bytes, &made, "a product");
    if (made) {
        *made = (rowgemm_product){.context = context, .count = count};
        context->references++;
        memset(context->team.sent_to, 0, table_bytes);
        status = prepare(made, operands, mask, options, use);
        memcpy(made->sent_to, context->team.sent_to, table_bytes);
    } else {
        status = rg_refuse_placing(&context->team, status);
    }
    rowgemm_status outcome = rg_outcome(context, status);
    if (outcome == ROWGEMM_OK)
        *product = made;
    else
        rowgemm_product_destroy(made);
    return outcome;
}

rowgemm_status rowgemm_prepare(int count, rowgemm_matrix *const operands[], rowgemm_matrix *mask,
                               const rowgemm_options *options, rowgemm_product **product) {
    if (product)
        *product = NULL;
    return rg_prepare(count, operands, mask, options, RG_USED_LATER, product, product);
}

void rowgemm_product_destroy(rowgemm_product *product) {
    if (!product)
        return;
    if (product->chain)
        rg_scaling_release(product->context->backend, &product->chain->options.finishing.scaling);
    rg_chain_release(product->chain);
    for (int i = 0; product->kept && i <= product->count; i++)
        rg_storage_release(product->kept[i]);
    for (int i = 0; product->aligned && i <= product->count; i++)
        rg_aligned_release(&product->aligned[i]);
    free(product->aligned);
    rg_axes_release(&product->axes);
    free((void *)product->kept);
    free((void *)product->matrices);
    json_decref(product->identity);
    rowgemm_options_destroy(product->options);
    rg_context_release(product->context);
    free(product);
}
