#include "dist/comm/peers.h"

#include "core/memory.h"
#include "dist/comm/notes.h"

#include <stdlib.h>
#include <string.h>

static const char WHAT[] = "messages to other ranks";

static int post_notes(const rg_team *team, const int64_t *peers, int count, int width,
                      const int64_t *sent, int64_t *received, MPI_Request *requests) {
    int tag = rg_note_tag(RG_SWAPPED_NOTE, team->agreements);
    int error = MPI_SUCCESS;
    for (int64_t i = 0; i < count && error == MPI_SUCCESS; i++) {
        int peer = peers[i] == team->rank ? MPI_PROC_NULL : (int)peers[i];
        const int64_t *out = sent + i * width;
        int64_t *in = received + i * width;
        if (peer == MPI_PROC_NULL)
            memcpy(in, out, (size_t)width * sizeof *in);
        error = MPI_Irecv(in, width, MPI_INT64_T, peer, tag, team->comm, &requests[2 * i]);
        if (error == MPI_SUCCESS)
            error = MPI_Isend(out, width, MPI_INT64_T, peer, tag, team->comm, &requests[2 * i + 1]);
    }
    return error;
}

rg_status rg_swap_notes(rg_team *team, const int64_t *peers, int count, int width,
                        const int64_t *sent, int64_t *received) {
    for (int64_t i = 0; i < count; i++)
        received[i * width] = RG_NO_NOTE;
    RG_TRY(rg_team_status(team));
    if (count == 0)
        return RG_OK;
    MPI_Request *requests = NULL;
    RG_TRY(rg_host_alloc(2 * (int64_t)count, sizeof(MPI_Request), &requests, WHAT));
    int posted = post_notes(team, peers, count, width, sent, received, requests);
    rg_status status = rg_team_wait_with(team, RG_POLLING, posted, 2 * count, requests);
    free(requests);
    for (int64_t i = 0; i < count && status == RG_OK; i++)
        if (received[i * width] == RG_NO_NOTE)
            status = rg_team_abandon(team);
    return status;
}

/* A synchronous send ends once it has been received. So when every rank has got through this and
 * into the agreement, all have all their announcements. */
static rg_status announce(rg_team *team, const int64_t *sent) {
    int tag = rg_note_tag(RG_ANNOUNCEMENT, team->agreements);
    MPI_Request *requests = NULL;
    RG_TRY(rg_host_alloc(team->size, sizeof(MPI_Request), &requests, WHAT));
    int count = 0, error = MPI_SUCCESS;
    for (int turn = 1; turn < team->size && error == MPI_SUCCESS; turn++) {
        int peer = (team->rank + turn) % team->size;
        if (sent[peer] != 0)
            error =
                MPI_Issend(&sent[peer], 1, MPI_INT64_T, peer, tag, team->comm, &requests[count++]);
    }
    rg_status status = rg_team_wait_with(team, RG_POLLING | RG_ANSWERING, error, count, requests);
    free(requests);
    return status;
}

rg_status rg_agree_announcing(rg_team *team, rg_status status, int64_t *values, int count,
                              const int64_t *sent, int64_t *received) {
    team->inbox = received;
    if (sent && status == RG_OK && !team->broken && !team->diverged) {
        received[team->rank] = sent[team->rank];
        status = announce(team, sent);
    }
    status = rg_agree_max(team, status, values, count);
    team->inbox = NULL;
    return status;
}
