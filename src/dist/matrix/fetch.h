/* Brings a rank the rows of B that some of its rows of A name: plan, start, wait, release.
 *
 * They arrive as `gathered`, which holds the rows that A's boundary rows name, the rank's own
 * among them, in global order. So each owner's rows land where they belong, and a row of A meets
 * them in the same order on any number of ranks. A transport carries one fetch at a time. */
#ifndef RG_DIST_MATRIX_FETCH_H
#define RG_DIST_MATRIX_FETCH_H

#include "core/clock.h"
#include "dist/matrix/columns.h"
#include "dist/matrix/needs.h"

typedef enum rg_fetch_part { RG_PATTERN = 1, RG_VALUES = 2, RG_WHOLE_ROWS = 3 } rg_fetch_part;

/* What came from other ranks. */
typedef struct rg_traffic {
    int64_t rows, bytes;
} rg_traffic;

typedef struct rg_fetch {
    /* Set these and zero the rest. */
    rg_transport *transport;
    const rg_matrix *b;
    const rg_column_union *b_columns; /* numbers the columns of `gathered`, if B is wide */
    const int64_t *a_global_columns;  /* as in rg_matrix */
    rg_needs needs;                   /* its `a`, `first_entry` and `split` */
    bool repeated;                    /* the values will be fetched again */
    rg_clock *clock;
    rg_traffic *traffic; /* is added to */

    rg_csr gathered;
    bool mostly_interior; /* A's rows are, on this rank or another */

    /* The rows that the ranks ask this one for, in turn from the next rank round to itself. */
    rg_row_list served;
    int64_t *served_lengths;
    rg_csr packed; /* their entries, but for the rank's own, which go straight to `gathered` */

    /* On the host, ranks + 1 of each: where the part of each owner or each turn starts. NULL on one
     * rank with nothing to gather. */
    int64_t *need_rows, *need_entries, *serve_rows, *serve_entries;

    rg_exchange exchange;
    rg_fetch_part started; /* last; 0 before the first start */
    bool in_flight;
} rg_fetch;

/* The backend memory that a fetch may take, and what came of that. */
typedef struct rg_fetch_budget {
    int64_t own, serving; /* bytes left for what the rank needs, and for what it is asked for */
    bool last_resort;     /* exceeding it is a failure like any other */
    bool more;            /* this rank has further rows of A; on return, whether any has */

    bool exceeded;      /* on some rank, so that no rank's fetch is planned */
    bool ask_for_less;  /* this rank may be the cause */
    bool row_too_large; /* fewer rows cannot cure it */
} rg_fetch_budget;

/* Collective. Finds what each rank needs from each other, and allocates all that the fetch takes.
 * `status` is the caller's so far. With budget->exceeded, every rank returns RG_OVER_BUDGET. */
rg_status rg_fetch_plan(rg_fetch *fetch, rg_status status, rg_fetch_budget *budget);

/* Collective. Starts to move a part of the rows. The pattern must come before the values. */
rg_status rg_fetch_start(rg_fetch *fetch, rg_fetch_part part);

/* Returns once what was started, if anything, is in `gathered`. */
rg_status rg_fetch_wait(rg_fetch *fetch);

/* After a failure, whose message it keeps, waits until the transport lets go of the memory. */
void rg_fetch_abandon(rg_fetch *fetch);

/* Abandons it, releases everything and clears `fetch`, which may be clear already. */
void rg_fetch_release(rg_fetch *fetch);

/* The backend memory that lists this many requested rows: their offsets, lengths and numbers. */
static inline int64_t rg_fetch_request_bytes(int64_t rows) {
    return (rows + 1) * (int64_t)(2 * sizeof(int64_t) + sizeof(int32_t));
}

/* The rank whose requests come at `turn` among the served rows. */
static inline int rg_fetch_asker(const rg_team *team, int turn) {
    return (team->rank + 1 + turn) % team->size;
}

#endif
