/* Runs products: to a matrix, to a file, or for their time alone. */
#include "dist/multiply/multiply.h"
#include "api/checkpoint.h"
#include "api/files.h"
#include "api/product.h"
#include "diagnostics/verify/verify.h"

#include <inttypes.h>

typedef struct tee {
    rg_sink sink;
    rg_team *team;
    rg_sink *first, *second;
} tee;

static rg_status tee_begin(rg_sink *sink, const rg_result_header *header) {
    tee *both = (tee *)sink;
    RG_TRY(rg_agree(both->team, both->first->begin(both->first, header)));
    return both->second->begin(both->second, header);
}

static rg_status tee_append(rg_sink *sink, const rg_chunk *chunk) {
    tee *both = (tee *)sink;
    RG_TRY(both->first->append(both->first, chunk));
    return both->second->append(both->second, chunk);
}

static rg_status open_verifier(const rowgemm_product *product, rg_verifier **verifier) {
    if (!product->options->verify)
        return RG_OK;
    const rg_chain_options *how = &product->how;
    rg_verify_task task = {.operands = product->matrices,
                           .operand_count = product->count,
                           .transpose_first = how->transpose_first,
                           .transpose_last = how->transpose_last,
                           .mask = how->mask,
                           .complement = how->complement,
                           .type = how->type,
                           .semiring = how->semiring,
                           .pruning = how->finishing.pruning,
                           .threads = product->context->setup.threads};
    rg_team *team = &product->context->team;
    return rg_agree(team, rg_verify_open(team, &task, verifier));
}

/* `status` has been agreed on. */
static rg_status close_verifier(rowgemm_context *context, rg_status status, rg_verifier *verifier) {
    if (status == RG_OK && verifier) {
        rg_verify_result result = {0};
        rg_phase_begin(context, "verify");
        status = rg_verify_finish(verifier, &result);
        rg_phase_end();
        context->statistics.rows_projected = result.rows_projected;
        context->statistics.rows_recomputed = result.rows_recomputed;
        context->statistics.values_unchecked = result.values_unchecked;
        if (status == RG_OK && result.values_unchecked)
            rg_warn(&context->team, "verify could check none of the result's values, so the result "
                                    "is unverified");
    }
    rg_verify_close(verifier);
    return status;
}

rg_status rg_verify_kept(const rowgemm_product *product, const rg_matrix *result) {
    rg_team *team = &product->context->team;
    rg_verifier *verifier = NULL;
    rg_status status = open_verifier(product, &verifier);
    if (status == RG_OK && verifier)
        status = rg_agree(team, rg_matrix_stream(team, result, rg_verify_sink(verifier)));
    return close_verifier(product->context, status, verifier);
}

static rg_status check_unspoiled(const rowgemm_product *product) {
    for (int i = 0; i < product->count; i++)
        if (product->kept[i] && product->kept[i]->spoiled)
            return rg_fail(RG_NO_MEMORY,
                           "out of memory for keeping the prepared values of operand %d when "
                           "rowgemm_matrix_block gave them out; prepare the product again",
                           i + 1);
    return RG_OK;
}

/* Compares the ranks' arguments, and lets their clocks start together. */
static rg_status agree_to_run(const rowgemm_product *product, rg_status status) {
    return rg_agree(&product->context->team, status == RG_OK ? check_unspoiled(product) : status);
}

/* `status` has been agreed on. */
static rg_status run(const rowgemm_product *product, rg_status status, rg_sink *sink,
                     rg_matrix *result) {
    rg_run_stats statistics = {0};
    RG_TRY(status);
    rg_product_begin(product);
    status = rg_multiply(product->chain, sink, result, &statistics);
    return rg_product_end(product, status, &statistics);
}

/* The ranks have just agreed on a product that was prepared in this call. One that then fails meets
 * the others in their runs. */
static rowgemm_status multiply(rowgemm_product *product, bool just_prepared, rowgemm_matrix **c) {
    rg_matrix result = {0};
    rg_status status = rg_handle_reserve(c);
    if (!just_prepared || status != RG_OK)
        status = agree_to_run(product, status);
    status = run(product, status, NULL, &result);
    if (just_prepared && rg_falls_back_to_fetch(product, &status))
        status = run(product, status, NULL, &result);
    if (status == RG_OK)
        status = rg_verify_kept(product, &result);
    status = rg_handle_fill(product->context, status, &result, c);
    if (*c) {
        (*c)->caller_split = product->caller_split;
        (*c)->axes = rg_axes_keep(product->axes.rows, product->axes.cols);
    }
    return rg_outcome(product->context, status);
}

rowgemm_status rowgemm_product_time(rowgemm_product *product) {
    if (!product)
        return rg_refuse_call(NULL, "the product");
    RG_ENTER(product->context, NULL);
    rg_require_same_handle(product->context, product->number);
    return rg_outcome(product->context, run(product, agree_to_run(product, RG_OK), NULL, NULL));
}

rowgemm_status rowgemm_product_multiply(rowgemm_product *product, rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    if (!product)
        return rg_refuse_call(NULL, "the product");
    RG_ENTER(product->context, c ? NULL : "the place for the result");
    rg_require_same_handle(product->context, product->number);
    return multiply(product, false, c);
}

