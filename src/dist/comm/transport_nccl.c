/* NCCL has no time-out, so the communicator is non-blocking and every wait is a poll. */
#include "dist/comm/transport_nccl.h"

#include "core/memory.h"

#include <cuda_runtime_api.h>
#include <nccl.h>
#include <sched.h>
#include <stdlib.h>

typedef struct nccl_transport {
    rg_transport transport;
    ncclComm_t comm; /* NULL once aborted */
    cudaStream_t stream;
} nccl_transport;

static rg_status from_nccl(const nccl_transport *nccl, ncclResult_t result) {
    if (result == ncclSuccess || result == ncclInProgress)
        return RG_OK;
    const char *detail = ncclGetLastError(NULL);
    return rg_fail(RG_COMM_FAILED, "NCCL failed on rank %d: %s%s%s", nccl->transport.team->rank,
                   ncclGetErrorString(result), detail[0] ? ": " : "", detail);
}

static rg_status from_cuda(const nccl_transport *nccl, cudaError_t result) {
    if (result == cudaSuccess)
        return RG_OK;
    (void)cudaGetLastError();
    return rg_fail(RG_COMM_FAILED, "CUDA failed under NCCL on rank %d: %s",
                   nccl->transport.team->rank, cudaGetErrorString(result));
}

typedef enum milestone { LAUNCHED, COMPLETE } milestone;

static rg_status poll_once(const nccl_transport *nccl, milestone goal, double start,
                           bool *reached) {
    const rg_team *team = nccl->transport.team;
    ncclResult_t state = ncclSuccess;
    RG_TRY(from_nccl(nccl, ncclCommGetAsyncError(nccl->comm, &state)));
    RG_TRY(from_nccl(nccl, state));
    /* While NCCL is in progress its kernel may not be on the stream yet. */
    *reached = state == ncclSuccess;
    if (*reached && goal == COMPLETE) {
        cudaError_t result = cudaStreamQuery(nccl->stream);
        (void)cudaGetLastError(); /* or the next kernel launch may report "not ready" */
        *reached = result != cudaErrorNotReady;
        if (*reached)
            return from_cuda(nccl, result);
    }
    if (*reached)
        return RG_OK;
    if (team->timeout_seconds > 0 && MPI_Wtime() - start > team->timeout_seconds)
        return rg_fail(RG_COMM_FAILED, "rank %d timed out after %g seconds of waiting for NCCL",
                       team->rank, team->timeout_seconds);
    sched_yield(); /* NCCL's own threads may have no other core */
    return RG_OK;
}

/* Collective. The ranks poll in step, so all learn at once of a failure on one. */
static rg_status await_together(const nccl_transport *nccl, rg_status status) {
    double start = MPI_Wtime();
    for (int64_t waiting = 1; waiting;) {
        bool reached = false;
        if (status == RG_OK)
            status = poll_once(nccl, COMPLETE, start, &reached);
        waiting = !reached;
        RG_TRY(rg_agree_max(nccl->transport.team, status, &waiting, 1));
    }
    return RG_OK;
}

static void abort_comm(nccl_transport *nccl) {
    if (nccl->comm)
        (void)ncclCommAbort(nccl->comm);
    nccl->comm = NULL;
}

/* When NCCL itself has failed, peers may be waiting for this rank and can no longer be told. */
static rg_status give_up(nccl_transport *nccl, rg_status status) {
    if (status == RG_COMM_FAILED)
        nccl->transport.team->broken = true;
    abort_comm(nccl);
    return status;
}

/* A wait that drags on also asks whether a peer has failed, or this rank was interrupted. */
static rg_status await(nccl_transport *nccl, milestone goal) {
    static const double patience_seconds = 1;
    double start = MPI_Wtime();
    rg_status status = RG_OK;
    for (bool reached = false; !reached && status == RG_OK;) {
        status = poll_once(nccl, goal, start, &reached);
        if (status == RG_OK && !reached && MPI_Wtime() - start > patience_seconds)
            status = rg_team_poll(nccl->transport.team);
    }
    return status == RG_OK ? RG_OK : give_up(nccl, status);
}

static rg_status nccl_stage(rg_transport *transport, const rg_exchange *exchange) {
    (void)exchange;
    if (((nccl_transport *)transport)->comm)
        return RG_OK;
    return rg_fail(RG_DEVICE_FAILED, "NCCL was stopped by an earlier failure; make a new context");
}

static rg_status enqueue(const nccl_transport *nccl, const rg_transfer *transfers, int count) {
    RG_TRY(from_nccl(nccl, ncclGroupStart()));
    rg_status status = RG_OK;
    for (int i = 0; i < count && status == RG_OK; i++) {
        const rg_transfer *t = &transfers[i];
        size_t bytes = (size_t)t->bytes;
        status = from_nccl(
            nccl, t->sending
                      ? ncclSend(t->data, bytes, ncclInt8, t->peer, nccl->comm, nccl->stream)
                      : ncclRecv(t->data, bytes, ncclInt8, t->peer, nccl->comm, nccl->stream));
    }
    ncclResult_t ended = ncclGroupEnd();
    return status == RG_OK ? from_nccl(nccl, ended) : status;
}

