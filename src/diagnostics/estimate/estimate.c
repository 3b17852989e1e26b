/* Brings the patterns that have no formula to rank 0 for a forecast. */
#include "diagnostics/estimate/estimate.h"

#include "core/block.h"
#include "core/limits.h"
#include "core/memory.h"
#include "core/moves.h"
#include "dist/multiply/outer.h"
#include "dist/multiply/place.h"

#include <stdlib.h>

static const char WHAT[] = "the estimate";

/* The answer has a record for each. */
enum { MOST_RANKS = 1 << 20, MOST_RANK_COUNTS = 100 };

rg_status rg_check_question(const rg_question *question) {
    if (question->count < 1 || question->count > MOST_RANK_COUNTS || !question->ranks)
        return rg_fail(RG_BAD_INPUT, "an estimate is for 1 to %d rank counts", MOST_RANK_COUNTS);
    for (int i = 0; i < question->count; i++)
        if (question->ranks[i] < 1 || question->ranks[i] > MOST_RANKS)
            return rg_fail(RG_BAD_INPUT, "an estimate is for 1 to %d ranks, not %d", MOST_RANKS,
                           question->ranks[i]);
    if (question->ranks_per_host < 1 || question->ranks_per_host > MOST_RANKS)
        return rg_fail(RG_BAD_INPUT, "a host has 1 to %d ranks, not %d", MOST_RANKS,
                       question->ranks_per_host);
    if (question->gpu_bytes < 1)
        return rg_fail(RG_BAD_INPUT, "the size of a GPU must be positive");
    return RG_OK;
}

/* What a forecast borrows for an operand or the mask. */
typedef struct holding {
    rg_operand whole, given;
    rg_csr transpose;
} holding;

typedef struct job {
    rg_forecast forecast;
    const rg_matrix *const *sources;
    const rg_generator *generators;
    rg_chain *chain; /* of the patterns, if all are matrices */
    holding *held;
} job;

static rg_status place_on_rank_0(rg_transport *host, const rg_matrix *source, bool transposed,
                                 rg_operand *operand) {
    rg_layout layout = {0};
    int64_t rows = transposed ? source->cols : source->rows;
    if (rows > rg_limits.narrow_columns)
        return rg_fail(RG_UNSUPPORTED,
                       "an estimate takes files of under 2^31 rows, after any transpose");
    rg_status status = rg_agree(host->team, rg_layout_even(0, host->team->size, &layout));
    for (int rank = 1; rank <= layout.ranks && status == RG_OK; rank++)
        layout.starts[rank] = rows;
    if (status == RG_OK)
        status = (transposed ? rg_operand_place_transposed
                             : rg_operand_place)(host, source, RG_BOOL, &layout, operand);
    rg_layout_release(&layout);
    return status;
}

static rg_status hold(job *j, int place) {
    rg_forecast *f = &j->forecast;
    rg_forecast_operand *operand = &f->operands[place];
    bool placed = j->chain && place < f->count;
    const rg_matrix *source =
        placed ? rg_operand_matrix(&j->chain->operands[place]) : j->sources[place];
    RG_TRY(place_on_rank_0(f->host, source, operand->transposed && !placed, &j->held[place].whole));
    operand->rows = rg_pattern_of_matrix(&j->held[place].whole.matrix);
    return RG_OK;
}

/* Only a wide block numbers its columns anew, and the next operand would have too many rows. */
static rg_status find_columns(job *j, int place) {
    rg_backend *host = j->forecast.host->backend;
    rg_forecast_operand *operand = &j->forecast.operands[place];
    rg_csr *transpose = &j->held[place].transpose;
    if (operand->rows.generator.kind || operand->columns.block.offsets)
        return RG_OK;
    if (operand->rows.global_columns)
        return rg_fail(RG_UNSUPPORTED, "an estimate takes over 2^31 columns only in the last file");
    RG_TRY(host->moves->transpose(host, RG_BOOL, &operand->rows.block, 0, transpose, NULL));
    operand->columns =
        rg_pattern_of_matrix(&(rg_matrix){transpose->rows, transpose->cols, .block = *transpose});
    return RG_OK;
}

