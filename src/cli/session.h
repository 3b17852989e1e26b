/* The job's one context, its warnings, and the signals that interrupt it. */
#ifndef ROWGEMM_CLI_SESSION_H
#define ROWGEMM_CLI_SESSION_H

#include "cli/request.h"

void cli_catch_signals(void);

/* Local. Checks the flags that go with --checkpoint and, if that is set, has signals save it. */
rowgemm_status cli_check_checkpoint(const cli_request *request, int runs);
/* The exit status of a job that was interrupted. */
int cli_interrupted_status(void);

/* Collective. Has outputs record the command line, the first `inputs` operands and the mask. */
rowgemm_status cli_set_provenance(const cli_request *request, int inputs);

/* Collective. Makes the job's one context, which signals interrupt and main destroys. Announces a
 * fall back to the CPU, and prints each warning once. */
rowgemm_status cli_open(const cli_request *request, rowgemm_context **context);
/* Its halves, between which matrices can be read while the GPU starts. */
rowgemm_status cli_begin(const cli_request *request, rowgemm_context **context);
rowgemm_status cli_finish(rowgemm_context *context);
/* As cli_open, for a command that never needs a GPU. */
rowgemm_status cli_open_cpu(const cli_request *request, rowgemm_context **context);

/* On rank 0, a list of the warnings so far. */
json_t *cli_warnings(void);

/* Collective. Destroys the context of cli_open, if there is one. */
void cli_close(void);

#endif
