/* rowgemm reorder. */
#include "cli/cli.h"
#include "cli/paths.h"
#include "cli/progress.h"

/* Before a long read. The library's refusal says how to get PT-Scotch. */
static rowgemm_status check_possible(rowgemm_context *context) {
    rowgemm_csr nothing = {.type = "bool", .offset_bytes = 8, .column_bytes = 4};
    rowgemm_matrix *empty = NULL, *reordered = NULL;
    CLI_TRY(rowgemm_matrix_from_csr(context, &nothing, &empty));
    rowgemm_status status = rowgemm_reorder(empty, NULL, &reordered);
    rowgemm_matrix_destroy(reordered);
    rowgemm_matrix_destroy(empty);
    return status;
}

static void print_summary(const char *output, const rowgemm_matrix *matrix, double seconds) {
    int64_t rows = rowgemm_matrix_rows(matrix), cols = rowgemm_matrix_cols(matrix);
    printf("reordered the rows and columns %s in %s\n",
           rows == cols ? "alike" : "each in their way", cli_seconds(seconds).text);
    printf("wrote %s: %s x %s, %s entries, %s\n", output, cli_number(rows).text,
           cli_number(cols).text, cli_number(rowgemm_matrix_nnz(matrix)).text,
           rowgemm_matrix_type(matrix));
}

static rowgemm_status run(const cli_request *request) {
    const char *output = request->operands[1];
    rowgemm_context *context = NULL;
    rowgemm_matrix *matrix = NULL, *reordered = NULL;
    CLI_TRY(cli_set_provenance(request, 1));
    CLI_TRY(cli_open_cpu(request, &context));
    CLI_TRY(check_possible(context));
    CLI_TRY(cli_check_output(request, 1, context, output));
    CLI_TRY(rowgemm_matrix_read(context, request->operands[0], &matrix));
    double began = MPI_Wtime();
    rowgemm_status status = rowgemm_reorder(matrix, request->options, &reordered);
    double seconds = MPI_Wtime() - began;
    if (status == ROWGEMM_OK)
        status = rowgemm_matrix_write(reordered, output, request->options);
    cli_progress_clear();
    if (status == ROWGEMM_OK && request->rank == 0 && !cli_switch(request, "quiet")) {
        const rowgemm_source *source = rowgemm_matrix_source(matrix);
        printf("read ");
        cli_print_source(request->operands[0], source->format, source->path);
        print_summary(output, reordered, seconds);
    }
    rowgemm_matrix_destroy(reordered);
    rowgemm_matrix_destroy(matrix);
    return status;
}

const cli_command cli_reorder = {
    .name = "reorder",
    .operands = "IN OUT",
    .summary = "Permute a matrix so that its products move less between ranks",
    .examples = "  rowgemm reorder mesh.mtx local.h5\n"
                "  mpirun -n 64 rowgemm multiply local.h5 local.h5 -o square.h5\n"
                "  rowgemm convert square.h5 square.mtx --original-order\n",
    .min_operands = 2,
    .max_operands = 2,
    .library_options =
        (const char *const[]){"format", "binsparse-version", "threads", "timeout", NULL},
    .own_options =
        (const rowgemm_option[]){{"quiet", NULL, "no progress and no summary"}, {NULL, NULL, NULL}},
    .run = run,
};
