/* Which ranks share a node, and which of them passes on what another node's rank sends there. */
#ifndef RG_DIST_COMM_NODES_H
#define RG_DIST_COMM_NODES_H

#include "dist/comm/team.h"

typedef struct rg_nodes {
    int32_t *node_of; /* for each rank, a number that it shares with those of its node */
    int64_t *mates;   /* the ranks of this node, ascending */
    int size, place;  /* how many they are, and which is this rank */

    /* For each rank, the place of the mate that relays its rows, and a slot that no other rank with
     * that relay has. A mate is its own relay, and the other ranks are dealt out evenly. */
    int32_t *relay_of, *slot_of;
    int slots;
} rg_nodes;

/* The team's number for rank 0 of a communicator that was split from it. */
int rg_first_rank_of(const rg_team *team, MPI_Comm part);

/* Collective. Sets team->nodes unless all ranks pass the same `node`, from 0 to team->size - 1. */
rg_status rg_nodes_find(rg_team *team, int node);
void rg_nodes_release(rg_team *team);

static inline bool rg_shares_node(const rg_team *team, int rank) {
    return !team->nodes || team->nodes->node_of[rank] == team->nodes->node_of[team->rank];
}

/* Replaces each of a few numbers by its sum over this node's ranks, which must all call it. It
 * fails as rg_swap_notes does. */
rg_status rg_node_sum(rg_team *team, int64_t *values, int count);

#endif
