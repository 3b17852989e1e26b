/* From facts to findings. Nothing here looks at the machine. */
#include "diagnostics/doctor/doctor.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct diagnosis {
    const char *id, *severity, *remedy;
} diagnosis;

static const diagnosis LAUNCHER_MISMATCH = {
    "launcher-mismatch", "error",
    "Use the mpirun of the MPI that rowgemm was built with, or srun --mpi=pmix (or pmi2)."};
static const diagnosis TRANSPORT_FAILED = {
    "transport-failed", "error",
    "Choose another with --transport. NCCL_DEBUG=INFO makes NCCL say more."};
static const diagnosis WRITE_FAILED = {
    "write-failed", "error",
    "Put outputs in a folder that every host can write to and sees alike."};
static const diagnosis NO_GPU = {"no-gpu", "note", "Nothing, if the job is meant for CPUs."};
static const diagnosis GPUS_UNUSED = {
    "gpus-unused", "warning",
    "Ask the scheduler for GPUs (--gpus-per-node), check CUDA_VISIBLE_DEVICES, and build with "
    "`make CUDA=1`."};
static const diagnosis GPUS_SHARED_AND_IDLE = {
    "gpus-shared-and-idle", "warning",
    "Ask for a GPU for each rank and let every rank see them all: use --gpus-per-node, and set "
    "neither --device nor CUDA_VISIBLE_DEVICES."};
static const diagnosis GPUS_SHARED = {"gpus-shared", "warning", "Start one rank for each GPU."};
static const diagnosis GPUS_IDLE = {"gpus-idle", "note", "Start one rank for each GPU."};
static const diagnosis GPU_PEERS_HIDDEN = {
    "gpu-peers-hidden", "warning",
    "Use --gpus-per-node, not --gpus-per-task or --gpu-bind. Each rank picks its own GPU."};
static const diagnosis ONE_CORE = {
    "one-core", "warning",
    "Give each rank its cores: srun --cpus-per-task=N, or mpirun --map-by slot:PE=N or --bind-to "
    "none."};
static const diagnosis CORES_SHARED = {
    "cores-shared", "warning",
    "Start fewer ranks, ask for more cores, or leave --threads and OMP_NUM_THREADS unset."};
static const diagnosis CORES_IDLE = {
    "cores-idle", "note",
    "If the job has the whole host, use srun --cpus-per-task=N or mpirun --bind-to none, and leave "
    "--threads and OMP_NUM_THREADS unset."};

/* What the ranks on one host add up to. */
typedef struct host {
    const rg_rank_facts *first;
    int ranks, threads, cores;
    bool shares_cores;
    int gpus_used, fewest_visible, most_visible;
    int threads_on_one_core; /* the most of any rank that is bound to one */
} host;

json_t *rg_json_text(const char *text) {
    json_t *string = json_string(text);
    if (string)
        return string;
    char plain[RG_MESSAGE_BYTES];
    (void)snprintf(plain, sizeof plain, "%s", text);
    for (char *c = plain; *c; c++)
        if ((unsigned char)*c > 127)
            *c = '?';
    return json_string(plain);
}

