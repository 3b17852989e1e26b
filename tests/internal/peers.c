/* Exchanges among peers alone, on three ranks: mpirun -n 3 peers BACKEND. */
#include "dist/comm/peers.h"
#include "core/memory.h"
#include "dist/comm/alignment.h"
#include "rig.h"

#include <unistd.h>

enum { BYTES = 5000, ROOM = 4 * BYTES };

static rg_status (*real_post)(rg_transport *transport, const rg_exchange *exchange);
static int unaligned;

static rg_status watch_post(rg_transport *transport, const rg_exchange *exchange) {
    for (int i = 0; i < exchange->count; i++)
        unaligned += (uintptr_t)exchange->transfers[i].data % RG_ALIGNMENT != 0;
    return real_post(transport, exchange);
}

/* Sends bytes round the ring, from and to odd addresses. Returns the transfers left unaligned. */
static int pass_odd_bytes(int64_t spare_budget) {
    static char host[ROOM];
    rg_backend *backend = rig.backend;
    int next = (rig.team.rank + 1) % 3, previous = (rig.team.rank + 2) % 3;
    rg_exchange exchange = {0};
    char *memory = NULL;
    for (int i = 0; i < ROOM; i++)
        host[i] = (char)(i % 101 + rig.team.rank);
    REQUIRE(rg_alloc(backend, ROOM, 1, &memory, "a test") == RG_OK);
    REQUIRE(backend->memory->upload(backend, memory, host, ROOM) == RG_OK);
    backend->budget_bytes = backend->used_bytes + spare_budget;
    unaligned = 0;
    REQUIRE(rg_exchange_send(&exchange, next, memory + 4, BYTES) == RG_OK);
    REQUIRE(rg_exchange_receive(&exchange, previous, memory + 8 + BYTES + 4, BYTES) == RG_OK);
    REQUIRE(rg_agree(&rig.team, rg_exchange_with_peers(rig.transport, RG_OK, &exchange)) == RG_OK);
    REQUIRE(backend->memory->download(backend, host, memory, ROOM) == RG_OK);
    for (int i = 0; i < ROOM; i++) {
        int sent = i - 8 - BYTES;
        bool arrived = sent >= 4 && sent < 4 + BYTES;
        REQUIRE(host[i] == (char)(arrived ? sent % 101 + previous : i % 101 + rig.team.rank));
    }
    rg_release(backend, memory);
    backend->budget_bytes = INT64_MAX;
    REQUIRE(backend->used_bytes == 0);
    return unaligned;
}

static void check_alignment(void) {
    real_post = rig.transport->post;
    rig.transport->post = watch_post;
    rig.transport->aligned_from = BYTES;
    REQUIRE(pass_odd_bytes(100 * (int64_t)BYTES) == 0);
    REQUIRE(pass_odd_bytes(4 * (int64_t)BYTES) == 1);
    REQUIRE(pass_odd_bytes(0) == 2);
}

/* Ranks 0 and 1 swap a note, and rank 2 only agrees. */
static rg_status swap_and_agree(void) {
    int64_t peer = 1 - rig.team.rank, sent = 10 + rig.team.rank, received = 0;
    rg_status status = rg_swap_notes(&rig.team, &peer, rig.team.rank < 2, 1, &sent, &received);
    REQUIRE(status != RG_OK || rig.team.rank == 2 || received == 10 + peer);
    return rg_agree(&rig.team, status);
}

/* The next swap follows at once, and must not be refused as well. */
static void check_refusal(void) {
    for (int round = 0; round < 20; round++) {
        rg_status status = rig.team.rank == 1
                               ? rg_agree(&rig.team, rg_fail(RG_IO_FAILED, "the cause"))
                               : swap_and_agree();
        REQUIRE(status == RG_IO_FAILED && strcmp(rg_message(), "the cause") == 0);
        REQUIRE(swap_and_agree() == RG_OK);
    }
}

static void check_working_peer(void) {
    rig.team.timeout_seconds = 1.5;
    for (double start = MPI_Wtime(); rig.team.rank == 0 && MPI_Wtime() - start < 2; usleep(5000))
        REQUIRE(rg_team_poll(&rig.team) == RG_OK);
    REQUIRE(swap_and_agree() == RG_OK);
}

/* Ranks that only wait poll too, and must not keep each other from timing out. */
static void check_deadlock(void) {
    int64_t next = (rig.team.rank + 1) % 3, sent = 1;
    static int64_t received; /* MPI still has it afterwards */
    rig.team.timeout_seconds = 0.3;
    REQUIRE(rg_swap_notes(&rig.team, &next, 1, 1, &sent, &received) == RG_COMM_FAILED);
    REQUIRE(rig.team.broken && strstr(rg_message(), "timed out"));
}

int main(int argc, char **argv) {
    rig_open(&argc, &argv);
    REQUIRE(rig.team.size == 3);
    REQUIRE(rg_mpi_transport_open(&rig.team, rig.backend, false, &rig.transport) == RG_OK);
    check_alignment();
    check_refusal();
    check_working_peer();
    check_deadlock();
    /* All that may follow a time-out. */
    (void)(rig.team.rank == 0 ? puts("passed") + fflush(stdout) : pause());
    MPI_Abort(MPI_COMM_WORLD, 0);
    return 1;
}
