/* Multiplies some of the rows, a stretch at a time, for a job that may be stopped at any moment.
 *
 * A plain run counts all of a range before it fills any of it, so it may have nothing to show for
 * hours. Here each round is a whole multiply of as many rows as take a given time. */
#ifndef RG_DIST_MULTIPLY_ROUNDS_H
#define RG_DIST_MULTIPLY_ROUNDS_H

#include "dist/multiply/run.h"

typedef struct rg_rounds {
    const rg_span *spans; /* of this rank's rows, in order */
    int64_t count;
    double seconds; /* that a round should take */
    int64_t nnz;    /* of the rank's other rows, for the statistics */
    /* Unless NULL, gets the last round in the sink's place, if that ends each rank's rows or has
     * none of them. It is begun with the entries of that round, after the sink has all the rest. */
    rg_sink *last;
} rg_rounds;

/* Collective. The sink is not begun. Even after a failure it has the batch that it was at work on.
 */
rg_status rg_multiply_in_rounds(rg_chain *chain, const rg_rounds *rounds, rg_sink *sink,
                                rg_run_stats *stats);

#endif
