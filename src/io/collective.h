/* The collectives that files need beyond those of a team, within its time-out. */
#ifndef RG_IO_COLLECTIVE_H
#define RG_IO_COLLECTIVE_H

#include "dist/team.h"

/* Agrees on `status`, then gives every rank the bytes of rank 0. */
rg_status rg_team_share(rg_team *team, rg_status status, void *data, int bytes);

/* Sums `mine` over the lower ranks and over all. The ranks must have agreed. */
rg_status rg_team_prefix(rg_team *team, int64_t mine, int64_t *before, int64_t *total);

/* Gives rank 0 the bytes of rank `from`; other ranks return at once. The ranks must have agreed. */
rg_status rg_team_hand_in(rg_team *team, int from, void *data, int bytes);

#endif
