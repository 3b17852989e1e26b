/* The job of a command that computes one product: read, prepare, multiply, write and report. */
#ifndef ROWGEMM_CLI_PRODUCT_H
#define ROWGEMM_CLI_PRODUCT_H

#include "cli/cli.h"

/* Collective. `matrices` are the operands, then the mask or NULL. `rows_to_reorder` is for
 * cli_suggest_reordering. */
typedef rowgemm_status cli_preparer(const cli_request *request, rowgemm_matrix *const matrices[],
                                    int64_t *rows_to_reorder, rowgemm_product **product);

/* A command's `run`. */
rowgemm_status cli_run_product(const cli_request *request, cli_preparer *prepare);

#endif
