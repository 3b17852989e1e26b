/* Predicts what a product needs on any number of ranks, from the two patterns on one process. */
#ifndef RG_DIAGNOSTICS_ESTIMATE_FORECAST_H
#define RG_DIAGNOSTICS_ESTIMATE_FORECAST_H

#include "dist/multiply/chain.h"

typedef struct rg_forecast {
    rg_backend *host;
    rg_csr a, b; /* whole, on the host, and already transposed; their values are not read */
    bool same;   /* one matrix given twice */
    rg_type type;
    rg_partition partition;

    /* Running totals over A's rows, a.rows + 1 of each. The entries of C are estimates. */
    int64_t *products, *entries;
} rg_forecast;

/* Fills in the running totals, given the rest. */
rg_status rg_forecast_rows(rg_forecast *forecast);
void rg_forecast_release(rg_forecast *forecast);

typedef struct rg_rank_forecast {
    int64_t rows, products, nnz;
    int64_t rows_fetched, bytes_fetched;
    int64_t peak_bytes;   /* in one batch */
    int64_t budget_bytes; /* enough for one batch */
} rg_rank_forecast;

/* Fills in `ranks` records, and tells which partition they are for. */
rg_status rg_forecast_ranks(const rg_forecast *forecast, int ranks, rg_rank_forecast *per_rank,
                            rg_partition *partition);

enum { RG_MOST_RANKS_SOUGHT = 1 << 16 };

/* Bisects for the fewest ranks that need no batches within a budget; 0 if none was found. */
rg_status rg_forecast_fewest(const rg_forecast *forecast, int64_t budget_bytes, int *ranks);

#endif
