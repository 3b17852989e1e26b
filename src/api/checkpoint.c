#include "api/checkpoint.h"

#include "core/memory.h"
#include "dist/matrix/collector.h"
#include "dist/multiply/rounds.h"
#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/digest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A round takes the time between syncs, within these bounds. A signal loses the one in progress. */
static const double LEAST_ROUND_SECONDS = 1, MOST_ROUND_SECONDS = 30;

/* The last round goes straight to the output if its size is known, since that gives the result's.
 * So a short job writes little twice, and a failure still loses no more than a round. */
struct rg_resumption {
    rg_sink last_round;
    rg_sink *output;
    bool output_begun;
    rg_checkpoint checkpoint;
    char stem[PATH_MAX];
};

rg_status rg_choose_resumable(rowgemm_product *product) {
    if (!product->options->checkpoint)
        return RG_OK;
    if (product->how.algorithm == RG_OUTER)
        return rg_fail(RG_UNSUPPORTED, "a checkpoint needs the algorithm fetch, not outer");
    product->how.algorithm = RG_FETCH;
    return RG_OK;
}

static rg_status note(json_t *identity, const char *key, json_t *value) {
    return json_object_set_new(identity, key, value) == 0
               ? RG_OK
               : rg_fail(RG_NO_MEMORY, "out of memory for describing the product");
}

/* Only those that are not at their defaults, so that a later option leaves checkpoints valid. */
static rg_status note_options(const rowgemm_product *product) {
    const rowgemm_options *options = product->options, *defaults = rg_options_or_defaults(NULL);
    json_t *identity = product->identity;
#define NOTE(field, name, value)                                                                   \
    if (options->field != defaults->field)                                                         \
    RG_TRY(note(identity, name, value))
#define NOTE_TEXT(field, name) NOTE(field, name, json_string(rowgemm_options_get(options, name)))
    NOTE_TEXT(semiring, "semiring");
    NOTE_TEXT(keep, "keep");
    NOTE_TEXT(part, "part");
    NOTE_TEXT(normalize, "normalize");
    NOTE(transpose_a, "transpose-a", json_true());
    NOTE(transpose_b, "transpose-b", json_true());
    NOTE(complement, "complement", json_true());
    NOTE(no_diagonal, "no-diagonal", json_true());
    NOTE(reproducible, "reproducible", json_true());
    NOTE(top_k, "top-k", json_integer(options->top_k));
    NOTE(drop, "drop", json_real(options->drop));
    NOTE(at_least, "at-least", json_real(options->at_least));
    NOTE(power, "power", json_real(options->power));
    return note(identity, "type", json_string(rg_type_name(product->how.type)));
}

/* Collective. */
static rg_status note_matrix(const rowgemm_product *product, const char *key,
                             const rg_matrix *matrix, bool pattern_only, rg_digest *digest) {
    rowgemm_context *context = product->context;
    (void)json_object_del(product->identity, key);
    if (!matrix)
        return RG_OK;
    if (!*digest->text)
        RG_TRY(
            rg_matrix_digest(&context->team, matrix, pattern_only, context->setup.threads, digest));
    return rg_agree(&context->team, note(product->identity, key, json_string(digest->text)));
}

rg_status rg_identify_product(rowgemm_product *product) {
    if (!product->options->checkpoint)
        return RG_OK;
    product->identity = json_object();
    rg_digest digest = {0};
    for (int i = 0; i < product->count; i++) {
        char key[32];
        (void)snprintf(key, sizeof key, "operand %d", i + 1);
        if (i > 0 && product->matrices[i] != product->matrices[i - 1])
            digest = (rg_digest){0};
        RG_TRY(note_matrix(product, key, product->matrices[i], false, &digest));
    }
    RG_TRY(note_matrix(product, "mask", product->matrices[product->count], true, &(rg_digest){0}));
    return rg_agree(&product->context->team, note_options(product));
}

rg_status rg_identify_scaling(rowgemm_product *product, const rg_matrix *rows,
                              const rg_matrix *cols) {
    if (!product->identity)
        return RG_OK;
    rg_status status = note_matrix(product, "row scaling", rows, false, &(rg_digest){0});
    if (status == RG_OK)
        status = note_matrix(product, "column scaling", cols, false, &(rg_digest){0});
    (void)json_object_del(product->identity, "sizes");
    if (status == RG_OK && product->chain->options.finishing.scaling.sizes)
        status = rg_agree(&product->context->team, note(product->identity, "sizes", json_true()));
    if (status != RG_OK) { /* it no longer describes the product */
        json_decref(product->identity);
        product->identity = NULL;
    }
    return status;
}

static const rg_layout *result_layout(const rowgemm_product *product) {
    return &product->chain->operands[0].matrix.layout;
}

/* Collective. Gives the output the saved rows. The header counts the entries that will follow. */
static rg_status begin_output(rg_resumption *resumption, rg_result_header header) {
    resumption->output_begun = true;
    header.local_nnz += resumption->checkpoint.saved.nnz;
    RG_TRY(resumption->output->begin(resumption->output, &header));
    return rg_checkpoint_replay(&resumption->checkpoint, resumption->output);
}

