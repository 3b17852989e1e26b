#include "api/setup.h"

#include "core/memory.h"
#include "cpu/cpu.h"
#include "dist/comm/transport_nccl.h"
#include "gpu/gpu.h"
#include "gpu/start.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Left free on a GPU for each rank: kernels that load, and peers that connect, on first use. */
static const int64_t GPU_RESERVE_BYTES = INT64_C(512) << 20;
/* The pool fragments on a GPU; on the host, files are read and written outside the budget. */
static const double GPU_USABLE = 0.92, HOST_USABLE = 0.75;

/* What each rank tells the others on its host. */
typedef struct neighbour {
    int64_t threads, free_bytes;
    unsigned char uuid[16]; /* zeros on the CPU */
} neighbour;

/* What the second half of setting up needs from the first. */
struct rg_unfinished {
    void *stream;
    rowgemm_options *options;
    rg_cpu_mask *masks; /* for each rank on this host, like the next */
    neighbour *neighbours;
    int64_t host_free_bytes; /* before any operand is read, since the budget counts those */
    rg_gpu_start *start;     /* set while the GPU starts on another thread */
};

static rg_status gather_on_node(rowgemm_context *context, const void *mine, size_t size,
                                void *all) {
    rg_team node = {.comm = context->node,
                    .rank = context->setup.node_rank,
                    .size = context->setup.node_ranks,
                    .timeout_seconds = context->team.timeout_seconds};
    rg_status status = rg_team_allgather(&node, mine, (int)(size / sizeof(int64_t)), all);
    context->team.broken |= node.broken;
    return status;
}

static rg_status agree_on_choices(rg_team *team, rg_status status, const rowgemm_options *options) {
    int64_t most[] = {options->backend, -options->backend, options->transport, -options->transport};
    RG_TRY(rg_agree_max(team, status, most, 4));
    if (most[0] != -most[1] || most[2] != -most[3])
        return rg_fail(RG_BAD_INPUT, "the ranks ask for different backends or transports");
    return RG_OK;
}

static int number_in(const char *variable, int otherwise) {
    const char *text = getenv(variable);
    long number = text && *text ? strtol(text, NULL, 10) : -1;
    return number >= 0 && number <= INT_MAX ? (int)number : otherwise;
}

/* How many copies of this program srun started that MPI did not join; 0 if all is well. */
static int unjoined_copies(void) {
    int joined = 0, tasks = number_in("SLURM_STEP_NUM_TASKS", 0);
    MPI_Comm_size(MPI_COMM_WORLD, &joined);
    /* Under mpirun the step's tasks are its daemons, and it says itself what it started. */
    int launched = number_in("OMPI_COMM_WORLD_SIZE", number_in("PMI_SIZE", tasks));
    return joined == 1 && tasks > 1 && launched > 1 ? tasks : 0;
}

static rg_status pick_gpu(const rowgemm_context *context, rg_gpu_request *request) {
    const rowgemm_options *options = context->unfinished->options;
    /* Counting starts the driver, which takes a tenth of a second. Unless a missing GPU would be an
     * error, that is left to the thread that opens it. */
    int devices = 0;
    if (options->backend != RG_AUTO || options->device != RG_AUTO || options->transport != RG_AUTO)
        RG_TRY(rg_gpu_count(&devices));
    if (options->device >= devices)
        return rg_fail(RG_BAD_INPUT, "device %d was asked for, but %d are visible, numbered from 0",
                       options->device, devices);
    int place = unjoined_copies() ? number_in("SLURM_LOCALID", 0) : context->setup.node_rank;
    *request = (rg_gpu_request){.device = options->device == RG_AUTO ? place : options->device,
                                .stream = context->unfinished->stream,
                                .use_cusparse = options->backend == RG_USE_CUSPARSE,
                                .threads = context->setup.threads,
                                .type = options->type == RG_AUTO ? RG_F64 : (rg_type)options->type};
    return RG_OK;
}

static rg_status open_gpu(rowgemm_context *context) {
    rg_gpu_start *start = context->unfinished->start;
    context->unfinished->start = NULL;
    if (start)
        return rg_gpu_start_end(start, &context->backend);
    rg_gpu_request request = {0};
    RG_TRY(pick_gpu(context, &request));
    return rg_gpu_start_now(&request, &context->backend);
}

/* Every rank gets a GPU, or none does. */
static rg_status open_backend(rowgemm_context *context, const rowgemm_options *options) {
    rg_team *team = &context->team;
    if (options->backend != RG_USE_CPU) {
        rg_status status = open_gpu(context);
        int64_t opened = status == RG_OK;
        RG_TRY(rg_team_sum(team, &opened, 1));
        if (status != RG_OK && opened > 0)
            status = rg_fail(status, "rank %d on %s: %s", team->rank, context->host, rg_message());
        status = rg_agree(team, status);
        if (status == RG_OK || status == RG_BAD_INPUT || team->broken)
            return status;
        if (options->backend != RG_AUTO)
            return rg_fail(status, "cannot use the %s backend: %s",
                           rowgemm_options_get(options, "backend"), rg_message());
        if (context->backend)
            context->backend->memory->close(context->backend);
        context->backend = NULL;
        (void)snprintf(context->fallback_reason, RG_MESSAGE_BYTES, "%s", rg_message());
        context->setup.fallback_reason = context->fallback_reason;
    }
    return rg_agree(team, rg_cpu_open(context->setup.threads, &context->backend));
}

