/* Tests src/dist on any number of ranks: dist BACKEND sweep|faults SEEDS [FIRST_SEED].
 *
 * `sweep` checks random jobs, most under tight budgets. `faults` fails each allocation, device call
 * and write of some jobs in turn, on one rank. */
#include "../hooks/hooks.h"
#include "dist_trial.h"

static test_case current;
static trial attempt = {.c = &current};

static void choose_case(int seed) {
    rig.seed = seed;
    rig.transport->aligned_from = seed % 3 == 0; /* as NCCL does for longer transfers */
    make_case(&current, seed, !rig.backend->kernel->accepts);
}

static void sweep(int first_seed, int seeds) {
    int batched = 0;
    int reused = 0;
    int refused = 0;
    for (int seed = first_seed; seed < first_seed + seeds; seed++) {
        choose_case(seed);
        if (run_trial(&attempt) == RG_OK) {
            batched += attempt.stats.batches > 1;
            reused += attempt.stats.reused;
            continue;
        }
        REQUIRE(current.spare_budget > 0 && strstr(rg_message(), "a budget of at least"));
        refused++;
    }
    if (rig.team.rank == 0)
        printf(
            "{\"batched\": %d, \"reused\": %d, \"refused\": %d, \"on_host\": %d, \"outer\": %d}\n",
            batched, reused, refused, attempt.placed_on_host, attempt.outer);
}

static void fail_allocation(int which) {
    hook_failing_allocation = which;
}

static void fail_device_call(int which) {
    mock.failing_call = mock.calls + which;
}

static void fail_write(int which) {
    attempt.check.failing_append = which;
}

static void interrupt_write(int which) {
    attempt.check.interrupting_append = which;
}

static const struct fault {
    const char *name;
    void (*plant)(int which);
    rg_status status;
    const char *cause;
} faults[] = {{"allocation", fail_allocation, RG_NO_MEMORY, "(injected failure)"},
              {"device", fail_device_call, RG_DEVICE_FAILED, "injected device failure"},
              {"write", fail_write, RG_IO_FAILED, "injected write failure"},
              {"signal", interrupt_write, RG_INTERRUPTED, "interrupted by a signal"}};

/* Returns how many times the job failed before the fault came too late to matter. */
static int fail_in_turn(const struct fault *fault, int seed) {
    for (int which = 1, failures = 0;; which++) {
        choose_case(seed);
        bool chosen = rig.team.rank == seed % rig.team.size;
        if (chosen)
            fault->plant(which);
        rg_status status = run_trial(&attempt);
        /* A job outlives a refused allocation if smaller pieces can do without it. */
        int64_t survived = chosen && fault->plant == fail_allocation && !hook_failing_allocation;
        hook_failing_allocation = mock.failing_call = 0;
        attempt.check.failing_append = attempt.check.interrupting_append = 0;
        if (status != RG_OK && !strstr(rg_message(), "a budget of at least")) {
            status = status == RG_OVER_BUDGET ? RG_NO_MEMORY : status; /* as callers see it */
            REQUIRE(status == fault->status && strstr(rg_message(), fault->cause));
            failures++;
            continue;
        }
        REQUIRE(rg_agree_max(&rig.team, RG_OK, &survived, 1) == RG_OK);
        if (!survived)
            return failures;
    }
}

static void plant_faults(int first_seed, int seeds) {
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        int failures = 0;
        for (int seed = first_seed; seed < first_seed + seeds; seed++)
            failures += fail_in_turn(&faults[i], seed);
        if (rig.team.rank == 0)
            printf("%s\"%s\": %d", i == 0 ? "{" : ", ", faults[i].name, failures);
    }
    if (rig.team.rank == 0)
        puts("}");
}

int main(int argc, char **argv) {
    rig_open(&argc, &argv);
    REQUIRE(argc >= 4);
    REQUIRE(rg_mpi_transport_open(&rig.team, rig.backend, false, &rig.transport) == RG_OK);
    int seeds = (int)strtol(argv[3], NULL, 10);
    int first_seed = argc > 4 ? (int)strtol(argv[4], NULL, 10) : 1;
    (strcmp(argv[2], "sweep") == 0 ? sweep : plant_faults)(first_seed, seeds);
    rig_close();
    return 0;
}
