/* Tries each transport and a parallel write, with data that is checked on arrival. */
#include "diagnostics/doctor/doctor.h"

#include "core/block.h"
#include "dist/comm/transport_nccl.h"
#include "io/read.h"
#include "io/write.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    RING_WORDS = 1 << 21,
    TIMED_ROUNDS = 3,
    /* By each rank. Both are odd, so that ranks meet inside pages, as they do in real results. */
    WRITTEN_ROWS = 33333,
    ROW_ENTRIES = 7,
};

static rg_status record(const rg_team *team, rg_status status, rg_trial *trial) {
    if (team->broken || status == RG_INTERRUPTED)
        return rg_fail(status, "while trying %s: %s", trial->name, rg_message());
    trial->outcome = status == RG_OK ? RG_WORKS : RG_FAILS;
    (void)snprintf(trial->reason, sizeof trial->reason, "%s", status == RG_OK ? "" : rg_message());
    return RG_OK;
}

/* Collective. Agrees on `status`, and sets the rate from the slowest rank's time. */
static rg_status time_trial(rg_team *team, rg_status status, double start, double bytes,
                            rg_trial *trial) {
    int64_t nanoseconds = 1 + (int64_t)(1e9 * (MPI_Wtime() - start));
    RG_TRY(rg_agree_max(team, status, &nanoseconds, 1));
    trial->bytes_per_second = 1e9 * bytes / (double)nanoseconds;
    return RG_OK;
}

