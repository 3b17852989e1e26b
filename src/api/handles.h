/* What the public handles hold. */
#ifndef RG_API_HANDLES_H
#define RG_API_HANDLES_H

#include "api/options.h"
#include "core/clock.h"
#include "dist/comm/transport.h"
#include "dist/matrix/import.h"
#include "io/read.h"
#include "io/write.h"

#include <pthread.h>

typedef struct rg_unfinished rg_unfinished;

struct rowgemm_context {
    rg_team team;
    MPI_Comm node; /* the ranks on this host */
    rg_backend *backend;
    rg_transport *transport;
    rg_unfinished *unfinished; /* until rowgemm_context_finish */
    bool ready;                /* it has a backend and a transport */
    rg_writer *_Atomic writer; /* the unfinished output, for rowgemm_interrupt */
    rowgemm_progress *progress;
    void *progress_user;
    void (*warn)(void *user, const char *message);
    void *warn_user;
    rg_warnings warnings;

    int references; /* the caller's, and one for each matrix and product */
    bool closed;    /* the caller has destroyed it, and only the backend's memory is left */
    /* Matrices and products are numbered as they are made, so that ranks can compare handles. */
    int64_t handles_made;
    pthread_t maker;
    rowgemm_context *next_open;

    /* What the caller gets pointers to, each followed by what it points to in turn. */
    rowgemm_setup setup;
    char host[MPI_MAX_PROCESSOR_NAME], gpu_uuid[48];
    char fallback_reason[RG_MESSAGE_BYTES], transport_reason[RG_MESSAGE_BYTES];
    rowgemm_statistics statistics;
    rowgemm_phase phases[RG_PHASE_COUNT];
    rowgemm_kernel_use kernels[RG_MAX_KERNELS_NOTED];
    rowgemm_peer *peers; /* room for every rank */
    rowgemm_contents contents;
    rg_contents contents_held;
};

/* A matrix's arrays, which prepared products share with its handle until that changes them. */
typedef struct rg_storage {
    rg_matrix matrix;
    rg_lent lent;
    int references;
    bool spoiled; /* it is shared and may have been written, as there was no memory for a copy */
} rg_storage;

struct rowgemm_matrix {
    rowgemm_context *context;
    int64_t number;
    rg_storage *storage;
    bool exposed;      /* the caller has the values' address, and may write there at any time */
    bool of_plan;      /* a plan's result: the plan owns the handle and the storage */
    bool caller_split; /* the caller chose the row blocks, so "auto" leaves them be */
    rg_given_order given;
    rg_axes axes;

    rowgemm_source source; /* zeros unless it was read; points into the next */
    rg_source source_held;
    char name[400]; /* that it was read by, for messages; or empty */
};

/* Every collective call starts with RG_ENTER, and leaves through rg_outcome. `context` may be NULL.
 * `missing` names an argument that is wrongly NULL, or is NULL itself.
 * The call's first collective step must be an agreement, which compares the ranks' arguments. */
#define RG_ENTER(context, missing) RG_ENTER_IF(context, missing, (context)->ready)
/* For a call that needs no backend, and so may come before rowgemm_context_finish. */
#define RG_ENTER_ON_HOST(context, missing) RG_ENTER_IF(context, missing, true)
#define RG_ENTER_IF(context, missing, ready)                                                       \
    do {                                                                                           \
        const char *rg_missing = (missing);                                                        \
        if (rg_missing || !(context) || !(ready) || !rg_enter(context, __func__))                  \
            return rg_refuse_call(context, rg_missing);                                            \
    } while (0)

/* The halves of RG_ENTER. The first is false if the context cannot be used. */
bool rg_enter(rowgemm_context *context, const char *call);
rowgemm_status rg_refuse_call(rowgemm_context *context, const char *missing);

/* Gives the backend the budget of the call that is starting: that of its options, which may be
 * NULL, or else the context's. RG_ENTER starts with the context's. */
void rg_set_budget(rowgemm_context *context, const rowgemm_options *options);

/* Ends a collective call: hands over its warnings, and gives what it returns. */
rowgemm_status rg_outcome(rowgemm_context *context, rg_status status);
/* Likewise for one that makes a text, which is freed after a failure. */
rowgemm_status rg_text_outcome(rowgemm_context *context, rg_status status, char **json);

/* Local. These add to what the call's first agreement compares. Pointers may be NULL. */
void rg_require_same_handle(rowgemm_context *context, int64_t number);
void rg_require_same_name(rowgemm_context *context, const char *name);

/* Fails unless MPI is running and `comm` is an ordinary communicator. */
rg_status rg_check_mpi(MPI_Comm comm);

/* The process's only open context, if this thread made it; else NULL. */
rowgemm_context *rg_only_context(void);
/* Drops a reference. The last one frees the backend. */
void rg_context_release(rowgemm_context *context);

/* Local. Gives a product what `matrix` holds now, safe from later changes. `pattern_only` says that
 * its values will not be read. */
rg_status rg_storage_keep(const rowgemm_matrix *matrix, bool pattern_only, rg_storage **kept);
/* Local; accepts NULL. */
void rg_storage_release(rg_storage *storage);
/* Local. Call before values are written, so that products keep the old ones. */
rg_status rg_storage_unshare(rowgemm_matrix *matrix);

/* Collective. Agrees on `status`, then wraps `matrix` in a handle or releases it. */
rg_status rg_matrix_wrap(rowgemm_context *context, rg_status status, rg_matrix *matrix,
                         rowgemm_matrix **handle);

/* Its local halves, for a caller with an agreement of its own between them. The second follows the
 * first however that went. */
rg_status rg_handle_reserve(rowgemm_matrix **handle);
rg_status rg_handle_fill(rowgemm_context *context, rg_status status, rg_matrix *matrix,
                         rowgemm_matrix **handle);

/* The backend for ROWGEMM_DEVICE, if it has a device; the host's for ROWGEMM_HOST. */
rg_status rg_home_at(rowgemm_context *context, rowgemm_location location, rg_backend **home);

/* Names a phase for the progress callback and for Nsight. */
void rg_phase_begin(rowgemm_context *context, const char *phase);
void rg_phase_end(void);

#endif