static void describe_gpu(rowgemm_context *context, const rg_gpu_info *gpu) {
    char *end = stpcpy(context->gpu_uuid, "GPU");
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += snprintf(end, 4, dash ? "-%02x" : "%02x", gpu->uuid[i]);
    }
    context->setup.gpu_uuid = context->gpu_uuid;
    context->setup.gpu_name = gpu->name;
    context->setup.device = gpu->device;
    context->setup.driver_version = gpu->driver_version;
}

/* Spreads each rank's threads evenly over its cores, and adds up those that land on ours. */
static bool cores_are_shared(const rowgemm_setup *setup, const rg_cpu_mask *masks,
                             const neighbour *neighbours) {
    double threads = 0;
    for (int rank = 0; rank < setup->node_ranks; rank++) {
        rg_cpu_mask common = masks[setup->node_rank];
        for (size_t word = 0; word < RG_CPU_MAX_CORES / 64; word++)
            common.words[word] &= masks[rank].words[word];
        threads += (double)neighbours[rank].threads * rg_cpu_mask_count(&common) /
                   rg_cpu_mask_count(&masks[rank]);
    }
    return threads > setup->cores + 1e-6;
}

int64_t rg_gpu_budget(int64_t free_bytes) {
    free_bytes -= free_bytes / 2 < GPU_RESERVE_BYTES ? free_bytes / 2 : GPU_RESERVE_BYTES;
    return (int64_t)((double)free_bytes * GPU_USABLE);
}

/* Divides the memory of the device, or of the host, among the ranks that use it. */
static void share_memory(rowgemm_context *context, const neighbour *neighbours) {
    rowgemm_setup *setup = &context->setup;
    const neighbour *self = &neighbours[setup->node_rank];
    int64_t free_bytes = self->free_bytes;
    int sharers = 1;
    for (const neighbour *other = neighbours; other < neighbours + setup->node_ranks; other++) {
        if (other == self || memcmp(other->uuid, self->uuid, sizeof self->uuid) != 0)
            continue;
        sharers++;
        if (other->free_bytes < free_bytes)
            free_bytes = other->free_bytes;
    }
    int64_t share = free_bytes / sharers;
    bool on_device = context->backend->on_device;
    if (on_device)
        setup->gpu_ranks = sharers;
    setup->budget_bytes = on_device ? rg_gpu_budget(share) : (int64_t)((double)share * HOST_USABLE);
}

static rg_status try_nccl(rowgemm_context *context, bool asked_for) {
    /* With its own NCCL_HOSTID each rank passes for another host, and NCCL lets them share. */
    rg_status status = RG_OK;
    if (context->setup.gpu_ranks > 1 && !(asked_for && getenv("NCCL_HOSTID")))
        status = rg_fail(RG_UNSUPPORTED, "%d ranks share a GPU on %s, which NCCL does not allow",
                         context->setup.gpu_ranks, context->host);
    RG_TRY(rg_agree(&context->team, status));
    return rg_agree(&context->team,
                    rg_nccl_transport_open(&context->team, context->backend, &context->transport));
}

static rg_status open_transport(rowgemm_context *context, const rowgemm_options *options) {
    rg_team *team = &context->team;
    bool on_device = context->backend->on_device;
    const char *fallback = context->setup.fallback_reason;
    if (!on_device && (options->transport == RG_USE_NCCL || options->transport == RG_USE_MPI_CUDA))
        return rg_fail(RG_UNSUPPORTED, "the %s transport needs a GPU backend%s%s",
                       rowgemm_options_get(options, "transport"), fallback ? ": " : "",
                       fallback ? fallback : "");
    if (team->size > 1 && options->transport == RG_USE_NCCL)
        return try_nccl(context, true);
    if (team->size > 1 && options->transport == RG_AUTO && on_device) {
        rg_status status = try_nccl(context, false);
        (void)snprintf(context->transport_reason, RG_MESSAGE_BYTES, "%s",
                       status == RG_OK ? "each rank has its own GPU" : rg_message());
        context->setup.transport_reason = context->transport_reason;
        if (status == RG_OK || team->broken)
            return status;
        if (context->transport)
            context->transport->close(context->transport);
        context->transport = NULL;
    }
    bool cuda_aware = options->transport == RG_USE_MPI_CUDA;
    return rg_agree(team,
                    rg_mpi_transport_open(team, context->backend, cuda_aware, &context->transport));
}

