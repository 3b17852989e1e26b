/* NCCL has no time-out, so the communicator is non-blocking and every wait is a poll. */
#include "dist/comm/transport_nccl.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "dist/comm/alignment.h"
#include "dist/comm/nodes.h"

#include <cuda_runtime_api.h>
#include <nccl.h>
#include <sched.h>
#include <stdlib.h>

enum {
    ALIGNED_FROM =
        32 << 10, /* NCCL copies a shorter message bytewise in about the time of a launch */
    MOST_FULLY_CONNECTED = 64, /* ranks; each connection takes time to make, and device memory */
};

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
    rg_team *team = nccl->transport.team;
    rg_peer_wait wait = rg_peer_wait_begin(team);
    rg_status status = RG_OK;
    for (bool reached = false; !reached && status == RG_OK;) {
        status = poll_once(nccl, goal, wait.since, &reached);
        if (status == RG_OK && !reached)
            status = rg_peer_wait_poll(team, &wait);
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
        if (t->peer == MPI_PROC_NULL)
            continue;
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
    if (!transport->outlasts_close)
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

/* In a large job, a rank's likely peers: those of its node, those next to it, and those in its
 * place on other nodes, which it relays for. Each of two ranks gets the same answer. */
static bool connects_to(const rg_team *team, const int32_t *places, int peer) {
    int apart = abs(peer - team->rank);
    return team->size <= MOST_FULLY_CONNECTED || rg_shares_node(team, peer) || apart == 1 ||
           apart == team->size - 1 || places[peer] == places[team->rank];
}

/* Lists a byte to each such peer, from the start of `bytes`, and one from it, to a later slot. */
static rg_status list_greetings(const rg_team *team, char *bytes, rg_exchange *exchange) {
    int32_t *places = NULL; /* of each rank on its node, and then how many each node has */
    RG_TRY(rg_host_alloc_zeroed(2 * (int64_t)team->size, sizeof *places, &places, "transfers"));
    for (int rank = 0; rank < team->size && team->nodes; rank++)
        places[rank] = places[team->size + team->nodes->node_of[rank]]++;
    rg_status status = RG_OK;
    for (int peer = 0; peer < team->size; peer++) {
        if (peer == team->rank || !connects_to(team, places, peer))
            continue;
        RG_CHECK(rg_exchange_send(exchange, peer, bytes, 1));
        RG_CHECK(
            rg_exchange_receive(exchange, peer, bytes + (int64_t)(peer + 1) * RG_ALIGNMENT, 1));
    }
done:
    free(places);
    return status;
}

/* NCCL connects two ranks, and allocates for that, when they first use each other. Doing it now
 * keeps it out of a multiply's time and budget, and shows whether NCCL works while another
 * transport can still be chosen. */
static rg_status connect_peers(nccl_transport *nccl) {
    rg_team *team = nccl->transport.team;
    rg_backend *backend = nccl->transport.backend;
    rg_exchange greetings = {0};
    char *bytes = NULL;
    rg_status status = rg_alloc(backend, team->size + 1, RG_ALIGNMENT, &bytes, "a trial message");
    if (status == RG_OK)
        status = backend->memory->zero(backend, bytes, RG_ALIGNMENT);
    if (status == RG_OK)
        status = backend->memory->finish(backend);
    if (status == RG_OK)
        status = list_greetings(team, bytes, &greetings);
    status = rg_agree(team, status);
    if (status == RG_OK)
        status = await_together(nccl, enqueue(nccl, greetings.transfers, greetings.count));
    if (status != RG_OK)
        abort_comm(nccl); /* before its buffer goes */
    rg_exchange_release(&greetings);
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
                                     .aligned_from = ALIGNED_FROM,
                                     .stage = nccl_stage,
                                     .post = nccl_post,
                                     .wait = nccl_wait,
                                     .close = nccl_close};
    RG_CHECK(create_comm(nccl));
    RG_CHECK(connect_peers(nccl));
    size_t free_bytes = 0, total_bytes = 0;
    RG_CHECK(rg_agree(team, from_cuda(nccl, cudaMemGetInfo(&free_bytes, &total_bytes))));
    nccl->transport.free_bytes = rg_most(1, (int64_t)free_bytes);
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
