/* A chain: two or more operands, placed and ready to be multiplied from left to right. */
#ifndef RG_DIST_MULTIPLY_CHAIN_H
#define RG_DIST_MULTIPLY_CHAIN_H

#include "core/clock.h"
#include "dist/matrix/columns.h"
#include "dist/multiply/finishing.h"
#include "dist/multiply/operand.h"
#include "dist/multiply/partition.h"

/* For a transposed first operand; see outer.h. */
typedef enum rg_algorithm { RG_FETCH, RG_OUTER, RG_EITHER } rg_algorithm;

/* How the chain that outer products place first makes its partial rows. */
typedef enum rg_partial_rows {
    RG_NO_PARTIAL_ROWS, /* any other chain */
    RG_OF_USED_COLUMNS,
    RG_OF_ALL_COLUMNS,
    RG_SUMMED_DENSELY, /* likewise of all, but the chain holds A untransposed, and is never run */
} rg_partial_rows;

typedef struct rg_chain_options {
    rg_type type;
    rg_semiring semiring;
    rg_partition partition;
    bool transpose_first, transpose_last;
    bool complement, reproducible;
    const rg_matrix *mask; /* or NULL */
    rg_finishing finishing;
    int64_t local_rows; /* for RG_PARTITION_LOCAL_ROWS */
    rg_algorithm algorithm;
    bool for_plan;       /* so the way that each entry takes is recorded */
    bool placed_once;    /* the operands will not be there to place again, for the fetch */
    bool leaves_running; /* the caller waits for the device to fill a result that is kept */

    /* These mark the chains that outer products place for themselves. */
    bool sums_partial_rows;
    rg_partial_rows partial_rows;
    rg_matrix *naming; /* for RG_OF_USED_COLUMNS */

    /* May be NULL. Called after each batch or long pass, with the part of this rank's rows that is
     * done. */
    void (*progress)(void *context, double fraction);
    void *progress_context;
    rg_profiler profiler;
} rg_chain_options;

/* One multiply of a chain: the result so far, times b. */
typedef struct rg_step {
    const rg_matrix *b;
    rg_column_union columns; /* numbers the result's, if b is wide */
    int64_t cols;            /* of the result's block */
    int later;               /* how many steps follow */
    rg_semiring semiring;
} rg_step;

typedef struct rg_chain {
    rg_team *team;
    rg_backend *backend;
    rg_transport *transport;
    rg_transport *host_transport; /* for what is kept or done on the host */
    rg_transport *placing;        /* `transport` or, if the budget was too small, the host's */
    rg_chain_options options;     /* with the partition that was chosen, which is never AUTO */
    int64_t rows, cols;           /* of the result */

    rg_sent sent; /* to place it, which each run counts as its own but a plan's later ones */

    int count;
    rg_operand *operands; /* `count` of them, and then the mask */
    rg_operand *mask;     /* NULL without one */
    rg_step *steps;       /* count - 1 of them */

    struct rg_outer *outer; /* NULL unless the first step sums outer products */
} rg_chain;

#endif
