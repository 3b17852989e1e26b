#include "dist/multiply/rounds.h"

#include "core/block.h"
#include "dist/multiply/multiply.h"

#include <math.h>

/* Stretches are measured in entries of A. The first has one part in FIRST_PARTS, and none is over
 * GROWTH times the one before, so a short job takes three rounds and does most in the last. */
enum { FIRST_PARTS = 4096, GROWTH = 64 };

/* Each round fetches again. The shortest bounds what that costs, and others may take this many
 * times as long. */
enum { LEAST_PAYOFF = 16 };

typedef struct pace {
    int64_t entries, least_entries;
    double seconds, shortest;
} pace;

/* Leaves out the waits, which say nothing of this rank's rows. */
static double seconds_at_work(rg_run *run) {
    double seconds = 0;
    rg_run_enter(run, RG_PHASE_PLAN);
    for (int phase = 0; phase < RG_PHASE_OUTPUT; phase++)
        seconds += phase == RG_PHASE_EXCHANGE ? 0 : run->stats.clock.seconds[phase];
    return seconds;
}

static void adjust(pace *next, int64_t entries, double at_work, double in_all) {
    next->shortest = fmin(next->shortest, in_all);
    double seconds = fmax(next->seconds, LEAST_PAYOFF * next->shortest);
    double fitting = (double)entries * seconds / fmax(at_work, 1e-9);
    double most = GROWTH * fmin((double)next->entries, FIRST_PARTS * (double)next->least_entries);
    next->entries = rg_most(next->least_entries, (int64_t)fmin(fitting, most));
}

/* Some of the rank's rows, and their entries of A. */
typedef struct stretch {
    rg_span rows;
    int64_t entries;
} stretch;

/* From the front of `left`, which may be empty. */
static rg_status take_stretch(const rg_run *run, int64_t entries, rg_span *left, stretch *taken) {
    rg_backend *backend = run->backend;
    int64_t first_entry = 0, rows = 0, end_entry = 0;
    if (left->first < left->end) {
        rg_csr view;
        RG_TRY(rg_csr_view(backend, &run->chain->operands[0].matrix.block, left->first,
                           left->end - left->first, &view, &first_entry));
        RG_TRY(backend->rows->search(backend, view.offsets, view.rows, first_entry + entries, &rows,
                                     &end_entry));
    }
    *taken = (stretch){{left->first, left->first + rows}, end_entry - first_entry};
    left->first += rows;
    return RG_OK;
}

/* Collective. */
static rg_status multiply_round(rg_run *run, pace *next, stretch taken) {
    double began = MPI_Wtime(), worked = seconds_at_work(run);
    rg_csr view;
    run->rows_skipped = taken.rows.first;
    RG_TRY(rg_csr_view(run->backend, &run->chain->operands[0].matrix.block, 0, taken.rows.end,
                       &view, NULL));
    RG_TRY(rg_multiply_rows(run, &view, 0));
    adjust(next, taken.entries, seconds_at_work(run) - worked, MPI_Wtime() - began);
    return RG_OK;
}

/* The next round then begins that sink as a run of its own would. */
static rg_status turn_to(rg_run *run, rg_sink *sink) {
    RG_TRY(rg_run_drain(run));
    run->stream.sink = sink;
    run->sink_begun = run->split_earlier = false;
    return RG_OK;
}

static rg_status multiply_spans(rg_run *run, const rg_rounds *rounds) {
    const rg_matrix *a = &run->chain->operands[0].matrix;
    int64_t start = a->layout.starts[run->team->rank], least = a->block.nnz / FIRST_PARTS + 1;
    pace next = {least, least, rounds->seconds, INFINITY};
    rg_span left = {0}; /* among the rank's rows */
    for (int64_t spans_taken = 0;;) {
        if (left.first == left.end && spans_taken < rounds->count) {
            rg_span span = rounds->spans[spans_taken++];
            left = (rg_span){span.first - start, span.end - start};
        }
        stretch taken = {0};
        RG_TRY(take_stretch(run, next.entries, &left, &taken));
        bool has_rows = taken.rows.first < taken.rows.end;
        int64_t some[] = {has_rows, has_rows && taken.rows.end < a->block.rows};
        rg_run_enter(run, RG_PHASE_EXCHANGE);
        RG_TRY(rg_agree_max(run->team, RG_OK, some, 2));
        if (!some[0])
            return rg_run_drain(run);
        if (!some[1] && rounds->last)
            RG_TRY(turn_to(run, rounds->last));
        RG_TRY(multiply_round(run, &next, taken));
    }
}

rg_status rg_multiply_in_rounds(rg_chain *chain, const rg_rounds *rounds, rg_sink *sink,
                                rg_run_stats *stats) {
    rg_run run;
    rg_run_open(chain, &run);
    run.stream.sink = sink;
    run.sink_begun = run.split_earlier = true;
    run.stats.nnz = rounds->nnz;
    rg_status status = multiply_spans(&run, rounds);
    rg_status delivered = rg_stream_wait(&run.stream);
    if (delivered != RG_OK && !chain->team->failure_agreed)
        status = delivered;
    return rg_run_close(&run, status, stats);
}
