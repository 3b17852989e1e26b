#include "apps/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct label {
    char text[256];
} label;

typedef struct fault {
    bool found; /* in this rank's rows */
    label row, column;
    double value;
} fault;

/* Collective. A rank that has found nothing passes -1. */
static label describe(rg_job *job, const rowgemm_matrix *matrix, rowgemm_axis axis, int64_t index) {
    char **names = NULL;
    label made;
    RG_DO(job, rowgemm_matrix_get_names(matrix, axis, index < 0 ? 0 : index, index >= 0, &names));
    if (names && *names)
        (void)snprintf(made.text, sizeof made.text, "\"%.200s\"", *names);
    else
        (void)snprintf(made.text, sizeof made.text, "%" PRId64 "%s", index,
                       axis == ROWGEMM_COLUMNS ? " (counting from 0)" : "");
    free((void *)names);
    return made;
}

/* Looks for a value that is not finite or is under `least`, among those that rank first in their
 * rows by `keep`. Only those leave the backend. A NaN always ranks first. */
static fault find_fault(rg_job *job, rowgemm_matrix *matrix, const char *keep, double least) {
    rowgemm_matrix *firsts = rg_job_select(job, matrix, RG_WORDS("top-k", "1", "keep", keep));
    rg_replace(&firsts, rg_job_select(job, firsts, RG_WORDS("type", "f64")));
    rowgemm_block block = rg_job_look_at(job, &firsts);
    const double *values = block.values;
    int64_t entry = 0, row = -1, column = -1;
    while (entry < block.nnz && isfinite(values[entry]) && values[entry] >= least)
        entry++;
    fault first = {.found = entry < block.nnz};
    if (first.found) {
        for (row = block.first_row; block.offsets[row - block.first_row + 1] <= entry;)
            row++;
        column = block.labels ? block.labels[block.columns[entry]] : block.columns[entry];
        first.value = values[entry];
    }
    first.row = describe(job, matrix, ROWGEMM_ROWS, row);
    first.column = describe(job, matrix, ROWGEMM_COLUMNS, column);
    rowgemm_matrix_destroy(firsts);
    return first;
}

void rg_check_weights(rg_job *job, rowgemm_matrix *graph) {
    if (*rowgemm_matrix_type(graph) == 'c')
        rg_job_fail(job, ROWGEMM_BAD_INPUT, "clustering needs real weights, and these are complex");
    for (const char *const *keep = RG_WORDS("smallest", "largest"); *keep; keep++) {
        fault edge = find_fault(job, graph, *keep, 0);
        if (edge.found)
            rg_job_fail(job, ROWGEMM_BAD_INPUT,
                        "the edge from %s to %s has the weight %g; clustering needs weights that "
                        "are finite and not negative",
                        edge.row.text, edge.column.text, edge.value);
    }
}

void rg_check_finite(rg_job *job, rowgemm_matrix *matrix, const char *what) {
    if (*rowgemm_matrix_type(matrix) != 'f')
        return;
    fault entry = find_fault(job, matrix, "magnitude", -INFINITY);
    if (entry.found)
        rg_job_fail(job, ROWGEMM_BAD_INPUT,
                    "%s has %g in row %s, column %s; similarities need finite values", what,
                    entry.value, entry.row.text, entry.column.text);
}
