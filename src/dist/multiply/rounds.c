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

/* Collective. Takes a stretch from the front of `left`, which may be empty. */
static rg_status multiply_round(rg_run *run, pace *next, rg_span *left) {
    rg_backend *backend = run->backend;
    const rg_csr *a = &run->chain->operands[0].matrix.block;
    double began = MPI_Wtime(), worked = seconds_at_work(run);
    int64_t first_entry = 0, rows = 0, end_entry = 0;
    rg_csr view;
    if (left->first < left->end) {
        RG_TRY(rg_csr_view(backend, a, left->first, left->end - left->first, &view, &first_entry));
        RG_TRY(backend->rows->search(backend, view.offsets, view.rows, first_entry + next->entries,
                                     &rows, &end_entry));
    }
    run->rows_skipped = left->first;
    left->first += rows;
    RG_TRY(rg_csr_view(backend, a, 0, left->first, &view, NULL));
    RG_TRY(rg_multiply_rows(run, &view, 0));
    adjust(next, end_entry - first_entry, seconds_at_work(run) - worked, MPI_Wtime() - began);
    return RG_OK;
}

static rg_status multiply_spans(rg_run *run, const rg_rounds *rounds) {
    const rg_matrix *a = &run->chain->operands[0].matrix;
    int64_t start = a->layout.starts[run->team->rank], least = a->block.nnz / FIRST_PARTS + 1;
    pace next = {least, least, rounds->seconds, INFINITY};
    rg_span left = {0}; /* among the rank's rows */
    for (int64_t taken = 0;;) {
        if (left.first == left.end && taken < rounds->count) {
            rg_span span = rounds->spans[taken++];
            left = (rg_span){span.first - start, span.end - start};
        }
        int64_t more = left.first < left.end;
        rg_run_enter(run, RG_PHASE_EXCHANGE);
        RG_TRY(rg_agree_max(run->team, RG_OK, &more, 1));
        if (!more)
            return rg_run_drain(run);
        RG_TRY(multiply_round(run, &next, &left));
    }
}

rg_status rg_multiply_in_rounds(rg_chain *chain, const rg_rounds *rounds, rg_sink *sink,
                                rg_run_stats *stats) {
    rg_run run;
    rg_run_open(chain, &run);
    run.stream.sink = sink;
    run.sink_begun = run.split_earlier = true;
    run.last = rounds->last;
    run.stats.nnz = rounds->nnz;
    rg_status status = multiply_spans(&run, rounds);
    rg_status delivered = rg_stream_wait(&run.stream);
    if (delivered != RG_OK && !chain->team->failure_agreed)
        status = delivered;
    return rg_run_close(&run, status, stats);
}
