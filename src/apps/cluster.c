/* Markov clustering. Row i of the flow has the chances of where a walk from vertex i ends. A step
 * squares the flow, prunes it, and inflates it, which favours the likely ends, until each row has
 * equal chances on the attractors of its cluster. The rules and defaults are those of mcl. */
#include "apps/attractors.h"
#include "apps/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STEPS = 10000, FEW_RECOVERED = 8 /* one row in that many */ };
static const double CHAOS_LIMIT = 1e-4;

/* One number for each of this rank's rows, on the host. */
typedef struct numbers {
    rowgemm_matrix *vector;
    rowgemm_block block;
    bool single;
} numbers;

static numbers take(rg_job *job, rowgemm_matrix *vector) {
    rowgemm_block block = rg_job_look_at(job, &vector);
    return (numbers){vector, block, strcmp(rowgemm_matrix_type(vector), "f32") == 0};
}

static double at(const numbers *list, int64_t row) {
    const void *values = list->block.values;
    return list->single ? ((const float *)values)[row] : ((const double *)values)[row];
}

/* The identity's pattern, cut like `sums`, in the rows whose sums are 0 or under `least`. */
static rowgemm_matrix *diagonal_where(rg_job *job, const numbers *sums, double least) {
    int64_t rows = sums->block.rows, count = 0;
    int64_t *offsets = rg_job_allocate(job, rows + 1, sizeof *offsets);
    int64_t *columns = rg_job_allocate(job, rows, sizeof *columns);
    for (int64_t row = 0; offsets && columns && row < rows; row++) {
        if (at(sums, row) < least || at(sums, row) == 0)
            columns[count++] = sums->block.first_row + row;
        offsets[row + 1] = count;
    }
    rowgemm_csr csr = {.rows = rows,
                       .cols = rowgemm_matrix_rows(sums->vector),
                       .offsets = offsets,
                       .columns = columns,
                       .type = "bool",
                       .offset_bytes = sizeof *offsets,
                       .column_bytes = sizeof *columns};
    rowgemm_matrix *diagonal = NULL;
    RG_DO(job, rowgemm_matrix_from_csr(job->context, &csr, &diagonal));
    free(columns);
    free(offsets);
    return diagonal;
}

/* An edge goes both ways, and each vertex gets a loop as heavy as its heaviest edge. `vertices` is
 * a vector with their names. */
static rowgemm_matrix *first_flow(rg_job *job, rowgemm_matrix *graph, const char *type,
                                  rowgemm_matrix **vertices) {
    rowgemm_matrix *flow = NULL;
    rg_job_use(job, RG_WORDS("type", "f64"));
    RG_DO(job, rowgemm_transpose(graph, job->options, &flow));
    rg_replace(&flow, rg_job_unite(job, flow, graph, RG_WORDS("type", "f64")));
    rg_replace(
        &flow,
        rg_job_select(job, flow, RG_WORDS("no-diagonal", "true", "drop", "0", "normalize", "max")));
    numbers heaviest = take(job, rg_job_reduce(job, flow, "max"));
    *vertices = heaviest.vector;
    /* Without names or an order, no step aligns anything. */
    RG_DO(job, rowgemm_matrix_copy_axis(flow, ROWGEMM_ROWS, NULL, ROWGEMM_ROWS));
    RG_DO(job, rowgemm_matrix_copy_axis(flow, ROWGEMM_COLUMNS, NULL, ROWGEMM_ROWS));
    rowgemm_matrix *loops = diagonal_where(job, &heaviest, 2); /* all, as each is 1 or 0 now */
    rg_replace(&flow, rg_job_unite(job, flow, loops, RG_WORDS("type", type)));
    rowgemm_matrix_destroy(loops);
    rg_replace(&flow, rg_job_select(job, flow, RG_WORDS("normalize", "sum")));
    return flow;
}

static int64_t whole(const char *text) {
    return strtoll(text, NULL, 10);
}

/* Of the square of `flow`: each row's `count` largest entries, in those rows that `rows` has on its
 * diagonal, or in all if it is NULL. Dropping zeros spares a kernel finding the pattern. */
