#include "dist/comm/blame.h"

#include <sys/utsname.h>

rg_status rg_agree_max_blaming(rg_team *team, rg_status status, int64_t *values, int count) {
    /* A rank that gave up because another had failed is not to blame. */
    int64_t spared = status == RG_OK || team->abandoned, any_spared = spared;
    status = rg_agree_max(team, status, values, count);
    if (status == RG_OK || status == RG_INTERRUPTED || team->size == 1 || team->broken)
        return status;
    RG_TRY(rg_agree_max(team, RG_OK, &any_spared, 1));
    struct utsname host = {0};
    if (!spared && any_spared && uname(&host) == 0)
        rg_fail(status, "%.1900s (on rank %d, host %s)", rg_message(), team->rank, host.nodename);
    return rg_agree(team, spared ? RG_OK : status);
}
