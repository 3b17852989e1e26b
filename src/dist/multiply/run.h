/* One run of a chain: its clock, its figures, and where its finished batches go.
 *
 * Anything in a run may fail on one rank alone, and then just returns. That is safe because each
 * collective starts with an agreement, each exchange with a handshake, and the run ends with an
 * agreement. */
#ifndef RG_DIST_MULTIPLY_RUN_H
#define RG_DIST_MULTIPLY_RUN_H

#include "dist/matrix/fetch.h"
#include "dist/matrix/stream.h"
#include "dist/multiply/chain.h"

/* One rank's figures, summed over the steps. */
typedef struct rg_run_stats {
    int64_t products;
    int64_t nnz; /* of this rank's rows of the result */
    rg_traffic fetched;
    int64_t bytes_sent;
    int64_t total_nnz, bytes_between_nodes; /* over all ranks */
    int64_t peak_bytes; /* of backend memory during the run, operands included */
    int64_t batches;    /* of the last step; at least 1 */
    bool reused;        /* a plan skipped the symbolic work */
    double seconds;     /* of all phases but RG_PHASE_OUTPUT */
    rg_clock clock;
} rg_run_stats;

typedef struct rg_run {
    rg_chain *chain;
    rg_team *team;
    rg_backend *backend;
    rg_run_stats stats;
    rg_sent sent_before; /* the team's count, as the run opened */
    int64_t rows_reported;
    bool split_earlier; /* an intermediate result is made in batches */

    bool keeps; /* the batches are kept, in `kept` */
    rg_csr *kept;
    int64_t kept_count;
    rg_stream stream; /* or else go here, if it has a sink */
    bool sink_begun;

    int64_t rows_skipped; /* for rounds.h: the first step starts at this row of its A */
} rg_run;

/* These two go round a run. The second is collective: it agrees on how the run went, and gives its
 * figures. */
void rg_run_open(rg_chain *chain, rg_run *run);
rg_status rg_run_close(rg_run *run, rg_status status, rg_run_stats *stats);

static inline void rg_run_enter(rg_run *run, rg_phase phase) {
    rg_clock_enter(&run->stats.clock, phase);
}

static inline bool rg_run_prunes(const rg_run *run) {
    return rg_prunes(&run->chain->options.finishing.pruning);
}

/* Reports that the rank's first `rows` rows are done, and looks for failures elsewhere. */
rg_status rg_run_advance(rg_run *run, int64_t rows);

/* Collective. Tells the sink, once, what is coming. `local_nnz` is as in rg_result_header. */
rg_status rg_run_begin_sink(rg_run *run, int64_t local_nnz);

/* Scales, prunes and so on a batch of the result, which starts at that one of the rank's rows.
 * Top-k is left out if the rows are `within_top_k`. */
rg_status rg_run_finish(rg_run *run, int64_t first_row, bool within_top_k, rg_csr *batch);

/* Keeps, streams or drops a batch of the result. It takes `batch` unless it drops it. */
rg_status rg_run_deliver(rg_run *run, rg_csr *batch, int64_t first_row);

/* Waits for the sink to have all that was delivered, which frees that. */
rg_status rg_run_drain(rg_run *run);

/* Stops the clock, and makes a matrix of the kept batches, but for its `nnz`. */
rg_status rg_run_result(rg_run *run, rg_matrix *result);

#endif
