/* rowgemm multiply. */
#include "cli/advice.h"
#include "cli/product.h"

#include <limits.h>

static rowgemm_status prepare(const cli_request *request, rowgemm_matrix *const matrices[],
                              int64_t *rows_to_reorder, rowgemm_product **product) {
    int count = request->operand_count;
    *rows_to_reorder = cli_rows_to_reorder(request, matrices);
    return rowgemm_prepare(count, matrices, matrices[count], request->options, product);
}

static rowgemm_status run(const cli_request *request) {
    return cli_run_product(request, prepare);
}

const cli_command cli_multiply = {
    .name = "multiply",
    .operands = "A B [more ...]",
    .summary = "Multiply two or more sparse matrices",
    .examples = "  mpirun -n 4 rowgemm multiply A.h5 B.h5 -o C.h5\n"
                "  rowgemm multiply P.mtx A.mtx P.mtx --transpose-a -o coarse.mtx\n"
                "  rowgemm multiply G.mtx G.mtx --mask G.mtx --semiring plus-pair -o wedges.h5\n"
                "  rowgemm multiply X.h5ad X.h5ad --transpose-b --no-diagonal --top-k 20 \\\n"
                "      --keep largest -o near.h5\n"
                "  rowgemm multiply A.h5 A.h5 --repeat 5 --verify --report run.json\n",
    .min_operands = 2,
    .max_operands = INT_MAX,
    .library_options = (const char *const[]){"complement",
                                             "align",
                                             "transpose-a",
                                             "transpose-b",
                                             "type",
                                             "semiring",
                                             "drop",
                                             "top-k",
                                             "keep",
                                             "at-least",
                                             "part",
                                             "no-diagonal",
                                             "power",
                                             "normalize",
                                             "reproducible",
                                             "verify",
                                             "backend",
                                             "transport",
                                             "partition",
                                             "algorithm",
                                             "memory",
                                             "device",
                                             "threads",
                                             "timeout",
                                             "format",
                                             "binsparse-version",
                                             "checkpoint",
                                             "checkpoint-every",
                                             NULL},
    .own_options =
        (const rowgemm_option[]){
            {"output", "FILE",
             "where the result goes, or cells.h5ad:/obsp/NAME; else it is dropped"},
            {"report", "FILE", "write figures and versions as JSON"},
            {"repeat", "N", "time N runs after a warm-up, and give the median"},
            {"quiet", NULL, "no progress and no summary"},
            {"mask", "MATRIX", "compute only the entries that it stores"},
            {NULL, NULL, NULL}},
    .run = run,
};
