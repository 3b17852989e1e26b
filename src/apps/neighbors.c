/* Nearest neighbours, as the product X Y^T with each row pruned to its largest entries. */
#include "apps/values.h"

#include <inttypes.h>
#include <string.h>

static bool is_metric(const rg_job *job, const char *metric) {
    return strcmp(rg_job_given(job, "metric", "cosine"), metric) == 0;
}

static bool has_type(const rowgemm_matrix *matrix, const char *type) {
    return strcmp(rowgemm_matrix_type(matrix), type) == 0;
}

/* Cosines and Jaccard indices are fractions, whatever the rows hold. */
static const char *choose_type(const rg_job *job, const rowgemm_matrix *x,
                               const rowgemm_matrix *y) {
    const char *type = rg_job_given(job, "type", "auto");
    if (is_metric(job, "dot") || strcmp(type, "auto") != 0)
        return type;
    return has_type(x, "f32") && has_type(y, "f32") ? "f32" : "f64";
}

static void check(rg_job *job, const rowgemm_matrix *x, const rowgemm_matrix *y, const char *type) {
    if (!rg_job_given(job, "top-k", NULL))
        rg_job_fail(job, ROWGEMM_BAD_INPUT, "top-k must say how many neighbours a row gets");
    if (rowgemm_matrix_cols(x) != rowgemm_matrix_cols(y))
        rg_job_fail(job, ROWGEMM_BAD_INPUT,
                    "rows of %" PRId64 " columns cannot be compared with rows of %" PRId64,
                    rowgemm_matrix_cols(x), rowgemm_matrix_cols(y));
    if (*rowgemm_matrix_type(x) == 'c' || *rowgemm_matrix_type(y) == 'c' || *type == 'c')
        rg_job_fail(job, ROWGEMM_BAD_INPUT, "complex similarities have no order to rank them by");
    if (!is_metric(job, "dot") && *type != 'f')
        rg_job_fail(job, ROWGEMM_BAD_INPUT, "the metric %s needs the type f32 or f64, not %s",
                    rg_job_given(job, "metric", "cosine"), type);
}

/* The rows whose dot products the metric is made of: of length 1 for a cosine, and all ones for a
 * Jaccard index. A stored zero would make neighbours of rows that share nothing. */
static rowgemm_matrix *prepare_rows(rg_job *job, rowgemm_matrix *rows, const char *type) {
    return rg_job_select(job, rows,
                         RG_WORDS("type", type, "drop", "0", "normalize",
                                  is_metric(job, "cosine") ? "2-norm" : NULL, "power",
                                  is_metric(job, "jaccard") ? "0" : NULL));
}

static void set_sizes(rg_job *job, rowgemm_product *product, rowgemm_matrix *x, rowgemm_matrix *y) {
    rowgemm_matrix *rows = rg_job_reduce(job, x, "sum");
    rowgemm_matrix *cols = y == x ? NULL : rg_job_reduce(job, y, "sum");
    RG_DO(job, rowgemm_product_set_sizes(product, rows, cols ? cols : rows));
    rowgemm_matrix_destroy(cols);
    rowgemm_matrix_destroy(rows);
}

static rowgemm_product *prepare(rg_job *job, rowgemm_matrix *x, rowgemm_matrix *y) {
    rowgemm_product *product = NULL;
    bool itself = !y;
    y = itself ? x : y;
    const char *type = choose_type(job, x, y);
    check(job, x, y, type);
    /* A NaN would rank first for every row that shares a column with its own. */
    rg_check_finite(job, x, "X");
    if (y != x)
        rg_check_finite(job, y, "Y");
    rowgemm_matrix *left = prepare_rows(job, x, type);
    rowgemm_matrix *right = y == x ? left : prepare_rows(job, y, type);
    rg_job_use(job, RG_WORDS("type", type, "transpose-b", "true", "keep", "largest", "no-diagonal",
                             itself ? "true" : "false"));
    rg_job_pass_on(job,
                   RG_WORDS("top-k", "at-least", "partition", "local-rows", "verify", "format",
                            "binsparse-version", "provenance", "checkpoint", "checkpoint-every"));
    RG_DO(job, rowgemm_prepare(2, (rowgemm_matrix *[]){left, right}, NULL, job->options, &product));
    if (is_metric(job, "jaccard"))
        set_sizes(job, product, left, right);
    if (right != left)
        rowgemm_matrix_destroy(right);
    rowgemm_matrix_destroy(left);
    return product;
}

rowgemm_status rowgemm_prepare_neighbors(rowgemm_matrix *x, rowgemm_matrix *y,
                                         const rowgemm_options *options,
                                         rowgemm_product **product) {
    rg_job job = rg_job_begin(x, options, product ? NULL : "the place for the product");
    rowgemm_product *made = prepare(&job, x, y);
    if (job.status != ROWGEMM_OK)
        rowgemm_product_destroy(made);
    if (product)
        *product = job.status == ROWGEMM_OK ? made : NULL;
    return rg_job_end(&job);
}

rowgemm_status rowgemm_neighbors(rowgemm_matrix *x, rowgemm_matrix *y,
                                 const rowgemm_options *options, rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    rg_job job = rg_job_begin(x, options, c ? NULL : "the place for the result");
    rowgemm_product *product = prepare(&job, x, y);
    RG_DO(&job, rowgemm_product_multiply(product, c));
    rowgemm_product_destroy(product);
    return rg_job_end(&job);
}
