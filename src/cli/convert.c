/* rowgemm convert. */
#include "cli/paths.h"
#include "cli/progress.h"

#include <string.h>

/* One public call, or a few, that makes a matrix from another. */
typedef rowgemm_status step(rowgemm_matrix *matrix, const rowgemm_options *options,
                            rowgemm_matrix **result);

/* Collective. Makes options that have only `name`, and the command's `align`. */
static rowgemm_status options_with(const cli_request *request, const char *name, const char *value,
                                   rowgemm_options **options) {
    rowgemm_status status = rowgemm_options_create(options);
    if (status == ROWGEMM_OK)
        status = rowgemm_options_set(*options, "align", cli_text(request, "align"));
    return cli_agree(status == ROWGEMM_OK && name ? rowgemm_options_set(*options, name, value)
                                                  : status);
}

/* Replaces the matrix by the result of a step that gets one option. */
static rowgemm_status apply(const cli_request *request, step *make, const char *name,
                            const char *value, rowgemm_matrix **matrix) {
    rowgemm_options *options = NULL;
    rowgemm_matrix *result = NULL;
    rowgemm_status status = options_with(request, name, value, &options);
    if (status == ROWGEMM_OK)
        status = make(*matrix, options, &result);
    rowgemm_options_destroy(options);
    rowgemm_matrix_destroy(*matrix);
    *matrix = result;
    return status;
}

/* Under a semiring that adds by the maximum, an edge that is there both ways, or is a loop, does
 * not count twice. */
static rowgemm_status add_transpose(rowgemm_matrix *matrix, const rowgemm_options *options,
                                    rowgemm_matrix **result) {
    rowgemm_matrix *transposed = NULL;
    if (rowgemm_matrix_rows(matrix) != rowgemm_matrix_cols(matrix) ||
        *rowgemm_matrix_type(matrix) == 'c')
        return cli_fail(
            ROWGEMM_BAD_INPUT,
            "--symmetrize needs a square matrix that is not complex, and this is %s x %s of %s",
            cli_number(rowgemm_matrix_rows(matrix)).text,
            cli_number(rowgemm_matrix_cols(matrix)).text, rowgemm_matrix_type(matrix));
    CLI_TRY(rowgemm_transpose(matrix, NULL, &transposed));
    rowgemm_status status = rowgemm_add(NULL, matrix, NULL, transposed, options, result);
    rowgemm_matrix_destroy(transposed);
    return status;
}

static rowgemm_status read_input(const cli_request *request, rowgemm_context *context,
                                 rowgemm_matrix **matrix) {
    rowgemm_options *options = NULL;
    rowgemm_status status =
        options_with(request, "skip-zeros", cli_text(request, "drop") ? "true" : "false", &options);
    if (status == ROWGEMM_OK)
        status = rowgemm_matrix_read_with(context, request->operands[0], options, matrix);
    rowgemm_options_destroy(options);
    return status;
}

static rowgemm_status transform(const cli_request *request, rowgemm_matrix **matrix) {
    const char *drop = cli_text(request, "drop"), *type = cli_text(request, "type");
    if (cli_switch(request, "original-order"))
        CLI_TRY(apply(request, rowgemm_original_order, NULL, NULL, matrix));
    if (drop)
        CLI_TRY(apply(request, rowgemm_select, "drop", drop, matrix));
    if (cli_switch(request, "symmetrize")) {
        bool pattern = strcmp(rowgemm_matrix_type(*matrix), "bool") == 0;
        CLI_TRY(
            apply(request, add_transpose, "semiring", pattern ? "or-and" : "max-times", matrix));
    }
    if (cli_switch(request, "transpose"))
        CLI_TRY(apply(request, rowgemm_transpose, NULL, NULL, matrix));
    return type ? apply(request, rowgemm_select, "type", type, matrix) : ROWGEMM_OK;
}

static rowgemm_status run(const cli_request *request) {
    const char *output = request->operands[1];
    rowgemm_context *context = NULL;
    rowgemm_matrix *matrix = NULL;
    CLI_TRY(cli_set_provenance(request, 1));
    CLI_TRY(cli_open_cpu(request, &context));
    CLI_TRY(cli_check_output(request, 1, context, output));
    CLI_TRY(read_input(request, context, &matrix));
    /* The source goes with the matrix that was read. */
    const rowgemm_source *source = rowgemm_matrix_source(matrix);
    char format[64], path[1024];
    (void)snprintf(format, sizeof format, "%s", source->format);
    (void)snprintf(path, sizeof path, "%s", source->path ? source->path : "");
    rowgemm_status status = transform(request, &matrix);
    if (status == ROWGEMM_OK)
        status = rowgemm_matrix_write(matrix, output, request->options);
    cli_progress_clear();
    if (status == ROWGEMM_OK && request->rank == 0 && !cli_switch(request, "quiet")) {
        printf("read ");
        cli_print_source(request->operands[0], format, *path ? path : NULL);
        printf("wrote %s: %s x %s, %s entries, %s\n", output,
               cli_number(rowgemm_matrix_rows(matrix)).text,
               cli_number(rowgemm_matrix_cols(matrix)).text,
               cli_number(rowgemm_matrix_nnz(matrix)).text, rowgemm_matrix_type(matrix));
    }
    rowgemm_matrix_destroy(matrix);
    return status;
}

const cli_command cli_convert = {
    .name = "convert",
    .operands = "IN OUT",
    .summary = "Write a matrix in another format",
    .examples = "  rowgemm convert A.mtx.gz A.h5\n"
                "  rowgemm convert cells.h5ad:/layers/counts counts.mtx\n"
                "  rowgemm convert links.tsv graph.h5 --symmetrize\n"
                "  mpirun -n 8 rowgemm convert gen:poisson3d,n=200 A.h5\n",
    .min_operands = 2,
    .max_operands = 2,
    .library_options = (const char *const[]){"type", "drop", "align", "format", "binsparse-version",
                                             "threads", "timeout", NULL},
    .own_options =
        (const rowgemm_option[]){
            {"transpose", NULL, "swap the rows and the columns"},
            {"symmetrize", NULL, "make a graph undirected: the larger of a(i, j) and a(j, i)"},
            {"original-order", NULL, "undo `rowgemm reorder`"},
            {"quiet", NULL, "no progress and no summary"},
            {NULL, NULL, NULL}},
    .run = run,
};
