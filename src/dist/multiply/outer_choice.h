/* Choosing between the fetch and outer products for A^T * B, by the bytes that each would send.
 *
 * The estimate goes in stages of rising cost, and stops at the first that decides. Each stage is
 * local, and its verdict needs only the largest figures of any rank. So a process that holds both
 * operands whole can tell what any number of ranks would choose. */
#ifndef RG_DIST_MULTIPLY_OUTER_CHOICE_H
#define RG_DIST_MULTIPLY_OUTER_CHOICE_H

#include "dist/multiply/chain.h"

typedef struct rg_outer_task {
    const rg_matrix *a, *b; /* as given, so A is not transposed */
    rg_type type;
    const rg_layout *result;
} rg_outer_task;

/* A rank of task->result, and its rows of the operands, which the caller's blocks must hold. */
typedef struct rg_outer_share {
    int rank;
    const rg_layout *a, *b;
} rg_outer_share;

typedef enum rg_outlook_stage {
    RG_BY_SHAPES, /* a few rows of A for the fetch, and an upper bound for the partial rows */
    RG_BY_SLICE,  /* a few partial rows of a slice of the blocks, which overstates them */
    RG_BY_BLOCKS, /* a few partial rows */
} rg_outlook_stage;

/* What one rank would do. */
typedef struct rg_outlook {
    int64_t fetch_bytes;    /* sent to transpose A, and to serve B's rows */
    int64_t outer_bytes;    /* sent as partial rows */
    int64_t aligning_bytes; /* sent first, if A and B are not cut alike */
    int64_t products;       /* of its own rows of A and B */
    int64_t partial_entries;
    int64_t merges; /* 1 if enough products share an entry for a closer look to find fewer bytes */
} rg_outlook;

/* Local. Works in the transport's backend. `outlook` is this rank's from the stage before, or
 * zeros. */
rg_status rg_look_ahead(const rg_transport *transport, const rg_outer_task *task,
                        rg_outer_share share, rg_outlook_stage stage, rg_outlook *outlook);

/* `most` has the largest of each figure over the ranks. RG_EITHER asks for the next stage. */
rg_algorithm rg_outlook_verdict(const rg_outer_task *task, rg_outlook_stage stage,
                                const rg_outlook *most);

/* Collective. Goes through the stages. If they exceed the budget, it chooses the fetch. */
rg_status rg_choose_algorithm(const rg_transport *transport, const rg_outer_task *task,
                              rg_algorithm *algorithm, rg_outlook *most);

#endif