/* A wrong result fails here, and so never appears as a file. */
static rg_status stream(rowgemm_product *product, rg_writer *writer) {
    rg_verifier *verifier = NULL;
    rg_status status = open_verifier(product, &verifier);
    if (status == RG_OK) {
        tee both = {.sink = {.begin = tee_begin, .append = tee_append},
                    .team = &product->context->team,
                    .first = verifier ? rg_verify_sink(verifier) : NULL,
                    .second = writer ? rg_writer_sink(writer) : NULL};
        rg_sink *only = both.first ? both.first : both.second;
        rg_sink *sink = both.first && both.second ? &both.sink : only;
        status = agree_to_run(product, RG_OK);
        status = status == RG_OK && product->options->checkpoint ? rg_resume(product, sink)
                                                                 : run(product, status, sink, NULL);
    }
    return close_verifier(product->context, status, verifier);
}

/* A result that must change its order on the way is held whole first. */
static rg_status write_permuted(rowgemm_product *product, rg_axes places) {
    rg_matrix result = {0};
    rg_warn_of_triangle(&product->context->team, product->options);
    rg_status status = agree_to_run(product, RG_OK);
    status = status == RG_OK && product->options->checkpoint ? rg_resume_whole(product, &result)
                                                             : run(product, status, NULL, &result);
    if (status == RG_NO_MEMORY || status == RG_OVER_BUDGET)
        status = rg_fail(status,
                         "%s; to be put in the order of the file that it is added to, the result "
                         "must fit in memory",
                         rg_message());
    if (status == RG_OK)
        status = rg_verify_kept(product, &result);
    if (status == RG_OK)
        status = rg_output_put(product->context, &result, places);
    rg_matrix_release(&result);
    return status;
}

rowgemm_status rowgemm_product_to_file(rowgemm_product *product, const char *path) {
    if (!product)
        return rg_refuse_call(NULL, "the product");
    rowgemm_context *context = product->context;
    RG_ENTER(context, NULL);
    rg_require_same_handle(context, product->number);
    rg_axes places = {0};
    rg_status status = path ? rg_output_begin(context, path, product->options) : RG_OK;
    if (status == RG_OK && path)
        status =
            rg_output_take_axes(context, product->options, rg_sides_of_product(product), &places);
    if (status == RG_OK)
        status = places.rows || places.cols ? write_permuted(product, places)
                                            : stream(product, context->writer);
    rg_axes_release(&places);
    return rg_outcome(context, rg_resume_end(product, rg_output_end(context, status)));
}

static rowgemm_status multiply_chain(int count, rowgemm_matrix *const operands[],
                                     rowgemm_matrix *mask, const rowgemm_options *options,
                                     bool may_leave_running, rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    rowgemm_product *product = NULL;
    rowgemm_status status =
        rg_prepare(count, operands, mask, options, RG_USED_AT_ONCE, c, &product);
    if (product && c) {
        rg_backend *backend = product->context->backend;
        /* Other ranks would not hear of a failure on the device. */
        bool leaves_running = may_leave_running && product->context->team.size == 1;
        product->chain->options.leaves_running = leaves_running;
        status = multiply(product, true, c);
        if (status != ROWGEMM_OK && leaves_running) /* the caller may now free the operands */
            (void)backend->memory->finish(backend);
    }
    rowgemm_product_destroy(product);
    return status;
}

rowgemm_status rowgemm_multiply_chain(int count, rowgemm_matrix *const operands[],
                                      rowgemm_matrix *mask, const rowgemm_options *options,
                                      rowgemm_matrix **c) {
    return multiply_chain(count, operands, mask, options, false, c);
}

rowgemm_status rowgemm_multiply_begin(int count, rowgemm_matrix *const operands[],
                                      rowgemm_matrix *mask, const rowgemm_options *options,
                                      rowgemm_matrix **c) {
    return multiply_chain(count, operands, mask, options, true, c);
}

rowgemm_status rowgemm_multiply_finish(const rowgemm_matrix *c, int32_t *offsets) {
    if (!c)
        return rowgemm_fail(ROWGEMM_BAD_INPUT, "the result is NULL");
    rg_backend *home = c->storage->matrix.home;
    const rg_csr *block = &c->storage->matrix.block;
    rg_status status = RG_OK;
    if (offsets && block->nnz > INT32_MAX)
        status =
            rg_fail(RG_UNSUPPORTED, "32-bit offsets cannot count %" PRId64 " entries", block->nnz);
    else if (offsets)
        status = home->rows->narrow(home, offsets, block->offsets, block->rows + 1, 0);
    rg_status finished = home->memory->finish(home);
    return rg_public(finished == RG_OK ? status : finished);
}

rowgemm_status rowgemm_multiply(rowgemm_matrix *a, rowgemm_matrix *b,
                                const rowgemm_options *options, rowgemm_matrix **c) {
    rowgemm_matrix *operands[] = {a, b};
    return rowgemm_multiply_chain(2, operands, NULL, options, c);
}

rowgemm_status rowgemm_multiply_to_file(int count, rowgemm_matrix *const operands[],
                                        rowgemm_matrix *mask, const rowgemm_options *options,
                                        const char *path) {
    rowgemm_product *product = NULL;
    rowgemm_status status =
        rg_prepare(count, operands, mask, options, RG_USED_AT_ONCE, true, &product);
    if (product)
        status = rowgemm_product_to_file(product, path);
    rowgemm_product_destroy(product);
    return status;
}