static rowgemm_matrix *largest_of_square(rg_job *job, rowgemm_matrix *rows, rowgemm_matrix *flow,
                                         const char *count, const char *least) {
    rowgemm_matrix *operands[] = {rows, flow, flow}, *square = NULL;
    rg_job_use(job, RG_WORDS("type", rowgemm_matrix_type(flow), "drop", "0", "keep", "largest",
                             "top-k", count, "at-least", least));
    RG_DO(job, rowgemm_multiply_chain(rows ? 3 : 2, operands + !rows, NULL, job->options, &square));
    return square;
}

/* Replaces the flow by its pruned square. Rows that pruning robs of too much are multiplied again
 * to recover it. If the step before had many such, the first multiply keeps what they will want. */
static void expand(rg_job *job, rowgemm_matrix **flow, rowgemm_cluster_step *step) {
    const char *select = rg_job_given(job, "select", "1100");
    const char *recover = rg_job_given(job, "recover", "1400");
    const char *cutoff = rg_job_given(job, "cutoff", "1e-4");
    bool keeps_spare = step->rows_recovered > rowgemm_matrix_rows(*flow) / FEW_RECOVERED &&
                       whole(recover) >= whole(select);
    rowgemm_matrix *square = NULL;
    if (keeps_spare) {
        rg_replace(flow, largest_of_square(job, NULL, *flow, recover, NULL));
        square = rg_job_select(job, *flow, RG_WORDS("at-least", cutoff, "top-k", select));
    } else {
        square = largest_of_square(job, NULL, *flow, select, cutoff);
    }
    numbers left = take(job, rg_job_reduce(job, square, "sum"));
    double enough = (double)whole(rg_job_given(job, "recover-percent", "90")) / 100;
    rowgemm_matrix *robbed = diagonal_where(job, &left, enough);
    step->rows_recovered = rowgemm_matrix_nnz(robbed);
    if (step->rows_recovered > 0) {
        rg_replace(flow, keeps_spare ? rg_job_multiply(job, robbed, *flow,
                                                       RG_WORDS("type", rowgemm_matrix_type(*flow)))
                                     : largest_of_square(job, robbed, *flow, recover, NULL));
        rg_replace(&square, rg_job_unite(job, square, *flow, NULL));
    }
    rg_replace(flow, square);
    step->nnz = rowgemm_matrix_nnz(square);
    rowgemm_matrix_destroy(robbed);
    rowgemm_matrix_destroy(left.vector);
}

/* A row has converged when its chances are all equal. Its chaos, which is then 0, is how far the
 * largest exceeds the sum of their squares, times their number. `square` has rows whose largest
 * value is 1, and loses its values. */
static int64_t count_moving(rg_job *job, rowgemm_matrix *square) {
    numbers sums = take(job, rg_job_reduce(job, square, "sum"));
    numbers norms = take(job, rg_job_reduce(job, square, "2-norm"));
    RG_DO(job, rowgemm_power(square, 0));
    numbers lengths = take(job, rg_job_reduce(job, square, "sum"));
    int64_t moving = 0;
    for (int64_t row = 0; row < lengths.block.rows; row++) {
        double sum = at(&sums, row), norm = at(&norms, row) / sum;
        moving += (1 / sum - norm * norm) * at(&lengths, row) > CHAOS_LIMIT;
    }
    RG_DO(job, rowgemm_context_agree(job->context, ROWGEMM_OK, &moving));
    rowgemm_matrix_destroy(lengths.vector);
    rowgemm_matrix_destroy(norms.vector);
    rowgemm_matrix_destroy(sums.vector);
    return moving;
}

/* An empty row would count as converged, and as a cluster of its own. */
static void check_none_empty(rg_job *job, rowgemm_matrix *flow) {
    numbers sums = take(job, rg_job_reduce(job, flow, "sum"));
    int64_t row = 0;
    while (row < sums.block.rows && at(&sums, row) > 0)
        row++;
    if (row < sums.block.rows)
        rg_job_fail(job, ROWGEMM_BAD_INPUT,
                    "the option negligible drops all of a vertex's chances; lower it");
    rowgemm_matrix_destroy(sums.vector);
}

