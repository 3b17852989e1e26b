/* The NCCL transport. A build without NCCL links transport_nccl_absent.c. */
#ifndef RG_DIST_COMM_TRANSPORT_NCCL_H
#define RG_DIST_COMM_TRANSPORT_NCCL_H

#include "dist/comm/transport.h"

/* Collective. `backend` is on the calling thread's current GPU. Makes a communicator and connects
 * the ranks. If that fails on any rank, all get the reason and can go on with another transport. */
rg_status rg_nccl_transport_open(rg_team *team, rg_backend *backend, rg_transport **transport);

/* Like 22803 for 2.28.3; 0 in a build without NCCL. Needs no GPU. */
int rg_nccl_version(void);

#endif
