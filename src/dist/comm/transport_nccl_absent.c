/* Stands in for the NCCL transport in a build without NCCL. */
#include "dist/comm/transport_nccl.h"

rg_status rg_nccl_transport_open(rg_team *team, rg_backend *backend, rg_transport **transport) {
    (void)team;
    (void)backend;
    *transport = NULL;
    return rg_fail(RG_UNSUPPORTED, "this build has no NCCL; rebuild with `make NCCL=1`");
}

int rg_nccl_version(void) {
    return 0;
}