static rg_status take_operand(job *j, int place) {
    rg_forecast *f = &j->forecast;
    rg_forecast_operand *operand = &f->operands[place];
    const rg_generator *generator = &j->generators[place];
    operand->transposed = place == 0 ? f->options.transpose_first
                                     : place == f->count - 1 && f->options.transpose_last;
    /* A mask shares the first operand's arrays alone. */
    for (int i = 0; i < (place < f->count ? place : 1); i++)
        if (j->sources[i] == j->sources[place] &&
            f->operands[i].transposed == operand->transposed) {
            *operand = f->operands[i];
            operand->twin = true;
            return RG_OK;
        }
    if (!generator->kind)
        return hold(j, place);
    rg_generator transpose = rg_generator_like_transpose(generator);
    operand->rows = rg_pattern_of_generator(operand->transposed ? &transpose : generator);
    operand->columns = rg_pattern_of_generator(operand->transposed ? generator : &transpose);
    return RG_OK;
}

/* Placing a chain shrinks a mostly unused inner dimension, which no transpose alone could. */
static rg_status place_patterns(job *j) {
    rg_forecast *f = &j->forecast;
    for (int i = 0; i < f->count; i++)
        if (j->generators[i].kind)
            return RG_OK;
    if (j->sources[0]->cols > rg_limits.narrow_columns && f->options.transpose_first)
        return RG_OK; /* it is refused as it is held */
    rg_chain_options patterns = {RG_BOOL, RG_OR_AND, RG_PARTITION_GIVEN, f->options.transpose_first,
                                 .transpose_last = f->options.transpose_last};
    return rg_chain_place(f->host, j->sources, f->count, &patterns, &j->chain);
}

static rg_status gather(job *j) {
    rg_forecast *f = &j->forecast;
    f->mask = j->sources[f->count] ? &f->operands[f->count] : NULL;
    RG_TRY(place_patterns(j));
    for (int place = 0; place < f->count + (f->mask != NULL); place++)
        RG_TRY(take_operand(j, place));
    bool chooses = f->options.algorithm == RG_EITHER && rg_outer_is_possible(&f->options) &&
                   !j->generators[0].kind && !j->generators[1].kind;
    for (int i = 0; i < 2 && chooses; i++) {
        RG_TRY(place_on_rank_0(f->host, j->sources[i], false, &j->held[i].given));
        f->given[i] = &j->held[i].given.matrix;
    }
    return RG_OK;
}

static rg_status open_job(rg_team *team, const rg_chain_options *options, job *j) {
    rg_forecast *f = &j->forecast;
    RG_TRY(rg_chain_check(team->host, options));
    if (options->algorithm == RG_OUTER)
        RG_TRY(rg_outer_check_request(options));
    f->sums_last = rg_outer_sums_last(j->sources, f->count, options);
    RG_TRY(rg_host_alloc_zeroed(f->count + 1, sizeof *f->operands, &f->operands, WHAT));
    RG_TRY(rg_host_alloc_zeroed(f->count + 1, sizeof *j->held, &j->held, WHAT));
    return rg_mpi_transport_open(team, team->host, false, &f->host);
}

static void close_job(const rg_team *team, job *j) {
    for (int i = 0; j->held && i <= j->forecast.count; i++) {
        rg_operand_release(&j->held[i].whole);
        rg_operand_release(&j->held[i].given);
        rg_csr_release(team->host, &j->held[i].transpose);
    }
    free(j->held);
    rg_forecast_release(&j->forecast);
    rg_chain_release(j->chain);
    if (j->forecast.host)
        j->forecast.host->close(j->forecast.host);
}

rg_status rg_estimate(rg_team *team, const rg_matrix *const *operands,
                      const rg_generator *generators, int count, const rg_chain_options *options,
                      const rg_question *question, char **json) {
    job j = {{.options = *options, .count = count}, operands, .generators = generators};
    rg_status status = RG_OK;
    team->failure_agreed = false;
    status = rg_agree(team, open_job(team, options, &j));
    if (status != RG_OK || !j.forecast.operands || !j.held || !j.forecast.host)
        goto done;
    RG_CHECK(gather(&j));
    if (team->rank == 0) {
        for (int place = 0; place < count - 1; place++)
            RG_CHECK(find_columns(&j, place));
        RG_CHECK(rg_forecast_rows(&j.forecast));
        status = rg_answer(&j.forecast, question, json);
    }
done:
    close_job(team, &j);
    return rg_conclude(team, status);
}
