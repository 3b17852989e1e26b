/* Reads a multiply's operands and mask, each matrix once, by however many names. */
#ifndef ROWGEMM_CLI_INPUTS_H
#define ROWGEMM_CLI_INPUTS_H

#include "cli/cli.h"

typedef struct cli_inputs {
    int count;
    rowgemm_matrix **matrices; /* the operands, then the mask or NULL */
    int *firsts;               /* for each, the first that is the same matrix */
} cli_inputs;

/* Collective. Appends the items of the report's "inputs" to `described`. Release the inputs even
 * after a failure. */
rowgemm_status cli_read_inputs(const cli_request *request, rowgemm_context *context,
                               json_t *described, cli_inputs *inputs);
void cli_release_inputs(cli_inputs *inputs);

#endif
