/* rowgemm convert. */
#include "cli/paths.h"
#include "cli/progress.h"

static rowgemm_status write_in_order(const cli_request *request, rowgemm_matrix *matrix) {
    rowgemm_matrix *restored = NULL;
    if (cli_switch(request, "original-order"))
        CLI_TRY(rowgemm_original_order(matrix, request->options, &restored));
    rowgemm_status status =
        rowgemm_matrix_write(restored ? restored : matrix, request->operands[1], request->options);
    rowgemm_matrix_destroy(restored);
    return status;
}

static rowgemm_status run(const cli_request *request) {
    const char *output = request->operands[1];
    rowgemm_context *context = NULL;
    rowgemm_matrix *matrix = NULL;
    CLI_TRY(cli_set_provenance(request, 1));
    CLI_TRY(cli_open_cpu(request, &context));
    CLI_TRY(cli_check_output(request, 1, context, output));
    CLI_TRY(rowgemm_matrix_read(context, request->operands[0], &matrix));
    rowgemm_status status = write_in_order(request, matrix);
    cli_progress_clear();
    if (status == ROWGEMM_OK && request->rank == 0 && !cli_switch(request, "quiet")) {
        const rowgemm_source *source = rowgemm_matrix_source(matrix);
        printf("read ");
        cli_print_source(request->operands[0], source->format, source->path);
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
                "  mpirun -n 8 rowgemm convert gen:poisson3d,n=200 A.h5\n",
    .min_operands = 2,
    .max_operands = 2,
    .library_options =
        (const char *const[]){"align", "format", "binsparse-version", "threads", "timeout", NULL},
    .own_options = (const rowgemm_option[]){{"original-order", NULL, "undo `rowgemm reorder`"},
                                            {"quiet", NULL, "no progress and no summary"},
                                            {NULL, NULL, NULL}},
    .run = run,
};
