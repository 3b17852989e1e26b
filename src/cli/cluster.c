/* rowgemm cluster. */
#include "cli/paths.h"
#include "cli/progress.h"

static void print_step(void *unused, const rowgemm_cluster_step *step) {
    (void)unused;
    cli_progress_clear();
    printf("step %-6d%s entries, %s rows recovered, %s still moving\n", step->number,
           cli_number(step->nnz).text, cli_number(step->rows_recovered).text,
           cli_number(step->rows_moving).text);
    (void)fflush(stdout);
}

static void print_start(const cli_request *request, const rowgemm_matrix *graph) {
    const rowgemm_setup *setup = rowgemm_context_setup(rowgemm_matrix_context(graph));
    const rowgemm_source *source = rowgemm_matrix_source(graph);
    cli_progress_clear();
    printf("graph      ");
    cli_print_source(request->operands[0], source->format, source->path);
    printf("size       %s vertices, %s entries\n", cli_number(rowgemm_matrix_rows(graph)).text,
           cli_number(rowgemm_matrix_nnz(graph)).text);
    printf("backend    %s, %d rank%s%s%s\n", setup->backend, setup->ranks,
           setup->ranks == 1 ? "" : "s", setup->gpu_name ? " on " : "",
           setup->gpu_name ? setup->gpu_name : "");
}

static rowgemm_status cluster(const cli_request *request, rowgemm_matrix *graph) {
    const char *output = cli_text(request, "output");
    bool speaks = request->rank == 0 && !cli_switch(request, "quiet");
    if (speaks)
        print_start(request, graph);
    rowgemm_matrix *clusters = NULL;
    double began = MPI_Wtime();
    CLI_TRY(
        cli_blame_operands(request, rowgemm_cluster(graph, request->options,
                                                    speaks ? print_step : NULL, NULL, &clusters)));
    double seconds = MPI_Wtime() - began;
    rowgemm_status status = rowgemm_matrix_write(clusters, output, request->options);
    cli_progress_clear();
    if (status == ROWGEMM_OK && speaks)
        printf("clusters   %s, found in %s\nwrote      %s\n",
               cli_number(rowgemm_matrix_rows(clusters)).text, cli_seconds(seconds).text, output);
    rowgemm_matrix_destroy(clusters);
    return status;
}

static rowgemm_status set_default(const cli_request *request, const char *name, const char *value) {
    return cli_text(request, name) ? ROWGEMM_OK
                                   : rowgemm_options_set(request->options, name, value);
}

static rowgemm_status check(const cli_request *request) {
    CLI_TRY(cli_require(request, "output"));
    CLI_TRY(set_default(request, "repeated-edges", "max"));
    return set_default(request, "format", "clusters");
}

static rowgemm_status run(const cli_request *request) {
    rowgemm_context *context = NULL;
    rowgemm_matrix *graph = NULL;
    CLI_TRY(cli_agree(check(request)));
    CLI_TRY(cli_set_provenance(request, 1));
    CLI_TRY(cli_begin(request, &context));
    CLI_TRY(cli_check_output(request, 1, context, cli_text(request, "output")));
    CLI_TRY(rowgemm_matrix_read_with(context, request->operands[0], request->options, &graph));
    rowgemm_status status = cli_finish(context);
    if (status == ROWGEMM_OK)
        status = cluster(request, graph);
    rowgemm_matrix_destroy(graph);
    return status;
}

const cli_command cli_cluster = {
    .name = "cluster",
    .operands = "GRAPH -o CLUSTERS",
    .summary = "Group the vertices of a graph by Markov clustering, as mcl does",
    .examples = "  rowgemm cluster proteins.abc -o families.txt\n"
                "  mpirun -n 8 rowgemm cluster graph.h5 --inflation 1.4 -o clusters.txt\n",
    .min_operands = 1,
    .max_operands = 1,
    .library_options =
        (const char *const[]){"inflation", "cutoff", "select", "recover", "recover-percent",
                              "negligible", "repeated-edges", "align", "type", "reproducible",
                              "backend", "transport", "memory", "device", "threads", "timeout",
                              "format", NULL},
    .own_options =
        (const rowgemm_option[]){
            {"output", "FILE", "gets a line of names for each cluster, largest first"},
            {"quiet", NULL, "no progress and no summary"},
            {NULL, NULL, NULL}},
    .run = run,
};
