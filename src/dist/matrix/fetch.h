/* Brings a rank the rows of B that some of its rows of A name: plan, start, wait, release.
 *
 * They arrive as one block, which holds the rows that A's boundary rows name, the rank's own among
 * them, in global order. So each owner's rows land where they belong, and a row of A meets them in
 * the same order on any number of ranks. A transport carries one fetch at a time.
 *
 * Where the ranks of a node need many of the same rows, they fetch through relays:
 *
 *     owner --- from_owners, over the network --> relay --- from_relays, in the node --> asker
 *
 * Each rank of the node is the relay for some owners, and asks them once for all the node. An owner
 * does not know whether it serves a relay. */
#ifndef RG_DIST_MATRIX_FETCH_H
#define RG_DIST_MATRIX_FETCH_H

#include "dist/matrix/columns.h"
#include "dist/matrix/hop.h"
#include "dist/matrix/needs.h"

/* What came from other owners, by whichever way. */
typedef struct rg_traffic {
    int64_t rows, bytes;
} rg_traffic;

typedef struct rg_fetch {
    /* Set these and zero the rest. */
    rg_transport *transport;
    const rg_matrix *b;
    const rg_column_union *b_columns; /* numbers the gathered columns, if B is wide */
    const int64_t *a_global_columns;  /* as in rg_matrix */
    rg_needs needs;                   /* its `a`, `first_entry` and `split` */
    bool repeated;                    /* the values will be fetched again */
    rg_clock *clock;
    rg_traffic *traffic; /* is added to */

    bool mostly_interior; /* A's rows are, on this rank or another */
    bool relayed;         /* on this node */
    rg_hop from_owners;   /* clear on one rank with nothing to gather */
    rg_hop from_relays;   /* clear unless `relayed` */

    rg_row_part started; /* last; 0 before the first start */
    bool in_flight;
} rg_fetch;

/* The backend memory that a fetch may take, and what came of that. */
typedef struct rg_fetch_budget {
    int64_t own, serving; /* bytes left for what the rank needs, and for what it does for others */
    bool last_resort;     /* exceeding it is a failure like any other */
    bool divided; /* A is in several ranges already, so better smaller ones than no relays */
    bool more;    /* this rank has further rows of A; on return, whether any has */

    bool exceeded;      /* on some rank, so that no rank's fetch is planned */
    bool ask_for_less;  /* this rank may be the cause */
    bool row_too_large; /* fewer rows cannot cure it */
} rg_fetch_budget;

/* Collective. Finds what each rank needs from each other, and allocates all that the fetch takes.
 * `status` is the caller's so far. With budget->exceeded, every rank returns RG_OVER_BUDGET. */
rg_status rg_fetch_plan(rg_fetch *fetch, rg_status status, rg_fetch_budget *budget);

/* Starts to move a part of the rows. The pattern must come before the values. */
rg_status rg_fetch_start(rg_fetch *fetch, rg_row_part part);

/* Returns once what was started, if anything, is gathered. Peers take part in this as in the start,
 * so a rank that has not failed must make both calls, between the same agreements as they do. */
rg_status rg_fetch_wait(rg_fetch *fetch);

/* After a failure, whose message it keeps, waits until the transport lets go of the memory. */
void rg_fetch_abandon(rg_fetch *fetch);

/* Abandons it, releases everything and clears `fetch`, which may be clear already. */
void rg_fetch_release(rg_fetch *fetch);

/* The hop that ends at this rank. Its `gathered` has the rows. */
static inline rg_hop *rg_fetch_last_hop(rg_fetch *fetch) {
    return fetch->relayed ? &fetch->from_relays : &fetch->from_owners;
}

#endif
