/* Suggests reordering when a product's ranks fetch most of its right operands. */
#ifndef ROWGEMM_CLI_ADVICE_H
#define ROWGEMM_CLI_ADVICE_H

#include "cli/request.h"

/* The rows of all operands but the first; 0 if any operand has been reordered already. */
int64_t cli_rows_to_reorder(const cli_request *request, rowgemm_matrix *const operands[]);

/* `rows` is what that gave, and `fetched` is the sum over the ranks. */
void cli_suggest_reordering(int64_t rows, int64_t fetched, int64_t ranks);

#endif
