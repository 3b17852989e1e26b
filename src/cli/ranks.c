#include "cli/ranks.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const double DEFAULT_TIMEOUT = 3600; /* the library's */

static const cli_request *job;

static double now(void) {
    struct timespec time = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

bool cli_start_mpi(cli_request *request) {
    double began = now();
    bool alone = false;
    if (rowgemm_start_mpi(MPI_THREAD_FUNNELED, &alone) != ROWGEMM_OK)
        return false;
    /* CUDA makes eight queues, for about 10 ms each, though no exchange will run beside the work.
     */
    if (alone)
        (void)setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
    (void)MPI_Comm_rank(MPI_COMM_WORLD, &request->rank);
    (void)MPI_Comm_size(MPI_COMM_WORLD, &request->ranks);
    request->launch_seconds = now() - began;
    job = request;
    return true;
}

static rowgemm_status wait_for(MPI_Request *request) {
    const char *text = rowgemm_options_get(job->options, "timeout");
    double limit = text ? strtod(text, NULL) : DEFAULT_TIMEOUT, began = MPI_Wtime();
    for (;;) {
        int complete = 0;
        MPI_Test(request, &complete, MPI_STATUS_IGNORE);
        if (complete)
            return ROWGEMM_OK;
        if (limit > 0 && job->ranks > 1 && MPI_Wtime() - began > limit)
            return cli_fail(ROWGEMM_COMM_FAILED,
                            "rank %d timed out after %g seconds of waiting for other ranks",
                            job->rank, limit);
        sched_yield(); /* the awaited rank may share this core */
    }
}

rowgemm_status cli_combine(void *values, int count, MPI_Datatype type, MPI_Op how) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, values, count, type, how, MPI_COMM_WORLD, &request);
    return wait_for(&request);
}

rowgemm_status cli_gather(const char *mine, int bytes, char *all) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Igather(mine, bytes, MPI_CHAR, all, bytes, MPI_CHAR, 0, MPI_COMM_WORLD, &request);
    return wait_for(&request);
}

rowgemm_status cli_agree(rowgemm_status status) {
    if (status == ROWGEMM_COMM_FAILED)
        return status;
    int lowest_failed = status == ROWGEMM_OK ? job->ranks : job->rank;
    CLI_TRY(cli_combine(&lowest_failed, 1, MPI_INT, MPI_MIN));
    if (lowest_failed == job->ranks)
        return status;
    struct {
        rowgemm_status status;
        char message[CLI_MESSAGE_BYTES];
    } failure = {.status = status};
    (void)snprintf(failure.message, sizeof failure.message, "%s", rowgemm_message());
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(&failure, sizeof failure, MPI_BYTE, lowest_failed, MPI_COMM_WORLD, &request);
    CLI_TRY(wait_for(&request));
    return rowgemm_fail(failure.status, failure.message);
}

rowgemm_status cli_agree_allocated(bool allocated, const char *what) {
    return cli_agree(allocated ? ROWGEMM_OK
                               : cli_fail(ROWGEMM_NO_MEMORY, "out of memory for %s", what));
}

/* FNV-1a, of the text and its end. */
static uint64_t mix(uint64_t hash, const char *text) {
    for (size_t i = 0, length = text ? strlen(text) : 0; i <= length; i++)
        hash = (hash ^ (i < length ? (unsigned char)text[i] : 1)) * UINT64_C(0x100000001b3);
    return hash;
}

rowgemm_status cli_agree_on_request(const cli_command *command) {
    static const char *const shared[] = {"output", "mask", "repeat", "directory"};
    uint64_t hash = mix(0, command->name);
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++)
        hash = mix(hash, cli_text(job, shared[i]));
    for (int i = 0; i < job->operand_count; i++)
        hash = mix(hash, job->operands[i]);
    uint64_t all_have[] = {hash, ~hash};
    CLI_TRY(cli_combine(all_have, 2, MPI_UINT64_T, MPI_BAND));
    if (all_have[0] != ~all_have[1])
        return cli_fail(ROWGEMM_BAD_INPUT,
                        "the ranks were given different commands, operands, "
                        "masks, outputs or repeats, which must be the same on all");
    return ROWGEMM_OK;
}
