/* Predicts what a chain needs on any number of ranks, from its patterns on one process. */
#ifndef RG_DIAGNOSTICS_ESTIMATE_FORECAST_H
#define RG_DIAGNOSTICS_ESTIMATE_FORECAST_H

#include "diagnostics/estimate/pattern.h"
#include "diagnostics/machine.h"
#include "dist/multiply/chain.h"

typedef struct rg_forecast_operand {
    rg_pattern rows;    /* as it is multiplied, so after any transpose */
    rg_pattern columns; /* the transpose of that; the last operand and the mask need none */
    bool transposed;
    bool twin; /* an earlier operand holds it already */

    rg_stretches stretches;
    int64_t *entries; /* running totals over those */
} rg_forecast_operand;

/* The figures that are known for the rows of the first operand. The last two are the first step's,
 * and those of later steps follow in pairs. */
enum {
    RG_KEPT,      /* entries of the result */
    RG_SCATTERED, /* rows of B that are not near those that the row before used */
    RG_LONG,      /* entries of A and C in rows that are too long for one block to take well */
    RG_PRODUCTS,
    RG_ENTRIES, /* before pruning, but within the mask */
};

typedef struct rg_forecast {
    rg_transport *host;
    rg_chain_options options;
    int count;
    bool sums_last;                       /* as rg_outer_sums_last says */
    rg_forecast_operand *operands, *mask; /* the mask, if there is one, follows the operands */
    const rg_matrix *given[2]; /* the first two whole, and not transposed, if the first is to be */

    int64_t *totals; /* for each figure, running totals over the first operand's stretches */
    int row_classes; /* how many powers of two the rows' products come to */
} rg_forecast;

/* Fills in the running totals, given the rest. */
rg_status rg_forecast_rows(rg_forecast *forecast);
void rg_forecast_release(rg_forecast *forecast);

static inline int rg_figure_of_step(int figure, int step) {
    return figure + 2 * step;
}

static inline int64_t *rg_forecast_totals(const rg_forecast *f, int figure) {
    return f->totals + figure * (f->operands[0].stretches.count + 1);
}

static inline int64_t rg_forecast_between(const rg_forecast *f, int figure, int64_t first,
                                          int64_t end) {
    return rg_total_between(&f->operands[0].stretches, rg_forecast_totals(f, figure), first, end);
}

typedef struct rg_rank_forecast {
    int64_t rows, products, nnz;
    int64_t rows_fetched, bytes_fetched, bytes_sent, peers;
    int64_t peak_bytes;   /* in one batch */
    int64_t budget_bytes; /* enough for one batch */
} rg_rank_forecast;

/* What a multiply's time goes to. */
typedef enum rg_time_part {
    RG_TIME_COMPUTE,   /* of the mean rank */
    RG_TIME_IMBALANCE, /* what the busiest takes beyond that */
    RG_TIME_NETWORK,
    RG_TIME_LINKS, /* inside a host */
    RG_TIME_LATENCY,
    RG_TIME_PARTS
} rg_time_part;

typedef struct rg_run_forecast {
    int ranks, ranks_per_host;
    const rg_machine *machine; /* without one, the times stay 0 */
    bool rough;                /* takes few samples */

    rg_partition partition;
    bool outer;
    int64_t bytes_between_hosts, most_partial_entries;
    double seconds[RG_TIME_PARTS];
    double moving_seconds;      /* of the operands, before the multiply */
    rg_rank_forecast *per_rank; /* free() it, even after a failure */
} rg_run_forecast;

/* Given a run's first four fields, and zeros, fills in the rest. The second does not choose the
 * algorithm, but takes `outer` as given too. */
rg_status rg_forecast_run(const rg_forecast *forecast, rg_run_forecast *run);
rg_status rg_forecast_ranks(const rg_forecast *forecast, rg_run_forecast *run);

enum { RG_MOST_RANKS_SOUGHT = 1 << 16 };

/* Bisects for the fewest ranks that need no batches within a budget; 0 if none was found. */
rg_status rg_forecast_fewest(const rg_forecast *forecast, int64_t budget_bytes, int *ranks);

#endif
