/* Where a matrix has its entries, for rowgemm info. */
#ifndef ROWGEMM_CLI_SURVEY_H
#define ROWGEMM_CLI_SURVEY_H

#include "rowgemm.h"

enum { CLI_LENGTH_CLASSES = 33, CLI_SPY_ROWS = 32, CLI_SPY_COLS = 64 };

typedef struct cli_survey {
    int64_t shortest_row, longest_row;
    int64_t lower_bandwidth, upper_bandwidth;
    /* Class 0 is the empty rows; class k has from 2^(k-1) to 2^k - 1 entries. */
    int64_t rows_in_class[CLI_LENGTH_CLASSES];
    int spy_rows, spy_cols; /* the part of `spy` that is used */
    int64_t spy[CLI_SPY_ROWS][CLI_SPY_COLS];
} cli_survey;

/* Collective. The matrix is on the host. */
rowgemm_status cli_take_survey(rowgemm_matrix *matrix, cli_survey *survey);

#endif
