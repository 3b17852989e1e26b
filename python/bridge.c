/* The few things that the Python package cannot do through ctypes: MPI's handles and constants
 * differ between MPIs, and Python runs no signal handler while a call is in progress. */
#include "rowgemm.h"

#include <signal.h>
#include <stddef.h>

/* `started` says whether this call started MPI. */
rowgemm_status rowgemm_bridge_start(bool *started);
void rowgemm_bridge_stop(void);
/* `comm` is a communicator's Fortran handle, or NULL for this process alone. */
rowgemm_status rowgemm_bridge_open(const MPI_Fint *comm, const rowgemm_options *options,
                                   rowgemm_context **context);
/* Between these two, SIGINT interrupts the context. The second says whether one came. */
void rowgemm_bridge_watch(rowgemm_context *context);
bool rowgemm_bridge_unwatch(void);

rowgemm_status rowgemm_bridge_start(bool *started) {
    int running = 0;
    MPI_Initialized(&running);
    *started = !running;
    /* The most that an mpi4py which is imported later could want. */
    return running ? ROWGEMM_OK : rowgemm_start_mpi(MPI_THREAD_MULTIPLE, NULL);
}

void rowgemm_bridge_stop(void) {
    int finished = 0;
    MPI_Finalized(&finished);
    if (!finished)
        MPI_Finalize();
}

rowgemm_status rowgemm_bridge_open(const MPI_Fint *comm, const rowgemm_options *options,
                                   rowgemm_context **context) {
    int running = 0;
    MPI_Initialized(&running);
    if (!running)
        return rowgemm_fail(ROWGEMM_BAD_INPUT, "mpi4py uses another MPI than the one that rowgemm "
                                               "was built with; build both with the same mpicc");
    return rowgemm_context_create(comm ? MPI_Comm_f2c(*comm) : MPI_COMM_SELF, NULL, options,
                                  context);
}

static rowgemm_context *_Atomic watched;
static volatile sig_atomic_t caught;
static struct sigaction before;

static void interrupt(int signal_number) {
    (void)signal_number;
    caught = 1;
    rowgemm_interrupt(watched);
}

void rowgemm_bridge_watch(rowgemm_context *context) {
    caught = 0;
    if (sigaction(SIGINT, NULL, &before) != 0 || before.sa_handler == SIG_IGN ||
        before.sa_handler == SIG_DFL)
        return;
    watched = context;
    (void)sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART},
                    NULL);
}

bool rowgemm_bridge_unwatch(void) {
    if (watched)
        (void)sigaction(SIGINT, &before, NULL);
    watched = NULL;
    return caught;
}
