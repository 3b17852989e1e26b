/* Starts MPI for a program that has no other use for it. */
#include "api/status.h"
#include "core/memory.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Every launcher that Open MPI can join leaves one of these in the environment. Slurm's own PMI
 * library needs no mark but the step's. */
static bool was_launched(void) {
    static const char *const marks[] = {"PMIX_RANK=", "PMIX_NAMESPACE=", "PMI_", "OMPI_COMM_WORLD_",
                                        "ALPS_APP",   "FLUX_JOB",        "JSM_"};
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
            if (starts_with(*variable, marks[i]))
                return true;
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    return tasks && strcmp(tasks, "1") != 0;
}

/* An entry is NAME=VALUE. */
static void unset(const char *entry) {
    char *name = strndup(entry, strcspn(entry, "="));
    if (name)
        (void)unsetenv(name);
    free(name);
}

/* The entries themselves are never freed, so a list of them will do. */
static rg_status list_environment(char ***entries) {
    int64_t count = 0;
    while (environ[count])
        count++;
    return rg_host_clone(count + 1, sizeof *environ, (void *)environ, entries, "the environment");
}

static bool is_listed(char *const *entries, const char *entry) {
    while (*entries && *entries != entry)
        entries++;
    return *entries;
}

/* With what Open MPI and we have set, an mpirun that this process starts would fail. */
static rg_status restore_environment(char *const *before) {
    char **now = NULL;
    RG_TRY(list_environment(&now));
    for (char **entry = now; *entry; entry++)
        if (!is_listed(before, *entry))
            unset(*entry);
    for (char *const *entry = before; *entry; entry++)
        if (!is_listed(now, *entry))
            (void)putenv(*entry);
    free((void *)now);
    return RG_OK;
}

static rg_status start(int level) {
    int provided = 0;
    /* Without mpirun, Open MPI 4 would start a daemon, which is slow and needs ssh on the PATH. */
    (void)setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    return MPI_Init_thread(NULL, NULL, level, &provided) == MPI_SUCCESS
               ? RG_OK
               : rg_fail(RG_COMM_FAILED, "MPI did not start");
}

/* The user's own settings stay. */
static rg_status start_alone(int level) {
    char **before = NULL;
    RG_TRY(list_environment(&before));
    /* In a step, an Open MPI without Slurm's PMI would abort. */
    for (char **entry = before; *entry; entry++)
        if (starts_with(*entry, "SLURM_"))
            unset(*entry);
    /* It would also spend a quarter of a second on finding networks. */
    (void)setenv("OMPI_MCA_pml", "ob1", 0);
    (void)setenv("OMPI_MCA_btl", "self", 0);
    (void)setenv("HWLOC_PLUGINS_PATH", "", 0);
    rg_status status = start(level);
    if (status == RG_OK)
        status = restore_environment(before);
    free((void *)before);
    return status;
}

rowgemm_status rowgemm_start_mpi(int level, bool *alone) {
    int started = 0;
    bool launched = was_launched();
    if (alone)
        *alone = !launched;
    MPI_Initialized(&started);
    if (started)
        return rowgemm_fail(ROWGEMM_BAD_INPUT, "MPI has been started already");
    return rg_public(launched ? start(level) : start_alone(level));
}
