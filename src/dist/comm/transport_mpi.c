/* The MPI transports. Host memory is sent as it is. A device's is staged through pinned host memory
 * or, for a CUDA-aware MPI, through device memory that CUDA IPC can export. */
#include "dist/comm/transport.h"

#include "core/memory.h"

#include <stdlib.h>

enum { TAG = 7001, LEAST_STAGING_BYTES = 1 << 20 };

/* Long messages move only once they are matched, which MPI does inside its calls. The ranks post
 * together, so this is long enough for that before they go off to compute. */
static const double MATCHING_SECONDS = 1e-4;

typedef struct mpi_transport {
    rg_transport transport;
    bool staged, cuda_aware;
    char *staging; /* the transfers, end to end */
    int64_t staging_bytes;
    MPI_Request *requests;
    int request_capacity;
} mpi_transport;

static void release_staging(mpi_transport *mpi) {
    rg_backend *backend = mpi->transport.backend;
    if (mpi->staging && mpi->cuda_aware)
        backend->memory->release_exportable(backend, mpi->staging);
    else if (mpi->staging)
        backend->memory->release_staging(backend, mpi->staging);
    mpi->staging = NULL;
    mpi->staging_bytes = 0;
}

static rg_status reserve_staging(mpi_transport *mpi, const rg_exchange *exchange) {
    int64_t bytes = 0;
    for (int i = 0; i < exchange->count; i++)
        bytes += exchange->transfers[i].bytes;
    if (bytes <= mpi->staging_bytes)
        return RG_OK;
    release_staging(mpi);
    bytes += bytes / 4 + LEAST_STAGING_BYTES; /* allocating is slow, so grow seldom */
    rg_backend *backend = mpi->transport.backend;
    void *memory = NULL;
    RG_TRY(mpi->cuda_aware ? backend->memory->allocate_exportable(backend, (size_t)bytes, &memory)
                           : backend->memory->allocate_staging(backend, (size_t)bytes, &memory));
    mpi->staging = memory;
    mpi->staging_bytes = bytes;
    return RG_OK;
}

/* Copies what is to be sent to the staging buffer, or what was received from it. */
static rg_status copy_staged(mpi_transport *mpi, const rg_exchange *exchange, bool sending) {
    rg_backend *backend = mpi->transport.backend;
    int64_t at = 0;
    for (int i = 0; i < exchange->count; i++) {
        const rg_transfer *transfer = &exchange->transfers[i];
        char *slot = mpi->staging + at;
        if (transfer->sending == sending)
            RG_TRY(backend->memory->copy_aside(backend, sending ? slot : transfer->data,
                                               sending ? transfer->data : slot,
                                               (size_t)transfer->bytes));
        at += transfer->bytes;
    }
    return RG_OK;
}

static rg_status mpi_stage(rg_transport *transport, const rg_exchange *exchange) {
    mpi_transport *mpi = (mpi_transport *)transport;
    if (exchange->count > mpi->request_capacity) {
        RG_TRY(rg_host_resize(exchange->count, sizeof(MPI_Request), &mpi->requests, "requests"));
        mpi->request_capacity = exchange->count;
    }
    if (!mpi->staged)
        return RG_OK;
    RG_TRY(reserve_staging(mpi, exchange));
    return copy_staged(mpi, exchange, true);
}

static rg_status mpi_post(rg_transport *transport, const rg_exchange *exchange) {
    mpi_transport *mpi = (mpi_transport *)transport;
    MPI_Comm comm = transport->team->comm;
    int error = MPI_SUCCESS;
    int64_t at = 0;
    for (int i = 0; i < exchange->count && error == MPI_SUCCESS; i++) {
        const rg_transfer *transfer = &exchange->transfers[i];
        void *data = mpi->staged ? mpi->staging + at : transfer->data;
        int bytes = (int)transfer->bytes;
        MPI_Request *request = &mpi->requests[i];
        error = transfer->sending
                    ? MPI_Isend(data, bytes, MPI_BYTE, transfer->peer, TAG, comm, request)
                    : MPI_Irecv(data, bytes, MPI_BYTE, transfer->peer, TAG, comm, request);
        at += transfer->bytes;
    }
    double deadline = MPI_Wtime() + MATCHING_SECONDS;
    for (int next = 0; next < exchange->count && error == MPI_SUCCESS && MPI_Wtime() < deadline;) {
        int complete = 0;
        error = MPI_Test(&mpi->requests[next], &complete, MPI_STATUS_IGNORE);
        next += complete;
    }
    return rg_team_wait(transport->team, error, 0, NULL);
}

static rg_status mpi_wait(rg_transport *transport, const rg_exchange *exchange) {
    mpi_transport *mpi = (mpi_transport *)transport;
    RG_TRY(rg_team_wait_with(transport->team, exchange->peers_only ? RG_POLLING : 0, MPI_SUCCESS,
                             exchange->count, mpi->requests));
    return mpi->staged ? copy_staged(mpi, exchange, false) : RG_OK;
}

static void mpi_close(rg_transport *transport) {
    mpi_transport *mpi = (mpi_transport *)transport;
    release_staging(mpi);
    free(mpi->requests);
    if (!transport->outlasts_close)
        free(mpi);
}

rg_status rg_mpi_transport_open(rg_team *team, rg_backend *backend, bool cuda_aware,
                                rg_transport **transport) {
    mpi_transport *mpi = NULL;
    *transport = NULL;
    RG_TRY(rg_host_alloc_zeroed(1, sizeof *mpi, &mpi, "the MPI transport"));
    mpi->staged = backend->on_device;
    mpi->cuda_aware = mpi->staged && cuda_aware;
    mpi->transport = (rg_transport){.name = mpi->cuda_aware ? "mpi-cuda" : "mpi",
                                    .team = team,
                                    .backend = backend,
                                    .stage = mpi_stage,
                                    .post = mpi_post,
                                    .wait = mpi_wait,
                                    .close = mpi_close};
    *transport = &mpi->transport;
    return RG_OK;
}