/* Dividing by the largest first keeps a high power from turning a whole row into zeros. Unlike mcl,
 * this then drops the chances that inflation has made negligible: they would take half of the next
 * step's products, and each adds under a tenth of the default cutoff to any entry. */
static void inflate(rg_job *job, rowgemm_matrix **flow, rowgemm_cluster_step *step) {
    rowgemm_matrix *square = *flow, *factors = rg_job_reduce(job, square, "max");
    RG_DO(job, rowgemm_power(factors, -1));
    RG_DO(job, rowgemm_scale(square, factors, NULL));
    *flow = rg_job_select(
        job, square, RG_WORDS("power", rg_job_given(job, "inflation", "2"), "normalize", "sum"));
    step->rows_moving = count_moving(job, square);
    rowgemm_matrix_destroy(factors);
    rowgemm_matrix_destroy(square);
    rg_replace(flow, rg_job_select(job, *flow,
                                   RG_WORDS("drop", rg_job_given(job, "negligible", "1e-5"),
                                            "normalize", "sum")));
    check_none_empty(job, *flow);
}

static void check(rg_job *job, rowgemm_matrix *graph, const char *type) {
    int64_t rows = rowgemm_matrix_rows(graph), cols = rowgemm_matrix_cols(graph);
    if (rows != cols)
        rg_job_fail(job, ROWGEMM_BAD_INPUT,
                    "a graph's matrix is square, and this is %" PRId64 " x %" PRId64, rows, cols);
    if (rows > INT32_MAX)
        rg_job_fail(job, ROWGEMM_BAD_INPUT, "%" PRId64 " vertices are over the limit of %d", rows,
                    INT32_MAX);
    if (*type != 'f')
        rg_job_fail(job, ROWGEMM_BAD_INPUT, "chances need the type f32 or f64, not %s", type);
    rg_check_weights(job, graph);
}

/* The message's figure is only what one allocation lacked. */
static void advise_on_memory(void) {
    char message[RG_JOB_MESSAGE_BYTES];
    (void)snprintf(message, sizeof message,
                   "%.800s; a step holds a few copies of the flow, so try several times that, more "
                   "ranks, or a lower select and recover",
                   rowgemm_message());
    (void)rowgemm_fail(ROWGEMM_NO_MEMORY, message);
}

rowgemm_status rowgemm_cluster(rowgemm_matrix *graph, const rowgemm_options *options,
                               rowgemm_cluster_watcher *watcher, void *user,
                               rowgemm_matrix **clusters) {
    rg_job job = rg_job_begin(graph, options, clusters ? NULL : "the place for the clusters");
    const char *type = rg_job_given(&job, "type", "auto");
    type = strcmp(type, "auto") == 0 ? "f32" : type;
    check(&job, graph, type);
    rowgemm_matrix *vertices = NULL, *flow = first_flow(&job, graph, type, &vertices);
    rowgemm_cluster_step step = {.rows_moving = rowgemm_matrix_rows(graph)};
    while (job.status == ROWGEMM_OK && step.rows_moving > 0) {
        if (++step.number > MOST_STEPS)
            rg_job_fail(&job, ROWGEMM_BAD_INPUT,
                        "%" PRId64 " vertices have not converged after %d steps; raise inflation",
                        step.rows_moving, MOST_STEPS);
        expand(&job, &flow, &step);
        inflate(&job, &flow, &step);
        if (job.status == ROWGEMM_OK && watcher)
            watcher(user, &step);
    }
    if (job.status == ROWGEMM_NO_MEMORY)
        advise_on_memory();
    rowgemm_matrix *found = rg_clusters_of(&job, flow, vertices);
    rowgemm_matrix_destroy(flow);
    rowgemm_matrix_destroy(vertices);
    if (clusters)
        *clusters = found;
    return rg_job_end(&job);
}
