/* Moves backend memory between ranks. One exchange is in flight at a time. */
#ifndef RG_DIST_COMM_TRANSPORT_H
#define RG_DIST_COMM_TRANSPORT_H

#include "core/backend.h"
#include "dist/comm/team.h"

typedef struct rg_transfer {
    int peer;      /* never this rank; MPI_PROC_NULL if the transfer was struck out after `stage` */
    bool sending;  /* or receiving */
    void *data;    /* backend memory */
    int64_t bytes; /* from 1 to rg_limits.message_bytes */
    void *unaligned; /* what `data` stands in for, or NULL */
} rg_transfer;

/* The transfers that one rank takes part in. Those between two ranks pair up in order. */
typedef struct rg_exchange {
    rg_transfer *transfers;
    int count, capacity;
    char *stand_ins;
    bool peers_only; /* the ranks did not agree first, so a peer may post much later */
} rg_exchange;

typedef struct rg_transport rg_transport;
struct rg_transport {
    const char *name; /* "mpi", "mpi-cuda" or "nccl" */
    rg_team *team;
    rg_backend *backend;
    int64_t aligned_from; /* transfers of this many bytes or more should be aligned; 0 for none */
    int64_t free_bytes;   /* on the device once the transport had connected; 0 if that took none */
    /* `close` leaves the struct for free(), so that what was made with it can still find its
     * backend and be released. */
    bool outlasts_close;

    /* Does all that can fail on this rank alone, and talks to nobody. The backend's work has
     * finished. `post` need not follow. May be NULL. */
    rg_status (*stage)(rg_transport *transport, const rg_exchange *exchange);
    /* Starts the transfers, of which there may be none, beside the backend's later work. */
    rg_status (*post)(rg_transport *transport, const rg_exchange *exchange);
    /* Follows each successful `post`. Returns when the data has arrived and the transport has let
     * go of the memory, or fails after team->timeout_seconds. */
    rg_status (*wait)(rg_transport *transport, const rg_exchange *exchange);
    void (*close)(rg_transport *transport);
};

/* Stages a device's memory through pinned buffers or, if `cuda_aware`, through device memory that
 * CUDA IPC can export. Not collective. */
rg_status rg_mpi_transport_open(rg_team *team, rg_backend *backend, bool cuda_aware,
                                rg_transport **transport);

/* Add to an exchange, which starts zeroed. They skip empty transfers and split long ones. */
rg_status rg_exchange_send(rg_exchange *exchange, int peer, const void *data, int64_t bytes);
rg_status rg_exchange_receive(rg_exchange *exchange, int peer, void *data, int64_t bytes);
void rg_exchange_release(rg_exchange *exchange);

/* Starts an exchange once each peer has said that it will too, and involves no other rank. It fails
 * as rg_swap_notes does. Call rg_exchange_wait exactly when it succeeds. */
rg_status rg_exchange_start(rg_transport *transport, rg_exchange *exchange);
rg_status rg_exchange_wait(rg_transport *transport, rg_exchange *exchange);

/* Both of those, if `status` is RG_OK. Releases the exchange. */
rg_status rg_exchange_with_peers(rg_transport *transport, rg_status status, rg_exchange *exchange);

/* Collective. Likewise, but all ranks agree on `status` first. They have yet to agree on the status
 * of the wait. */
rg_status rg_exchange_run(rg_transport *transport, rg_status status, rg_exchange *exchange);

#endif
