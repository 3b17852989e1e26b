/* NCCL copies byte by byte unless both its buffers start at multiples of 16 bytes, and each rank's
 * part of an array starts wherever the one before ends. So such transfers go by aligned copies. */
#ifndef RG_DIST_COMM_ALIGNMENT_H
#define RG_DIST_COMM_ALIGNMENT_H

#include "dist/comm/transport.h"

enum { RG_ALIGNMENT = 16 };

/* Points transfers at aligned stand-ins, if the transport asks for that, and fills those that are
 * sent. They are for speed alone, so they take only memory that the budget can spare. */
rg_status rg_align_transfers(const rg_transport *transport, rg_exchange *exchange);

/* Follows that, however it went. If `status` is RG_OK, moves what arrived to its place. */
rg_status rg_unalign_transfers(const rg_transport *transport, rg_status status,
                               rg_exchange *exchange);

#endif
