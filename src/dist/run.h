/* What the steps of one multiply share.
 *
 * Any step may fail on one rank alone, and then just returns. That is safe because each collective
 * starts with an agreement, and the run ends with rg_conclude. */
#ifndef RG_DIST_RUN_H
#define RG_DIST_RUN_H

#include "dist/labels.h"
#include "dist/multiply.h"
#include "dist/stream.h"

/* One product of a chain: the product so far, times b. */
typedef struct rg_stage {
    const rg_matrix *b;
    const int64_t *a_labels; /* of the left operand, as in rg_matrix */
    rg_label_set labels;     /* of the result, if b has labels */
    int64_t cols;            /* of the result's block */
    const rg_csr *mask;      /* or NULL */
    bool last;
    int later; /* how many stages follow */
} rg_stage;

typedef struct rg_run {
    rg_team *team;
    rg_backend *backend;
    rg_transport *transport;
    const rg_job_options *options;
    rg_result_layout layout;

    struct rg_range *in_flight; /* whose exchange the transport has */
    bool chain_split;           /* an intermediate product is made in batches */

    bool keeps; /* the batches are kept, in `pieces` */
    rg_csr *pieces;
    int64_t piece_count;
    rg_stream stream; /* or else go here, if it has a sink */
    bool sink_begun;

    rg_run_stats stats;
    rg_phase phase;
    double phase_start;
    int64_t rows_reported, earlier_peak_bytes;
} rg_run;

/* Charges the time from now on to `phase`; RG_PHASE_COUNT stops the clock. */
void rg_run_enter(rg_run *run, rg_phase phase);

/* Reports that the rank's first `rows` rows are done, and looks for failures elsewhere. */
rg_status rg_run_advance(rg_run *run, int64_t rows);

bool rg_run_prunes(const rg_run *run);

/* Of a column and its value. */
int64_t rg_run_entry_bytes(const rg_run *run);

/* Whether a smaller batch might succeed where this status was met. */
bool rg_smaller_may_fit(rg_status status);

/* Views some rows of a block in backend memory. `first_entry` may be NULL. */
rg_status rg_view_rows(rg_backend *backend, const rg_csr *block, int64_t first, int64_t rows,
                       rg_csr *view, int64_t *first_entry);

/* Collective. Multiplies `a`, which is the rank's rows from first_row on, by this stage and those
 * after it, and delivers the batches. An intermediate `a` is released as soon as it is used up. */
rg_status rg_stage_run(rg_run *run, const rg_stage *stage, rg_csr *a, bool intermediate,
                       int64_t first_row);

/* Keeps, streams or drops a batch of the final product. Takes `batch`. */
rg_status rg_deliver(rg_run *run, rg_csr *batch, int64_t first_row);

/* Makes one block of the kept batches. */
rg_status rg_join_pieces(rg_run *run, rg_csr *block);
void rg_release_pieces(rg_run *run);

#endif
