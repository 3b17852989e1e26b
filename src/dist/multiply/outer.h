/* A^T * B by outer products, so that neither operand leaves its rank.
 *
 * Each rank multiplies the transpose of its block of A by its block of B. That gives it a *partial
 * row* for each column of A that it uses, and row i of C is the sum of those for column i. With all
 * ranks' partial rows one below the other as a matrix Q, that sum is a product too:
 *
 *     Q = L * B    L is the ranks' transposed blocks, so each names only its own rows of B
 *     C = S * Q    S has a unit at (i, q) if partial row q belongs to row i
 *
 * Each line is an ordinary chain. The second is the one that callers hold: its fetch is the
 * exchange of partial rows, and it takes the mask, the finishing and any further operands. */
#ifndef RG_DIST_MULTIPLY_OUTER_H
#define RG_DIST_MULTIPLY_OUTER_H

#include "dist/multiply/run.h"

typedef struct rg_outer {
    rg_chain *partial;    /* L * B or, for P^T * A * P, L * A * P */
    rg_operand selection; /* S */
    rg_matrix stand_in;   /* Q without its block, which only a run has */
    int64_t *names; /* on the host: the row of C that each of this rank's partial rows is for */
    bool automatic; /* the caller did not ask for it */
} rg_outer;

/* ---- outer_place.c ---- */

/* The choice is left open only where the free memory holds this many times the partial rows: they
 * are also packed, received and summed. */
enum { RG_ROOM_FOR_PARTIAL_ROWS = 8 };

/* Local. Refuses options that cannot have the outer products that they ask for. */
rg_status rg_outer_check_request(const rg_chain_options *options);
/* Whether "auto" may take them. */
bool rg_outer_is_possible(const rg_chain_options *options);
/* Whether the partial rows of P^T * A are multiplied by P before they are summed, which makes them
 * shorter. That takes a semiring whose product distributes over its sum. */
bool rg_outer_sums_last(const rg_matrix *const *m, int count, const rg_chain_options *options);

/* As rg_chain_place, for options that ask for outer products or leave the choice open. */
rg_status rg_outer_place(rg_transport *transport, const rg_matrix *const *operands, int count,
                         const rg_chain_options *options, rg_chain **chain);

/* Accepts NULL. */
void rg_outer_release(rg_outer *outer);

/* ---- outer_blocks.c ---- */

/* Collective; a step of placing the chain that makes Q. Cuts A and B alike and, as far as
 * options.partial_rows needs them, makes the first operand L and *options.naming the pattern of
 * S^T. */
rg_status rg_outer_distribute(rg_chain *chain);

/* ---- outer_tall.c ---- */

/* Whether an A of that size has a partial row for every column on every rank, used or not. Then all
 * know S, and need not exchange it. */
bool rg_outer_is_tall(int64_t cols, int64_t nnz, int ranks);
/* Alike on every rank. */
rg_partial_rows rg_outer_method(const rg_transport *transport, const rg_matrix *const *m, int count,
                                const rg_chain_options *options);
/* Local. Makes the pattern of S, with the result's layout, and the names for a tall A. */
rg_status rg_outer_select_all(const rg_team *team, const rg_layout *layout, rg_outer *outer);
/* Local, for RG_SUMMED_DENSELY. Allocates this rank's block of Q, even on failure. */
rg_status rg_outer_sum_densely(rg_run *run, rg_csr *q);

/* ---- outer_run.c ---- */

/* Collective. As rg_multiply_steps. */
rg_status rg_outer_steps(rg_run *run);

/* Lends the chain this rank's block of Q. */
void rg_outer_lend(rg_chain *chain, const rg_csr *partial_rows);

#endif
