/* The command's own steps among all ranks. Each waits no longer than --timeout, and after
 * ROWGEMM_COMM_FAILED only MPI_Abort is safe. */
#ifndef ROWGEMM_CLI_RANKS_H
#define ROWGEMM_CLI_RANKS_H

#include "cli/request.h"

/* Comes first. Sets the request's rank, ranks and launch_seconds; it must outlast the calls below.
 */
bool cli_start_mpi(cli_request *request);

/* As rowgemm_agree, which has no time-out. */
rowgemm_status cli_agree(rowgemm_status status);
/* Fails on every rank unless each has the memory that it asked for. */
rowgemm_status cli_agree_allocated(bool allocated, const char *what);
/* Fails unless all ranks were asked for the same steps. The library compares their arguments. */
rowgemm_status cli_agree_on_request(const cli_command *command);

/* Replaces each value by its combination over the ranks. */
rowgemm_status cli_combine(void *values, int count, MPI_Datatype type, MPI_Op how);
/* Rank 0 gets `bytes` from each rank in `all`. */
rowgemm_status cli_gather(const char *mine, int bytes, char *all);

#endif