static rg_status begin_last_round(rg_sink *sink, const rg_result_header *header) {
    return header->local_nnz >= 0 ? begin_output((rg_resumption *)sink, *header) : RG_OK;
}

static rg_status append_last_round(rg_sink *sink, const rg_chunk *chunk) {
    rg_resumption *resumption = (rg_resumption *)sink;
    rg_sink *next = resumption->output_begun ? resumption->output : &resumption->checkpoint.sink;
    return next->append(next, chunk);
}

static rg_status open_checkpoint(rowgemm_product *product, rg_sink *output) {
    rowgemm_context *context = product->context;
    const rg_writer *writer = context->writer;
    const char *path = rowgemm_options_get(product->options, "checkpoint");
    rg_resumption *made = NULL;
    rg_status status = !writer ? rg_fail(RG_BAD_INPUT, "a checkpoint needs an output")
                       : !product->identity
                           ? rg_fail(RG_BAD_INPUT, "scaling failed; prepare the product again")
                           : rg_host_alloc_zeroed(1, sizeof *made, &made, "a checkpoint");
    rg_require_same_name(context, path);
    status = rg_agree(&context->team, status);
    if (status != RG_OK || !made) {
        free(made);
        return status;
    }
    product->resumption = made;
    made->last_round = (rg_sink){begin_last_round, append_last_round};
    made->output = output;
    (void)snprintf(made->stem, sizeof made->stem, "%s", writer->output.target.stem);
    const int64_t *starts = result_layout(product)->starts + context->team.rank;
    rg_checkpoint_options options = {.path = path,
                                     .every = product->options->checkpoint_every,
                                     .product = product->identity,
                                     .type = product->how.type,
                                     .cols = product->chain->cols,
                                     .own = {starts[0], starts[1]},
                                     .stem = made->stem,
                                     .verify = product->options->verify};
    rg_phase_begin(context, "resume");
    status = rg_checkpoint_open(&context->team, &options, &made->checkpoint);
    rg_phase_end();
    return status;
}

static rg_status compute_missing(rowgemm_product *product) {
    rg_checkpoint *checkpoint = &product->resumption->checkpoint;
    double every = product->options->checkpoint_every;
    rg_rounds rounds = {.spans = checkpoint->missing,
                        .count = checkpoint->missing_count,
                        .seconds = fmin(fmax(every, LEAST_ROUND_SECONDS), MOST_ROUND_SECONDS),
                        .nnz = checkpoint->saved.nnz,
                        .last =
                            every >= LEAST_ROUND_SECONDS ? &product->resumption->last_round : NULL};
    rg_run_stats statistics = {0};
    rg_product_begin(product);
    rg_status status =
        rg_multiply_in_rounds(product->chain, &rounds, &checkpoint->sink, &statistics);
    RG_TRY(rg_product_end(product, status, &statistics));
    product->context->statistics.rows_resumed = checkpoint->rows_resumed;
    return RG_OK;
}

rg_status rg_resume(rowgemm_product *product, rg_sink *sink) {
    const rg_chain *chain = product->chain;
    RG_TRY(open_checkpoint(product, sink));
    RG_TRY(compute_missing(product));
    if (product->resumption->output_begun)
        return RG_OK;
    rg_phase_begin(product->context, "write");
    rg_status status = begin_output(
        product->resumption, (rg_result_header){chain->rows, chain->cols, result_layout(product),
                                                chain->options.type, .local_nnz = 0});
    rg_phase_end();
    return rg_conclude(&product->context->team, status);
}

rg_status rg_resume_whole(rowgemm_product *product, rg_matrix *result) {
    rg_collector collector = rg_collector_for(&product->context->team);
    return rg_collector_finish(&collector, rg_resume(product, &collector.sink), result);
}

/* Collective, so that no rank ends the job while another is saving. */
static rg_status save(rowgemm_product *product, rg_status cause) {
    rg_team *team = &product->context->team;
    rg_checkpoint *checkpoint = &product->resumption->checkpoint;
    const char *path = checkpoint->options.path;
    char message[RG_MESSAGE_BYTES];
    (void)snprintf(message, sizeof message, "%s", rg_message());
    rg_status status = rg_agree(team, rg_checkpoint_sync(checkpoint));
    if (cause == RG_INTERRUPTED && status != RG_OK && status != RG_INTERRUPTED)
        return status;
    if (cause == RG_INTERRUPTED)
        return rg_fail(cause, "%.200s; run it again to go on from checkpoint %.900s", message,
                       path);
    if (cause == RG_WRONG_RESULT)
        return rg_fail(cause, "%.1000s; remove checkpoint %.900s to compute every row again",
                       message, path);
    return rg_fail(cause, "%s", message);
}

rg_status rg_resume_end(rowgemm_product *product, rg_status status) {
    rg_resumption *resumption = product->resumption;
    if (!resumption)
        return status;
    if (status != RG_OK)
        status = save(product, status);
    rg_checkpoint_close(&resumption->checkpoint, status == RG_OK);
    free(resumption);
    product->resumption = NULL;
    return status;
}