/* The first host with a fault stands for the rest, which are counted. */
__attribute__((format(printf, 3, 4))) static void find(json_t **findings, const diagnosis *what,
                                                       const char *format, ...) {
    size_t i = 0;
    json_t *earlier = NULL;
    json_array_foreach(*findings, i, earlier) {
        if (strcmp(json_string_value(json_object_get(earlier, "id")), what->id) == 0 &&
            what != &TRANSPORT_FAILED) {
            json_t *count = json_object_get(earlier, "count");
            json_integer_set(count, json_integer_value(count) + 1);
            return;
        }
    }
    char message[RG_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    json_t *finding =
        json_pack("{ss ss si so ss}", "id", what->id, "severity", what->severity, "count", 1,
                  "message", rg_json_text(message), "remedy", what->remedy);
    if (json_array_append_new(*findings, finding) != 0) {
        json_decref(*findings);
        *findings = NULL;
    }
}

static bool first_on_its_gpu(const rg_facts *facts, int rank) {
    const rg_rank_facts *self = &facts->per_rank[rank];
    for (const rg_rank_facts *other = &facts->per_rank[self->node]; other < self; other++)
        if (other->node == self->node && strcmp(other->gpu_uuid, self->gpu_uuid) == 0)
            return false;
    return self->device >= 0;
}

static host add_up(const rg_facts *facts, int node) {
    host h = {.first = &facts->per_rank[node],
              .fewest_visible = facts->per_rank[node].visible_gpus};
    rg_cpu_mask cores = {{0}};
    for (int rank = node; rank < facts->ranks; rank++) {
        const rg_rank_facts *r = &facts->per_rank[rank];
        if (r->node != node)
            continue;
        h.ranks++;
        h.threads += r->threads;
        h.shares_cores |= r->shares_cores;
        h.gpus_used += first_on_its_gpu(facts, rank);
        h.fewest_visible = r->visible_gpus < h.fewest_visible ? r->visible_gpus : h.fewest_visible;
        h.most_visible = r->visible_gpus > h.most_visible ? r->visible_gpus : h.most_visible;
        if (rg_cpu_mask_count(&r->cores) == 1 && r->threads > h.threads_on_one_core)
            h.threads_on_one_core = r->threads;
        for (int word = 0; word < RG_CPU_MAX_CORES / 64; word++)
            cores.words[word] |= r->cores.words[word];
    }
    h.cores = rg_cpu_mask_count(&cores);
    return h;
}

static void examine_gpus(const host *h, json_t **findings) {
    const char *name = h->first->host;
    int present = h->first->host_gpus > h->most_visible ? h->first->host_gpus : h->most_visible;
    if (h->gpus_used < h->ranks && h->gpus_used < present)
        find(findings, &GPUS_SHARED_AND_IDLE, "On %s, %d ranks share %d of the %d GPUs.", name,
             h->ranks, h->gpus_used, present);
    else if (h->gpus_used < h->ranks)
        find(findings, &GPUS_SHARED,
             "On %s there are more ranks (%d) than GPUs (%d), so they take turns and cannot use "
             "NCCL.",
             name, h->ranks, h->gpus_used);
    else if (h->gpus_used < h->most_visible)
        find(findings, &GPUS_IDLE, "On %s the job uses %d of the %d GPUs that it can see.", name,
             h->gpus_used, h->most_visible);
    if (h->fewest_visible < h->gpus_used)
        find(findings, &GPU_PEERS_HIDDEN,
             "On %s a rank sees only %d of the job's %d GPUs, so NCCL may not use NVLink or other "
             "direct copies.",
             name, h->fewest_visible, h->gpus_used);
}

static void examine_cores(const host *h, json_t **findings) {
    const char *name = h->first->host;
    int present = h->first->host_cores;
    int crowd = h->cores == 1 ? h->threads : h->threads_on_one_core;
    int busy = h->threads < h->cores ? h->threads : h->cores;
    if (crowd > 1 && present > 1)
        find(findings, &ONE_CORE, "On %s, %d threads are bound to one of the %d cores.", name,
             crowd, present);
    else if (h->shares_cores)
        find(findings, &CORES_SHARED, "On %s threads compete for cores: the job has %d on %d.",
             name, h->threads, h->cores);
    else if (h->gpus_used == 0 && 2 * busy < present)
        find(findings, &CORES_IDLE, "On %s the job uses %d of the %d cores.", name, busy, present);
}

static void examine_fallback(const rg_facts *facts, json_t **findings) {
    for (int rank = 0; rank < facts->ranks; rank++) {
        const rg_rank_facts *r = &facts->per_rank[rank];
        if (r->host_gpus > 0 || r->visible_gpus > 0) {
            find(findings, &GPUS_UNUSED, "There is a GPU on %s, but the job runs on CPUs: %s.",
                 r->host, facts->fallback_reason);
            return;
        }
    }
    find(findings, &NO_GPU, "The job runs on CPUs: %s.", facts->fallback_reason);
}

json_t *rg_diagnose(const rg_facts *facts) {
    json_t *findings = json_array();
    if (facts->launched_ranks > 1)
        find(&findings, &LAUNCHER_MISMATCH,
             "The launcher started %d ranks, but MPI has not joined them, so each would do the "
             "whole job.",
             facts->launched_ranks);
    for (const rg_trial *t = facts->transports; t < facts->transports + RG_TRANSPORT_TRIALS; t++)
        if (t->outcome == RG_FAILS)
            find(&findings, &TRANSPORT_FAILED, "The %s transport fails: %s.", t->name, t->reason);
    if (facts->write.outcome == RG_FAILS)
        find(&findings, &WRITE_FAILED, "The parallel write fails: %s.", facts->write.reason);
    if (facts->fallback_reason)
        examine_fallback(facts, &findings);
    for (int rank = 0; rank < facts->ranks; rank++) {
        if (facts->per_rank[rank].node != rank)
            continue;
        host h = add_up(facts, rank);
        if (h.gpus_used > 0)
            examine_gpus(&h, &findings);
        examine_cores(&h, &findings);
    }
    return findings;
}