static rg_status open_host(rowgemm_context *context, rg_unfinished *unfinished) {
    rowgemm_setup *setup = &context->setup;
    int asked = unfinished->options->threads;
    rg_cpu_mask mask;
    rg_cpu_affinity(&mask);
    RG_TRY(gather_on_node(context, &mask, sizeof mask, unfinished->masks));
    setup->cores = rg_cpu_mask_count(&mask);
    setup->threads = asked != RG_AUTO ? asked
                                      : rg_cpu_choose_threads(unfinished->masks, setup->node_ranks,
                                                              setup->node_rank);
    return rg_agree(&context->team, rg_cpu_open_host(setup->threads, &context->team.host));
}

static rg_status open_the_rest(rowgemm_context *context, const rg_unfinished *unfinished) {
    rowgemm_setup *setup = &context->setup;
    const rowgemm_options *options = unfinished->options;
    neighbour *neighbours = unfinished->neighbours;
    RG_TRY(open_backend(context, options));
    setup->backend = context->backend->name;
    neighbour self = {.threads = setup->threads};
    if (context->backend->on_device) {
        const rg_gpu_info *gpu = rg_gpu_describe(context->backend);
        describe_gpu(context, gpu);
        memcpy(self.uuid, gpu->uuid, sizeof self.uuid);
        self.free_bytes = gpu->free_bytes;
    } else {
        self.free_bytes = unfinished->host_free_bytes;
    }
    RG_TRY(gather_on_node(context, &self, sizeof self, neighbours));
    setup->shares_cores = cores_are_shared(setup, unfinished->masks, neighbours);
    share_memory(context, neighbours);

    RG_TRY(open_transport(context, options));
    if (context->transport->free_bytes > 0) { /* on all ranks or none */
        self.free_bytes = context->transport->free_bytes;
        RG_TRY(gather_on_node(context, &self, sizeof self, neighbours));
        share_memory(context, neighbours);
    }
    if (options->memory != RG_AUTO)
        setup->budget_bytes = options->memory;
    setup->transport = setup->ranks > 1 ? context->transport->name : "none";
    return RG_OK;
}

static rg_status remember(rowgemm_context *context, void *stream, const rowgemm_options *options) {
    int ranks = context->setup.node_ranks;
    RG_TRY(rg_host_alloc_zeroed(1, sizeof(rg_unfinished), &context->unfinished, "a context"));
    rg_unfinished *kept = context->unfinished;
    kept->stream = stream;
    kept->host_free_bytes = rg_cpu_node_memory();
    RG_TRY(rg_options_copy(options, &kept->options));
    RG_TRY(rg_host_alloc(ranks, sizeof *kept->masks, &kept->masks, "the ranks' cores"));
    return rg_host_alloc(ranks, sizeof *kept->neighbours, &kept->neighbours, "rank records");
}

rg_status rg_set_up_host(rowgemm_context *context, void *stream, const rowgemm_options *options) {
    rowgemm_setup *setup = &context->setup;
    *setup = (rowgemm_setup){.rank = context->team.rank,
                             .ranks = context->team.size,
                             .host = context->host,
                             .device = -1};
    int length = 0;
    MPI_Get_processor_name(context->host, &length);
    MPI_Comm_rank(context->node, &setup->node_rank);
    MPI_Comm_size(context->node, &setup->node_ranks);
    if (unjoined_copies())
        rg_warn(&context->team,
                "srun started %d tasks, but MPI did not join them, so each runs alone as a job of "
                "one rank; for one job use srun --mpi=pmix or srun --mpi=pmi2 (srun --mpi=list "
                "shows what there is), or mpirun",
                unjoined_copies());

    RG_TRY(agree_on_choices(&context->team, remember(context, stream, options), options));
    return open_host(context, context->unfinished);
}

rg_status rg_set_up_start(rowgemm_context *context) {
    rg_unfinished *unfinished = context->unfinished;
    rg_gpu_request request = {0};
    int64_t starting = unfinished->options->backend != RG_USE_CPU &&
                       pick_gpu(context, &request) == RG_OK &&
                       rg_gpu_start_begin(&request, &unfinished->start) == RG_OK;
    RG_TRY(rg_team_sum(&context->team, &starting, 1));
    return starting == context->team.size ? RG_OK : rg_set_up_finish(context);
}

rg_status rg_set_up_finish(rowgemm_context *context) {
    rg_status status = open_the_rest(context, context->unfinished);
    rg_set_up_release(context);
    context->ready = status == RG_OK;
    return status;
}

void rg_set_up_release(rowgemm_context *context) {
    rg_unfinished *unfinished = context->unfinished;
    if (!unfinished)
        return;
    if (unfinished->start) {
        /* The caller may have yet to print why it gives up. */
        char reason[RG_MESSAGE_BYTES];
        (void)snprintf(reason, sizeof reason, "%s", rg_message());
        (void)rg_fail(rg_gpu_start_end(unfinished->start, &context->backend), "%s", reason);
    }
    rowgemm_options_destroy(unfinished->options);
    free(unfinished->masks);
    free(unfinished->neighbours);
    free(unfinished);
    context->unfinished = NULL;
}
