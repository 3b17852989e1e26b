/* As `dist BACKEND sweep`, for kernels whose least budget depends on the GPU and on CUDA's version:
 * dist_fitted BACKEND SEEDS. A refused budget grows until the job runs, so it is still tight. */
#include "dist_trial.h"

enum { MOST_SPARE_BUDGET = 16 << 20 };

static test_case current;
static trial attempt = {.c = &current};

static bool run_in_least_budget(int seed) {
    rig.seed = seed;
    for (int64_t least = 0; least <= MOST_SPARE_BUDGET; least = current.spare_budget * 3 / 2) {
        make_case(&current, seed, !rig.backend->kernel->accepts);
        if (least > 0)
            current.spare_budget = least;
        if (run_trial(&attempt) == RG_OK)
            return true;
        REQUIRE(current.spare_budget > 0 && strstr(rg_message(), "a budget of at least"));
    }
    return false;
}

int main(int argc, char **argv) {
    int batched = 0, reused = 0, refused = 0;
    rig_open(&argc, &argv);
    REQUIRE(argc == 3);
    REQUIRE(rg_mpi_transport_open(&rig.team, rig.backend, false, &rig.transport) == RG_OK);
    for (int seed = 1; seed <= strtol(argv[2], NULL, 10); seed++) {
        bool ran = run_in_least_budget(seed);
        batched += ran && attempt.stats.batches > 1;
        reused += ran && attempt.stats.reused;
        refused += !ran;
    }
    if (rig.team.rank == 0)
        printf(
            "{\"batched\": %d, \"reused\": %d, \"refused\": %d, \"on_host\": %d, \"outer\": %d}\n",
            batched, reused, refused, attempt.placed_on_host, attempt.outer);
    rig_close();
    return 0;
}
