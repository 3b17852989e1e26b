#include "cli/survey.h"

#include "cli/ranks.h"

#include <math.h>

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* A character is about twice as tall as it is wide, so a square matrix fills the plot. */
static void size_plot(double rows, double cols, cli_survey *survey) {
    if (rows == 0 || cols == 0)
        return;
    double longer = fmax(rows, cols);
    survey->spy_rows = (int)fmin(rows, ceil(CLI_SPY_ROWS * rows / longer));
    survey->spy_cols = (int)fmin(cols, ceil(CLI_SPY_COLS * cols / longer));
}

static int cell_of(int64_t index, int64_t extent, int cells) {
    return (int)((__int128)index * cells / extent);
}

static void survey_block(rowgemm_matrix *matrix, cli_survey *survey) {
    rowgemm_block block = rowgemm_matrix_block(matrix);
    int64_t rows = rowgemm_matrix_rows(matrix);
    double cells_a_column = survey->spy_cols / (double)larger(1, rowgemm_matrix_cols(matrix));
    for (int64_t i = 0; i < block.rows; i++) {
        int64_t row = block.first_row + i;
        int64_t length = block.offsets[i + 1] - block.offsets[i];
        survey->rows_in_class[length ? 64 - __builtin_clzll((uint64_t)length) : 0]++;
        survey->longest_row = larger(survey->longest_row, length);
        survey->shortest_row = -larger(-survey->shortest_row, -length);
        int64_t *cells = survey->spy[cell_of(row, rows, survey->spy_rows)];
        for (int64_t e = block.offsets[i]; e < block.offsets[i + 1]; e++) {
            int64_t column = block.labels ? block.labels[block.columns[e]] : block.columns[e];
            survey->lower_bandwidth = larger(survey->lower_bandwidth, row - column);
            survey->upper_bandwidth = larger(survey->upper_bandwidth, column - row);
            int cell = (int)((double)column * cells_a_column);
            cells[cell < survey->spy_cols ? cell : survey->spy_cols - 1]++;
        }
    }
}

static rowgemm_status combine(void *values, int count, MPI_Op how) {
    return cli_combine(values, count, MPI_INT64_T, how);
}

rowgemm_status cli_take_survey(rowgemm_matrix *matrix, cli_survey *survey) {
    int64_t rows = rowgemm_matrix_rows(matrix);
    *survey = (cli_survey){.shortest_row = rows > 0 ? INT64_MAX : 0};
    size_plot((double)rows, (double)rowgemm_matrix_cols(matrix), survey);
    survey_block(matrix, survey);
    CLI_TRY(combine(&survey->shortest_row, 1, MPI_MIN));
    CLI_TRY(combine(&survey->longest_row, 1, MPI_MAX));
    CLI_TRY(combine(&survey->lower_bandwidth, 1, MPI_MAX));
    CLI_TRY(combine(&survey->upper_bandwidth, 1, MPI_MAX));
    CLI_TRY(combine(survey->rows_in_class, CLI_LENGTH_CLASSES, MPI_SUM));
    return combine(survey->spy, CLI_SPY_ROWS * CLI_SPY_COLS, MPI_SUM);
}
