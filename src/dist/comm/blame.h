/* Says where a read failed, since a cause like a missing file may hold on one host alone. */
#ifndef RG_DIST_COMM_BLAME_H
#define RG_DIST_COMM_BLAME_H

#include "dist/comm/team.h"

/* Collective. As rg_agree_max, but unless every rank failed, the message ends with the rank and
 * host that it is from. A failure takes further agreements, so every rank must be in this call. */
rg_status rg_agree_max_blaming(rg_team *team, rg_status status, int64_t *values, int count);

static inline rg_status rg_agree_blaming(rg_team *team, rg_status status) {
    return rg_agree_max_blaming(team, status, NULL, 0);
}

#endif
