/* A context's life, and what callers may ask of it. */
#include "api/setup.h"
#include "core/memory.h"
#include "dist/comm/nodes.h"
#include "gpu/gpu.h"

#include <stdlib.h>

/* For calls whose arguments lead to no context. */
static rowgemm_context *open_contexts;
static pthread_mutex_t open_contexts_lock = PTHREAD_MUTEX_INITIALIZER;

static void set_open(rowgemm_context *context, bool open) {
    pthread_mutex_lock(&open_contexts_lock);
    rowgemm_context **link = &open_contexts;
    while (*link && *link != context)
        link = &(*link)->next_open;
    *link = open ? context : context->next_open;
    context->closed = !open;
    pthread_mutex_unlock(&open_contexts_lock);
}

rowgemm_context *rg_only_context(void) {
    pthread_mutex_lock(&open_contexts_lock);
    rowgemm_context *only = open_contexts;
    if (only && (only->next_open || !pthread_equal(only->maker, pthread_self())))
        only = NULL;
    pthread_mutex_unlock(&open_contexts_lock);
    return only;
}

/* The tables with an item for each rank follow the context, so they need no freeing. */
static rg_status allocate(rg_team *team, rowgemm_context **created) {
    size_t tables = (size_t)team->size * (sizeof(rowgemm_peer) + sizeof *team->sent_to);
    RG_TRY(rg_host_alloc_zeroed(1, sizeof **created + tables, created, "a context"));
    (*created)->peers = (rowgemm_peer *)(*created + 1);
    team->sent_to = (int64_t *)((*created)->peers + team->size);
    return RG_OK;
}

/* `wanted` is false if the caller gave no place for the context. */
static rg_status create(MPI_Comm comm, void *stream, const rowgemm_options *options, bool wanted,
                        rowgemm_context **created) {
    RG_TRY(rg_check_mpi(comm));
    rg_team team = {.timeout_seconds = options->timeout};
    MPI_Comm_rank(comm, &team.rank);
    MPI_Comm_size(comm, &team.size);
    MPI_Request request = MPI_REQUEST_NULL;
    RG_TRY(rg_team_wait(&team, MPI_Comm_idup(comm, &team.comm, &request), 1, &request));
    MPI_Comm_set_errhandler(team.comm, MPI_ERRORS_RETURN);

    rg_status status = wanted ? allocate(&team, created)
                              : rg_fail(RG_BAD_INPUT, "the place for the context is NULL");
    status = rg_agree(&team, status);
    rowgemm_context *context = *created;
    if (!context) {
        if (!team.broken)
            MPI_Comm_free(&team.comm);
        return status;
    }
    context->team = team;
    context->team.warnings = &context->warnings;
    context->node = MPI_COMM_NULL;
    context->references = 1;
    context->maker = pthread_self();
    set_open(context, true);
    RG_TRY(status);
    /* MPI has no form of this with a time-out, but the agreement has shown all ranks to be here. */
    if (MPI_Comm_split_type(team.comm, MPI_COMM_TYPE_SHARED, team.rank, MPI_INFO_NULL,
                            &context->node) != MPI_SUCCESS) {
        context->team.broken = true;
        return rg_fail(RG_COMM_FAILED, "MPI could not find the ranks on this host");
    }
    RG_TRY(rg_nodes_find(&context->team, rg_first_rank_of(&context->team, context->node)));
    return rg_set_up_host(context, stream, options);
}

static rowgemm_status create_then(rg_status (*next)(rowgemm_context *), MPI_Comm comm, void *stream,
                                  const rowgemm_options *options, rowgemm_context **context) {
    rowgemm_context *made = NULL;
    rg_status status = create(comm, stream, rg_options_or_defaults(options), context, &made);
    if (status == RG_OK)
        status = next(made);
    if (context)
        *context = status == RG_OK ? made : NULL;
    if (status == RG_OK || !made)
        return rg_public(status);
    rowgemm_status outcome = rg_outcome(made, status);
    rowgemm_context_destroy(made);
    return outcome;
}

rowgemm_status rowgemm_context_create(MPI_Comm comm, void *stream, const rowgemm_options *options,
                                      rowgemm_context **context) {
    return create_then(rg_set_up_finish, comm, stream, options, context);
}

rowgemm_status rowgemm_context_begin(MPI_Comm comm, void *stream, const rowgemm_options *options,
                                     rowgemm_context **context) {
    return create_then(rg_set_up_start, comm, stream, options, context);
}

rowgemm_status rowgemm_context_finish(rowgemm_context *context) {
    RG_ENTER_IF(context, NULL, context->ready || context->unfinished);
    rg_status status = rg_agree(&context->team, RG_OK);
    if (status == RG_OK && context->unfinished)
        status = rg_set_up_finish(context);
    return rg_outcome(context, status);
}

/* Closes what takes all ranks to close, so that the other destroy calls can stay local. */
void rowgemm_context_destroy(rowgemm_context *context) {
    if (!context)
        return;
    set_open(context, false);
    rg_set_up_release(context);
    int finished = 0;
    MPI_Finalized(&finished);
    context->team.broken |= finished;
    if (context->transport) {
        context->transport->outlasts_close = true;
        context->transport->close(context->transport);
    }
    if (!context->team.broken) {
        if (context->node != MPI_COMM_NULL)
            MPI_Comm_free(&context->node);
        MPI_Comm_free(&context->team.comm);
    }
    rg_context_release(context);
}

void rg_context_release(rowgemm_context *context) {
    if (--context->references > 0)
        return;
    if (context->backend)
        context->backend->memory->close(context->backend);
    if (context->team.host)
        context->team.host->memory->close(context->team.host);
    free(context->transport);
    rg_nodes_release(&context->team);
    rg_contents_release(&context->contents_held);
    free(context);
}

const rowgemm_setup *rowgemm_context_setup(const rowgemm_context *context) {
    return context ? &context->setup : NULL;
}

const rowgemm_statistics *rowgemm_context_statistics(const rowgemm_context *context) {
    return context ? &context->statistics : NULL;
}

void rowgemm_interrupt(rowgemm_context *context) {
    if (!context)
        return;
    context->team.interrupted = 1;
    rg_writer *writer = context->writer;
    if (writer)
        rg_writer_abandon(writer);
}

void rowgemm_clear_interrupt(rowgemm_context *context) {
    if (context)
        context->team.interrupted = 0;
}

void rowgemm_context_set_progress(rowgemm_context *context, rowgemm_progress *progress,
                                  void *user) {
    if (!context)
        return;
    context->progress = progress;
    context->progress_user = user;
}

void rowgemm_context_set_warning(rowgemm_context *context,
                                 void (*warning)(void *user, const char *message), void *user) {
    if (!context)
        return;
    context->warn = warning;
    context->warn_user = user;
    (void)rg_outcome(context, RG_OK); /* hands over those of rowgemm_context_create */
}

void rg_phase_begin(rowgemm_context *context, const char *phase) {
    if (context->progress)
        context->progress(context->progress_user, phase, 0);
    rg_gpu_range_push(phase);
}

void rg_phase_end(void) {
    rg_gpu_range_pop();
}
