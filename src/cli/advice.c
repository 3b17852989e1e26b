#include "cli/advice.h"

/* With many ranks, each needs little of B even in a random order, yet B moves many times over. */
enum { MANY_TIMES = 8, FEW_ROWS = 256 };

int64_t cli_rows_to_reorder(const cli_request *request, rowgemm_matrix *const operands[]) {
    int64_t rows = 0;
    for (int i = 0; i < request->operand_count; i++) {
        bool transposed = i == request->operand_count - 1 && cli_switch(request, "transpose-b");
        if (rowgemm_matrix_is_reordered(operands[i], ROWGEMM_ROWS))
            return 0;
        if (i > 0)
            rows += (transposed ? rowgemm_matrix_cols : rowgemm_matrix_rows)(operands[i]);
    }
    return rows;
}

void cli_suggest_reordering(int64_t rows, int64_t fetched, int64_t ranks) {
    if (rows < FEW_ROWS || ranks == 1)
        return;
    double times = (double)fetched / (double)rows;
    if (2 * times > (double)(ranks - 1) || times > MANY_TIMES)
        printf(
            "advice     the ranks fetch each row of B %.1f times; `rowgemm reorder` may cut that\n",
            times);
}
