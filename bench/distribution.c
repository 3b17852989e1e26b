/* Times one rank's share of the distributed work: mpirun -n RANKS distribution MATRIX [gpu|cpu].
 *
 * Ranks that share a GPU wait for each other's time slices, which swamps steps of microseconds. So
 * only the middle rank uses the GPU, and the others serve it from the CPU. Prints that rank's
 * median seconds in each phase of squaring MATRIX, as JSON. A phase lasts until the GPU has done
 * its work, so none is hidden in the next.
 *
 * CPU ranks keep the GPU waiting for milliseconds where other GPUs would take microseconds, and the
 * first calls after such a pause are slow. So there are two sets of figures: "awake", where the GPU
 * gets trivial work while its rank waits for the others, and "idle", where it gets none. */
#include "core/memory.h"
#include "core/rows.h"
#include "cpu/cpu.h"
#include "dist/multiply/multiply.h"
#include "dist/multiply/place.h"
#include "gpu/gpu.h"
#include "io/read.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 9 };

static void require(rg_status status) {
    if (status == RG_OK)
        return;
    (void)fprintf(stderr, "distribution: %s\n", rg_message());
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static int compare(const void *left, const void *right) {
    double x = *(const double *)left;
    double y = *(const double *)right;
    return (x > y) - (x < y);
}

static struct {
    rg_backend *backend;
    bool keeps_awake;
    const char *phase;
    double start, seconds[RG_PHASE_COUNT];
} watch;

static void begin_phase(const char *name) {
    watch.phase = name;
    watch.start = MPI_Wtime();
}

static void end_phase(void) {
    require(watch.backend->memory->finish(watch.backend));
    double seconds = MPI_Wtime() - watch.start;
    for (int phase = 0; phase < RG_PHASE_COUNT; phase++)
        if (strcmp(watch.phase, rg_phase_name((rg_phase)phase)) == 0)
            watch.seconds[phase] += seconds;
    watch.phase = NULL;
}

/* The library waits for other ranks by polling this, which MPI lets a program wrap. */
int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
    int error = PMPI_Test(request, flag, status);
    bool waiting = !watch.phase || strcmp(watch.phase, rg_phase_name(RG_PHASE_EXCHANGE)) == 0;
    if (watch.keeps_awake && waiting && !*flag) {
        int64_t *number = NULL;
        int64_t total = 0;
        require(rg_alloc(watch.backend, 1, sizeof *number, &number, "a number"));
        require(watch.backend->rows->scan(watch.backend, number, 0, &total));
        rg_release(watch.backend, number);
    }
    return error;
}

static void time_phases(rg_chain *chain, bool prints, const char *before, const char *after) {
    double seconds[RG_PHASE_COUNT][RUNS];
    for (int run = -1; run < RUNS; run++) {
        rg_run_stats stats;
        memset(watch.seconds, 0, sizeof watch.seconds);
        require(rg_multiply(chain, NULL, NULL, &stats));
        for (int phase = 0; phase < RG_PHASE_COUNT && run >= 0; phase++)
            seconds[phase][run] = watch.seconds[phase];
    }
    for (int phase = 0; phase < RG_PHASE_COUNT && prints; phase++) {
        qsort(seconds[phase], RUNS, sizeof(double), compare);
        printf("%s\"%s\": %g%s", phase == 0 ? before : ", ", rg_phase_name((rg_phase)phase),
               seconds[phase][RUNS / 2], phase == RG_PHASE_COUNT - 1 ? after : "");
    }
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    rg_team team = {.comm = MPI_COMM_WORLD};
    MPI_Comm_rank(team.comm, &team.rank);
    MPI_Comm_size(team.comm, &team.size);
    if (argc < 2)
        require(rg_fail(RG_BAD_INPUT, "name a matrix"));
    bool timed = team.rank == team.size / 2;
    bool on_gpu = timed && (argc < 3 || strcmp(argv[2], "gpu") == 0);

    rg_backend *backend = NULL;
    rg_transport *transport = NULL;
    rg_matrix a;
    rg_chain *chain = NULL;
    const rg_matrix *operands[] = {&a, &a};
    rg_chain_options options = {
        .type = RG_F64, .partition = RG_PARTITION_ROWS, .profiler = {begin_phase, end_phase}};
    require(on_gpu ? rg_gpu_open(0, NULL, false, &backend) : rg_cpu_open(1, &backend));
    require(rg_cpu_open_host(1, &team.host));
    watch.backend = backend;
    require(rg_mpi_transport_open(&team, backend, false, &transport));
    require(rg_read(&team, argv[1], (rg_read_options){0}, &a));
    require(rg_chain_place(transport, operands, 2, &options, &chain));
    time_phases(chain, timed, "{\"idle\": {", "}, ");
    watch.keeps_awake = timed;
    time_phases(chain, timed, "\"awake\": {", "}}\n");
    watch.keeps_awake = false;

    rg_chain_release(chain);
    rg_matrix_release(&a);
    transport->close(transport);
    backend->memory->close(backend);
    team.host->memory->close(team.host);
    MPI_Finalize();
    return 0;
}
