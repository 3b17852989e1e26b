/* How a collective call starts and ends. */
#include "api/handles.h"

#include <string.h>

static bool mpi_is_running(void) {
    int started = 0, finished = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    return started && !finished;
}

rg_status rg_check_mpi(MPI_Comm comm) {
    if (!mpi_is_running())
        return rg_fail(RG_BAD_INPUT, "MPI is not running: make this call between MPI_Init_thread "
                                     "and MPI_Finalize");
    if (comm == MPI_COMM_NULL)
        return rg_fail(RG_BAD_INPUT, "the communicator is MPI_COMM_NULL");
    int joins_two_groups = 0;
    MPI_Comm_test_inter(comm, &joins_two_groups);
    if (joins_two_groups)
        return rg_fail(RG_BAD_INPUT, "the communicator is an intercommunicator");
    return RG_OK;
}

rowgemm_status rowgemm_agree(MPI_Comm comm, rowgemm_status status) {
    if (status == ROWGEMM_COMM_FAILED)
        return status;
    if (rg_check_mpi(comm) != RG_OK)
        return ROWGEMM_BAD_INPUT;
    rg_team team = {.comm = comm, .borrowed = true};
    MPI_Comm_rank(comm, &team.rank);
    MPI_Comm_size(comm, &team.size);
    return rg_public(rg_agree(&team, (rg_status)status));
}

rowgemm_status rowgemm_context_agree(rowgemm_context *context, rowgemm_status status,
                                     int64_t *count) {
    RG_ENTER_ON_HOST(context, NULL);
    if (status == ROWGEMM_COMM_FAILED)
        return status;
    return rg_outcome(context, rg_agree_sum(&context->team, (rg_status)status,
                                            count ? count : &(int64_t){0}, NULL, 1));
}

void rg_set_budget(rowgemm_context *context, const rowgemm_options *options) {
    bool own = options && options->memory != RG_AUTO;
    context->backend->budget_bytes = own ? options->memory : context->setup.budget_bytes;
}

bool rg_enter(rowgemm_context *context, const char *call) {
    if (context->ready)
        rg_set_budget(context, NULL);
    rg_require_alike(&context->team, RG_ARGUMENT_CALL, call, strlen(call));
    return !context->closed && mpi_is_running();
}

rowgemm_status rg_refuse_call(rowgemm_context *context, const char *missing) {
    if (context && context->closed)
        return rowgemm_fail(ROWGEMM_BAD_INPUT, "the context has been destroyed");
    if (context && !mpi_is_running())
        return rg_public(rg_check_mpi(MPI_COMM_NULL));
    rg_status status =
        context && !missing
            ? rg_fail(RG_BAD_INPUT,
                      "this call needs a backend: rowgemm_context_finish must succeed first")
            : rg_fail(RG_BAD_INPUT, "%s is NULL", missing ? missing : "the context");
    context = context ? context : rg_only_context();
    /* To the other ranks this is another call than theirs, so they go no further. */
    if (!context || !rg_enter(context, __func__))
        return rg_public(status);
    return rg_outcome(context, rg_agree(&context->team, status));
}

rowgemm_status rg_outcome(rowgemm_context *context, rg_status status) {
    rg_warnings *warnings = &context->warnings;
    int count = status == RG_OK ? warnings->count : warnings->shared;
    for (int i = 0; i < count && context->warn; i++)
        context->warn(context->warn_user, warnings->texts[i]);
    warnings->count = warnings->shared = 0;
    context->team.diverged = false;
    /* Once the ranks have lost contact, that matters most. */
    return context->team.broken ? ROWGEMM_COMM_FAILED : rg_public(status);
}

void rg_require_same_handle(rowgemm_context *context, int64_t number) {
    rg_require_alike(&context->team, RG_ARGUMENT_HANDLES, &number, sizeof number);
}

void rg_require_same_name(rowgemm_context *context, const char *name) {
    rg_require_alike(&context->team, RG_ARGUMENT_NAMES, name, name ? strlen(name) + 1 : 0);
}
