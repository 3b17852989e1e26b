#include "io/collective.h"

enum { TAG = 7101 }; /* not that of the transport */

rg_status rg_team_share(rg_team *team, rg_status status, void *data, int bytes) {
    RG_TRY(rg_agree(team, status));
    if (team->size == 1)
        return status;
    MPI_Request request = MPI_REQUEST_NULL;
    int posted = MPI_Ibcast(data, bytes, MPI_BYTE, 0, team->comm, &request);
    return rg_team_wait(team, posted, 1, &request);
}

rg_status rg_team_prefix(rg_team *team, int64_t mine, int64_t *before, int64_t *total) {
    int64_t through_mine = *total = mine;
    if (team->size > 1) {
        MPI_Request request = MPI_REQUEST_NULL;
        int posted = MPI_Iscan(&mine, &through_mine, 1, MPI_INT64_T, MPI_SUM, team->comm, &request);
        RG_TRY(rg_team_wait(team, posted, 1, &request));
    }
    *before = through_mine - mine;
    return rg_team_sum(team, total, 1);
}

rg_status rg_team_hand_in(rg_team *team, int from, void *data, int bytes) {
    if (team->rank != 0 && team->rank != from)
        return RG_OK;
    MPI_Request request = MPI_REQUEST_NULL;
    int posted = team->rank == 0 ? MPI_Irecv(data, bytes, MPI_BYTE, from, TAG, team->comm, &request)
                                 : MPI_Isend(data, bytes, MPI_BYTE, 0, TAG, team->comm, &request);
    return rg_team_wait(team, posted, 1, &request);
}
