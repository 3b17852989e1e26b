#include "dist/comm/nodes.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "dist/comm/peers.h"

#include <stdlib.h>

static const char WHAT[] = "the ranks' hosts";

int rg_first_rank_of(const rg_team *team, MPI_Comm part) {
    MPI_Group some = MPI_GROUP_NULL, all = MPI_GROUP_NULL;
    int first = 0;
    MPI_Comm_group(part, &some);
    MPI_Comm_group(team->comm, &all);
    MPI_Group_translate_ranks(some, 1, (int[]){0}, all, &first);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    return first;
}

/* Deals the ranks out node by node. So where nodes are alike, each rank relays for those in its own
 * place on the others, whose network cards are usually the nearest to its own. */
static rg_status assign_relays(const rg_team *team, rg_nodes *nodes) {
    int64_t *starts = NULL;
    RG_TRY(rg_host_alloc(2 * (int64_t)team->size + 1, sizeof *starts, &starts, WHAT));
    int64_t *order = starts + team->size + 1;
    int32_t here = nodes->node_of[team->rank];
    rg_bucket(nodes->node_of, team->size, team->size, starts, order);
    nodes->size = (int)(starts[here + 1] - starts[here]);
    for (int i = 0, others = 0; i < team->size; i++) {
        int64_t rank = order[i];
        int dealt = nodes->node_of[rank] == here ? (int)(i - starts[here]) : nodes->size + others++;
        if (dealt < nodes->size)
            nodes->mates[dealt] = rank;
        nodes->relay_of[rank] = dealt % nodes->size;
        nodes->slot_of[rank] = dealt / nodes->size;
    }
    nodes->place = nodes->relay_of[team->rank];
    nodes->slots = (team->size - 1) / nodes->size + 1;
    free(starts);
    return RG_OK;
}

static rg_status allocate(rg_team *team) {
    RG_TRY(rg_host_alloc_zeroed(1, sizeof *team->nodes, &team->nodes, WHAT));
    rg_nodes *nodes = team->nodes;
    RG_TRY(rg_host_alloc(team->size, sizeof *nodes->mates, &nodes->mates, WHAT));
    RG_TRY(rg_host_alloc(3 * (int64_t)team->size, sizeof(int32_t), &nodes->node_of, WHAT));
    nodes->relay_of = nodes->node_of + team->size;
    nodes->slot_of = nodes->relay_of + team->size;
    return RG_OK;
}

rg_status rg_nodes_find(rg_team *team, int node) {
    int64_t extremes[] = {node, -node};
    RG_TRY(rg_agree_max(team, RG_OK, extremes, 2));
    if (extremes[0] == -extremes[1])
        return RG_OK;
    RG_TRY(rg_agree(team, allocate(team)));
    int64_t *all = team->nodes->mates; /* which has room, and is filled later */
    RG_TRY(rg_team_allgather(team, &(int64_t){node}, 1, all));
    for (int rank = 0; rank < team->size; rank++)
        team->nodes->node_of[rank] = (int32_t)all[rank];
    return rg_agree(team, assign_relays(team, team->nodes));
}

void rg_nodes_release(rg_team *team) {
    if (!team->nodes)
        return;
    free(team->nodes->node_of);
    free(team->nodes->mates);
    free(team->nodes);
    team->nodes = NULL;
}

rg_status rg_node_sum(rg_team *team, int64_t *values, int count) {
    const rg_nodes *nodes = team->nodes;
    int64_t words = (int64_t)nodes->size * count;
    int64_t *notes = NULL;
    RG_TRY(rg_host_alloc(2 * words, sizeof *notes, &notes, WHAT));
    for (int64_t i = 0; i < words; i++)
        notes[i] = values[i % count];
    rg_status status = rg_swap_notes(team, nodes->mates, nodes->size, count, notes, notes + words);
    memset(values, 0, (size_t)count * sizeof *values);
    for (int64_t i = 0; i < words && status == RG_OK; i++)
        values[i % count] += notes[words + i];
    free(notes);
    return status;
}