static uint64_t ring_word(int sender, int64_t i) {
    return ((uint64_t)sender * RING_WORDS + (uint64_t)i + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static int previous_rank(const rg_team *team) {
    return (team->rank + team->size - 1) % team->size;
}

/* Collective. Sends the first half of `words` to the next rank, into its second half. */
static rg_status pass_round(rg_transport *transport, rg_status status, uint64_t *words) {
    const rg_team *team = transport->team;
    int64_t bytes = RING_WORDS * (int64_t)sizeof *words;
    rg_exchange exchange = {0};
    if (status == RG_OK)
        status = rg_exchange_receive(&exchange, previous_rank(team), words + RING_WORDS, bytes);
    if (status == RG_OK)
        status = rg_exchange_send(&exchange, (team->rank + 1) % team->size, words, bytes);
    return rg_agree(transport->team, rg_exchange_run(transport, status, &exchange));
}

static rg_status load_ring(const rg_transport *transport, uint64_t **host, uint64_t **words) {
    rg_backend *backend = transport->backend;
    RG_TRY(rg_host_alloc_zeroed(2, RING_WORDS * sizeof **host, host, "a trial message"));
    RG_TRY(rg_alloc(backend, 2, RING_WORDS * sizeof **words, words, "a trial message"));
    for (int64_t i = 0; i < RING_WORDS; i++)
        (*host)[i] = ring_word(transport->team->rank, i);
    return backend->memory->upload(backend, *words, *host, 2 * sizeof **host * RING_WORDS);
}

static rg_status check_ring(const rg_transport *transport, uint64_t *host, const uint64_t *words) {
    rg_backend *backend = transport->backend;
    int sender = previous_rank(transport->team);
    RG_TRY(backend->memory->download(backend, host, words + RING_WORDS, RING_WORDS * sizeof *host));
    for (int64_t i = 0; i < RING_WORDS; i++)
        if (host[i] != ring_word(sender, i))
            return rg_fail(RG_COMM_FAILED, "rank %d got other data than rank %d sent",
                           transport->team->rank, sender);
    return RG_OK;
}

static rg_status try_ring(rg_transport *transport, rg_trial *trial) {
    uint64_t *host = NULL, *words = NULL;
    rg_status status = load_ring(transport, &host, &words);
    RG_CHECK(pass_round(transport, status, words));
    double start = MPI_Wtime();
    for (int round = 0; round < TIMED_ROUNDS; round++)
        RG_CHECK(pass_round(transport, RG_OK, words));
    RG_CHECK(time_trial(transport->team, RG_OK, start,
                        (double)TIMED_ROUNDS * RING_WORDS * sizeof *words, trial));
    status = rg_agree(transport->team, check_ring(transport, host, words));
done:
    rg_release(transport->backend, words);
    free(host);
    return status;
}

static const char *reason_not_to_try(const rowgemm_setup *setup, const char *name) {
    if (setup->ranks == 1)
        return "there is only one rank";
    if (strcmp(name, "mpi") == 0 || strcmp(name, setup->transport) == 0)
        return NULL;
    if (setup->device < 0)
        return "it needs GPUs";
    /* No MPI says reliably whether the network in use takes GPU memory. */
    if (strcmp(name, "mpi-cuda") == 0)
        return "an MPI may crash on GPU memory; --transport mpi-cuda tries it";
    if (rg_nccl_version() == 0)
        return "this build has no NCCL";
    return setup->gpu_ranks > 1 ? "ranks share a GPU" : NULL;
}

static rg_status open_and_try(rg_transport *chosen, rg_trial *trial) {
    if (strcmp(trial->name, chosen->name) == 0)
        return try_ring(chosen, trial);
    rg_team *team = chosen->team;
    rg_transport *transport = NULL;
    rg_status status = strcmp(trial->name, "nccl") == 0
                           ? rg_nccl_transport_open(team, chosen->backend, &transport)
                           : rg_mpi_transport_open(team, chosen->backend, false, &transport);
    status = rg_agree(team, status);
    if (status == RG_OK)
        status = try_ring(transport, trial);
    if (transport)
        transport->close(transport);
    return status;
}

rg_status rg_try_transports(const rowgemm_setup *setup, rg_transport *chosen, rg_trial *trials) {
    static const char *const names[RG_TRANSPORT_TRIALS] = {"mpi", "nccl", "mpi-cuda"};
    rg_team *team = chosen->team;
    for (int i = 0; i < RG_TRANSPORT_TRIALS; i++) {
        trials[i] = (rg_trial){.name = names[i]};
        const char *reason = reason_not_to_try(setup, names[i]);
        /* One rank's reason is enough, and an agreement carries it to all. */
        rg_status status = rg_agree(team, reason ? rg_fail(RG_UNSUPPORTED, "%s", reason) : RG_OK);
        RG_TRY(
            record(team, status == RG_OK ? open_and_try(chosen, &trials[i]) : status, &trials[i]));
        if (status == RG_UNSUPPORTED)
            trials[i].outcome = RG_NOT_TRIED;
    }
    return RG_OK;
}

static rg_status make_block(const rg_team *team, rg_csr *block) {
    *block = (rg_csr){
        .rows = WRITTEN_ROWS, .cols = ROW_ENTRIES, .nnz = (int64_t)WRITTEN_ROWS * ROW_ENTRIES};
    RG_TRY(rg_csr_alloc(team->host, RG_U64, block, "a trial matrix"));
    for (int64_t i = 0; i <= block->rows; i++)
        block->offsets[i] = i * ROW_ENTRIES;
    for (int64_t at = 0; at < block->nnz; at++) {
        block->columns[at] = (int32_t)(at % ROW_ENTRIES);
        ((uint64_t *)block->values)[at] = ring_word(team->rank, at);
    }
    return RG_OK;
}

/* Collective. Takes a name that no file has, so that the trial replaces nothing. */
static rg_status reserve_name(rg_team *team, const char *directory, char *path, bool *mine) {
    int64_t bytes[PATH_MAX / sizeof(int64_t)] = {0};
    rg_status status = RG_OK;
    if (team->rank == 0) {
        int length = snprintf(path, PATH_MAX, "%s/rowgemm-doctor-XXXXXX.h5", directory);
        errno = ENAMETOOLONG;
        int file = length < PATH_MAX ? mkstemps(path, (int)strlen(".h5")) : -1;
        *mine = file >= 0;
        if (*mine)
            (void)close(file);
        else
            status =
                rg_fail(RG_IO_FAILED, "cannot create a file in %s: %s", directory, strerror(errno));
        memcpy(bytes, path, PATH_MAX);
    }
    RG_TRY(rg_agree(team, status));
    RG_TRY(rg_team_sum(team, bytes, sizeof bytes / sizeof *bytes));
    memcpy(path, bytes, PATH_MAX);
    return RG_OK;
}

static rg_status compare_blocks(int rank, const rg_matrix *written, const rg_matrix *read) {
    const rg_csr *x = &written->block, *y = &read->block;
    if (read->type == RG_U64 && x->rows == y->rows && x->nnz == y->nnz &&
        memcmp(x->columns, y->columns, (size_t)x->nnz * sizeof(int32_t)) == 0 &&
        memcmp(x->values, y->values, (size_t)x->nnz * sizeof(uint64_t)) == 0)
        return RG_OK;
    return rg_fail(RG_IO_FAILED, "rank %d read back other data than it wrote", rank);
}

rg_status rg_try_write(rg_team *team, const char *directory, rg_trial *trial) {
    rg_status status = RG_OK;
    char path[PATH_MAX] = "";
    bool mine = false;
    rg_csr block = {0};
    rg_matrix written = {0}, read = {0};
    *trial = (rg_trial){.name = "a parallel write"};
    RG_CHECK(rg_agree(team, make_block(team, &block)));
    status = rg_matrix_adopt(team, ROW_ENTRIES, RG_U64, &block, NULL, &written);
    block = (rg_csr){0};
    RG_CHECK(status);
    RG_CHECK(reserve_name(team, directory, path, &mine));
    double start = MPI_Wtime();
    RG_CHECK(time_trial(team, rg_write(team, &written, path, &(rg_write_options){.verify = true}),
                        start, (double)written.nnz * (double)rg_entry_bytes(RG_U64), trial));
    RG_CHECK(rg_read(team, path, (rg_read_options){0}, &read));
    status = rg_agree(team, compare_blocks(team->rank, &written, &read));
done:
    if (mine)
        (void)unlink(path);
    rg_csr_release(team->host, &block);
    rg_matrix_release(&written);
    rg_matrix_release(&read);
    return record(team, status, trial);
}
