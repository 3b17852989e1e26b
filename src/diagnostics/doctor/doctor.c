#include "diagnostics/doctor/doctor.h"

#include "core/memory.h"
#include "gpu/gpu.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int count_host_gpus(void) {
    glob_t found = {0};
    int count = glob("/proc/driver/nvidia/gpus/*", 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static int count_launched_ranks(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    int joined = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &joined);
    for (size_t i = 0; i < sizeof names / sizeof *names && joined == 1; i++) {
        const char *value = getenv(names[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return 0;
}

static int lowest_rank_on_host(const rg_team *team, MPI_Comm host) {
    MPI_Group node = MPI_GROUP_NULL, all = MPI_GROUP_NULL;
    int first = 0, lowest = 0;
    MPI_Comm_group(host, &node);
    MPI_Comm_group(team->comm, &all);
    MPI_Group_translate_ranks(node, 1, &first, all, &lowest);
    MPI_Group_free(&node);
    MPI_Group_free(&all);
    return lowest;
}

static void look_around(const rowgemm_setup *setup, int node, rg_rank_facts *self) {
    memset(self, 0, sizeof *self);
    (void)snprintf(self->host, sizeof self->host, "%s", setup->host);
    self->node = node;
    rg_cpu_affinity(&self->cores);
    self->host_cores = (int)sysconf(_SC_NPROCESSORS_ONLN);
    self->threads = setup->threads;
    self->shares_cores = setup->shares_cores;
    self->host_gpus = count_host_gpus();
    if (rg_gpu_count(&self->visible_gpus) != RG_OK)
        self->visible_gpus = 0;
    self->device = setup->device;
    if (setup->device >= 0) {
        (void)snprintf(self->gpu_name, sizeof self->gpu_name, "%s", setup->gpu_name);
        (void)snprintf(self->gpu_uuid, sizeof self->gpu_uuid, "%s", setup->gpu_uuid);
    }
    self->budget_bytes = setup->budget_bytes;
}

/* Like "0-3,8". */
static json_t *list_cores(const rg_cpu_mask *mask) {
    char text[5 * RG_CPU_MAX_CORES] = "";
    char *end = text;
    for (int core = 0; core < RG_CPU_MAX_CORES; core++) {
        if (!rg_cpu_mask_has(mask, core))
            continue;
        int first = core;
        while (core + 1 < RG_CPU_MAX_CORES && rg_cpu_mask_has(mask, core + 1))
            core++;
        end += snprintf(end, 16, core > first ? ",%d-%d" : ",%d", first, core);
    }
    return json_string(text + (end > text));
}

static json_t *describe_rank(const rg_rank_facts *r) {
    json_t *gpu = r->device < 0 ? json_null()
                                : json_pack("{si so ss}", "device", r->device, "name",
                                            rg_json_text(r->gpu_name), "uuid", r->gpu_uuid);
    return json_pack("{so so si si so sI}", "host", rg_json_text(r->host), "cores",
                     list_cores(&r->cores), "threads", r->threads, "visible_gpus", r->visible_gpus,
                     "gpu", gpu, "budget_bytes", (json_int_t)r->budget_bytes);
}

static json_t *describe_trial(const rg_trial *trial) {
    static const char *const outcomes[] = {"not-tried", "works", "fails"};
    if (trial->outcome == RG_WORKS)
        return json_pack("{ss sf}", "outcome", outcomes[RG_WORKS], "bytes_per_second",
                         trial->bytes_per_second);
    return json_pack("{ss so}", "outcome", outcomes[trial->outcome], "reason",
                     rg_json_text(trial->reason));
}

static rg_status describe(const rowgemm_setup *setup, const rg_facts *facts, char **json) {
    json_t *per_rank = json_array(), *transports = json_object();
    bool complete = true;
    for (int rank = 0; rank < facts->ranks; rank++)
        complete &= json_array_append_new(per_rank, describe_rank(&facts->per_rank[rank])) == 0;
    for (const rg_trial *t = facts->transports; t < facts->transports + RG_TRANSPORT_TRIALS; t++)
        complete &= json_object_set_new(transports, t->name, describe_trial(t)) == 0;
    json_t *all = json_pack("{si si ss ss so so so so}", "schema", 1, "ranks", facts->ranks,
                            "backend", setup->backend, "transport", setup->transport, "per_rank",
                            per_rank, "transports", transports, "write",
                            describe_trial(&facts->write), "findings", rg_diagnose(facts));
    *json = all && complete ? json_dumps(all, 0) : NULL;
    json_decref(all);
    return *json ? RG_OK : rg_fail(RG_NO_MEMORY, "out of memory for the doctor's findings");
}

rg_status rg_doctor(const rowgemm_setup *setup, rg_transport *transport, MPI_Comm node,
                    const char *directory, char **json) {
    rg_team *team = transport->team;
    rg_status status = RG_OK;
    rg_rank_facts self, *per_rank = NULL;
    rg_facts facts = {.ranks = team->size,
                      .launched_ranks = count_launched_ranks(),
                      .fallback_reason = setup->fallback_reason};
    look_around(setup, lowest_rank_on_host(team, node), &self);
    RG_CHECK(rg_agree(team, rg_host_alloc(team->size, sizeof self, &per_rank, "the ranks' facts")));
    RG_CHECK(rg_team_allgather(team, (const int64_t *)&self, sizeof(self) / (sizeof(int64_t)),
                               (int64_t *)per_rank));
    facts.per_rank = per_rank;
    RG_CHECK(rg_try_transports(setup, transport, facts.transports));
    RG_CHECK(rg_try_write(team, directory && directory[0] ? directory : ".", &facts.write));
    status = rg_agree(team, describe(setup, &facts, json));
done:
    free(per_rank);
    return status;
}