/* Returns only once the kernel is launched. Otherwise a later CUDA call that waits for the whole
 * device, as loading a kernel may, could hold back the launch that a peer is waiting for. */
static rg_status nccl_post(rg_transport *transport, const rg_exchange *exchange) {
    nccl_transport *nccl = (nccl_transport *)transport;
    if (exchange->count == 0)
        return RG_OK;
    rg_status status = enqueue(nccl, exchange->transfers, exchange->count);
    return status == RG_OK ? await(nccl, LAUNCHED) : give_up(nccl, status);
}

static rg_status nccl_wait(rg_transport *transport, const rg_exchange *exchange) {
    nccl_transport *nccl = (nccl_transport *)transport;
    return exchange->count == 0 ? RG_OK : await(nccl, COMPLETE);
}

/* Lets data that is still on its way out leave.  */
static bool finalize(const nccl_transport *nccl) {
    static const double limit_seconds = 5;
    ncclResult_t state = ncclCommFinalize(nccl->comm);
    if (state == ncclSuccess)
        state = ncclInProgress;
    for (double start = MPI_Wtime(); state == ncclInProgress; sched_yield())
        if (ncclCommGetAsyncError(nccl->comm, &state) != ncclSuccess ||
            MPI_Wtime() - start > limit_seconds)
            return false;
    return state == ncclSuccess;
}

static void nccl_close(rg_transport *transport) {
    nccl_transport *nccl = (nccl_transport *)transport;
    if (nccl->comm && !transport->team->broken && finalize(nccl))
        (void)ncclCommDestroy(nccl->comm);
    else
        abort_comm(nccl);
    if (nccl->stream)
        (void)cudaStreamDestroy(nccl->stream);
    free(nccl);
}

/* At the highest priority, so that a transfer does not queue behind the multiply's blocks. */
static rg_status create_stream(nccl_transport *nccl) {
    int lowest = 0, highest = 0;
    RG_TRY(from_cuda(nccl, cudaDeviceGetStreamPriorityRange(&lowest, &highest)));
    return from_cuda(nccl,
                     cudaStreamCreateWithPriority(&nccl->stream, cudaStreamNonBlocking, highest));
}

static rg_status create_comm(nccl_transport *nccl) {
    rg_team *team = nccl->transport.team;
    ncclUniqueId id = {{0}};
    rg_status status = create_stream(nccl);
    if (status == RG_OK && team->rank == 0)
        status = from_nccl(nccl, ncclGetUniqueId(&id));
    RG_TRY(rg_agree(team, status));
    MPI_Request request = MPI_REQUEST_NULL;
    int posted = MPI_Ibcast(&id, sizeof id, MPI_BYTE, 0, team->comm, &request);
    RG_TRY(rg_team_wait(team, posted, 1, &request)); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)

    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return await_together(nccl, from_nccl(nccl, ncclCommInitRankConfig(&nccl->comm, team->size, id,
                                                                       team->rank, &config)));
}

/* NCCL connects on first use. A byte sent round the ring shows now, while another transport can
 * still be chosen, whether it can. */
static rg_status try_ring(nccl_transport *nccl) {
    enum { APART = 256 };
    rg_team *team = nccl->transport.team;
    rg_backend *backend = nccl->transport.backend;
    char *bytes = NULL;
    rg_status status = rg_alloc(backend, 2, APART, &bytes, "a trial message");
    if (status == RG_OK)
        status = backend->memory->zero(backend, bytes, APART);
    if (status == RG_OK)
        status = backend->memory->finish(backend);
    status = rg_agree(team, status);
    if (status == RG_OK) {
        rg_transfer ring[] = {
            {(team->rank + 1) % team->size, true, bytes, 1},
            {(team->rank + team->size - 1) % team->size, false, bytes + APART, 1}};
        status = await_together(nccl, enqueue(nccl, ring, 2));
    }
    if (status != RG_OK)
        abort_comm(nccl); /* before its buffer goes */
    rg_release(backend, bytes);
    return status;
}

rg_status rg_nccl_transport_open(rg_team *team, rg_backend *backend, rg_transport **transport) {
    nccl_transport *nccl = NULL;
    *transport = NULL;
    rg_status status = rg_host_alloc_zeroed(1, sizeof *nccl, &nccl, "the NCCL transport");
    status = rg_agree(team, status);
    if (status != RG_OK) {
        free(nccl);
        return status;
    }
    nccl->transport = (rg_transport){.name = "nccl",
                                     .team = team,
                                     .backend = backend,
                                     .stage = nccl_stage,
                                     .post = nccl_post,
                                     .wait = nccl_wait,
                                     .close = nccl_close};
    RG_CHECK(create_comm(nccl));
    RG_CHECK(try_ring(nccl));
    *transport = &nccl->transport;
    return RG_OK;
done:
    abort_comm(nccl);
    nccl_close(&nccl->transport);
    return status == RG_COMM_FAILED && !team->broken ? RG_UNSUPPORTED : status;
}

int rg_nccl_version(void) {
    int version = 0;
    return ncclGetVersion(&version) == ncclSuccess ? version : 0;
}
