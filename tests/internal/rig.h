/* A team and a backend for test programs, whose first argument is cpu, gpu, cusparse, mock or
 * mock-uncounted. */
#ifndef RG_TESTS_RIG_H
#define RG_TESTS_RIG_H

#include "dist/comm/nodes.h"
#include "dist/comm/transport.h"
#include "gpu/gpu.h"
#include "mock_device.h"

#include <stdio.h>

static struct {
    rg_team team;
    rg_backend *backend;
    rg_transport *transport;
    const char *name;
    int seed;
} rig;

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("%s, seed %d, rank %d, %s:%d: %s (last message: %s)\n", rig.name, rig.seed,     \
                   rig.team.rank, __FILE__, __LINE__, #condition, rg_message());                   \
            (void)fflush(stdout);                                                                  \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static uint64_t random_state;

static inline int below(int bound) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (int)((random_state >> 33) % (unsigned)bound);
}

static inline bool one_in(int times) {
    return below(times) == 0;
}

static rg_status open_backend(const char *name) {
    if (strcmp(name, "cpu") == 0)
        return rg_cpu_open(rig.team.size == 1 ? 2 : 1, &rig.backend);
    if (strncmp(name, "mock", 4) == 0)
        return mock_open(strcmp(name, "mock") == 0, &rig.backend);
    return rg_gpu_open(0, NULL, strcmp(name, "cusparse") == 0, &rig.backend);
}

/* RIG_HOSTS=1211 has a digit for each rank, and ranks with the same digit pass for one host. */
static void group_into_hosts(void) {
    const char *digits = getenv("RIG_HOSTS");
    if (!digits)
        return;
    REQUIRE(strlen(digits) == (size_t)rig.team.size);
    REQUIRE(rg_nodes_find(&rig.team, (int)(strchr(digits, digits[rig.team.rank]) - digits)) ==
            RG_OK);
}

static void rig_open(int *argc, char ***argv) {
    int provided = 0;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    rig.team = (rg_team){.comm = MPI_COMM_WORLD, .timeout_seconds = 120};
    MPI_Comm_rank(MPI_COMM_WORLD, &rig.team.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rig.team.size);
    rig.name = *argc > 1 ? (*argv)[1] : "cpu";
    REQUIRE(rg_cpu_open_host(1, &rig.team.host) == RG_OK);
    REQUIRE(open_backend(rig.name) == RG_OK);
    group_into_hosts();
}

static inline void rig_close(void) {
    if (rig.transport)
        rig.transport->close(rig.transport);
    rig.backend->memory->close(rig.backend);
    rig.team.host->memory->close(rig.team.host);
    rg_nodes_release(&rig.team);
    MPI_Finalize();
}

#endif
