/* rowgemm neighbors. */
#include "cli/product.h"

static rowgemm_status prepare(const cli_request *request, rowgemm_matrix *const matrices[],
                              int64_t *rows_to_reorder, rowgemm_product **product) {
    *rows_to_reorder = 0;
    rowgemm_status status =
        rowgemm_prepare_neighbors(matrices[0], matrices[1], request->options, product);
    return cli_blame_operands(request, status);
}

static rowgemm_status run(const cli_request *request) {
    CLI_TRY(cli_agree(cli_require(request, "top-k")));
    CLI_TRY(cli_agree(cli_require(request, "output")));
    return cli_run_product(request, prepare);
}

const cli_command cli_neighbors = {
    .name = "neighbors",
    .operands = "X [Y] -k K -o OUT",
    .summary = "Find the K rows of Y, or other rows of X, most like each row of X",
    .examples = "  rowgemm neighbors cells.h5ad -k 15 -o cells.h5ad:/obsp/similarities\n"
                "  rowgemm neighbors typed.npz known.npz -k 3 --at-least 0.8 -o matches.csv\n"
                "  mpirun -n 8 rowgemm neighbors baskets.h5 -k 20 --metric jaccard -o near.h5\n",
    .min_operands = 1,
    .max_operands = 2,
    .library_options =
        (const char *const[]){"top-k", "metric", "at-least", "align", "type", "reproducible",
                              "verify", "backend", "transport", "partition", "memory", "device",
                              "threads", "timeout", "format", "binsparse-version", "checkpoint",
                              "checkpoint-every", NULL},
    .own_options =
        (const rowgemm_option[]){
            {"output", "FILE", "where the similarities go, or cells.h5ad:/obsp/NAME"},
            {"report", "FILE", "write figures and versions as JSON"},
            {"repeat", "N", "time N runs after a warm-up, and give the median"},
            {"quiet", NULL, "no progress and no summary"},
            {NULL, NULL, NULL}},
    .run = run,
};
