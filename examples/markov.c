/* Markov clustering of an undirected graph: markov GRAPH
 * Each step squares the matrix of transition chances, keeps the largest and sharpens them. The
 * matrices stay in backend memory: only their numbers of entries come back. For real graphs use
 * rowgemm_cluster, which also weighs edges and recovers from pruning. */
#include "example.h"

/* From names and values in turn, up to a NULL. */
static rowgemm_options *options_of(const char *const *words) {
    rowgemm_options *options = NULL;
    check(rowgemm_options_create(&options));
    for (; *words; words += 2)
        check(rowgemm_options_set(options, words[0], words[1]));
    return options;
}
#define OPTIONS(...) options_of((const char *[]){__VA_ARGS__, NULL})

/* Destroys both arguments. */
static rowgemm_matrix *selection(rowgemm_matrix *matrix, rowgemm_options *options) {
    rowgemm_matrix *selected = NULL;
    check(rowgemm_select(matrix, options, &selected));
    rowgemm_options_destroy(options);
    rowgemm_matrix_destroy(matrix);
    return selected;
}

static rowgemm_matrix *identity_like(rowgemm_context *context, rowgemm_matrix *graph) {
    rowgemm_block block = rowgemm_matrix_block(graph);
    int64_t *offsets = allocate(block.rows + 1, sizeof *offsets);
    int64_t *columns = allocate(block.rows, sizeof *columns);
    for (int64_t i = 0; i < block.rows; i++) {
        columns[i] = block.first_row + i;
        offsets[i + 1] = i + 1;
    }
    rowgemm_csr csr = {
        block.rows, rowgemm_matrix_cols(graph), offsets, columns, NULL, "bool", 8, 8, ROWGEMM_HOST};
    rowgemm_matrix *identity = NULL;
    check(rowgemm_matrix_from_csr(context, &csr, &identity));
    free(offsets);
    free(columns);
    return identity;
}

/* From each vertex, a walk stays or takes any edge, with equal chances. */
static rowgemm_matrix *first_flow(rowgemm_context *context, const char *name) {
    rowgemm_options *options = OPTIONS("semiring", "or-and");
    rowgemm_matrix *graph = NULL, *with_loops = NULL;
    check(rowgemm_matrix_read(context, name, &graph));
    rowgemm_matrix *identity = identity_like(context, graph);
    check(rowgemm_add(NULL, graph, NULL, identity, options, &with_loops));
    rowgemm_matrix *flow = selection(with_loops, OPTIONS("type", "f64", "normalize", "sum"));
    rowgemm_matrix_destroy(identity);
    rowgemm_matrix_destroy(graph);
    rowgemm_options_destroy(options);
    return flow;
}

static bool differ(rowgemm_matrix *a, rowgemm_matrix *b) {
    rowgemm_matrix *change = NULL;
    check(rowgemm_add(NULL, a, (double[]){-1, 0}, b, NULL, &change));
    change = selection(change, OPTIONS("drop", "1e-6"));
    bool any = rowgemm_matrix_nnz(change) > 0;
    rowgemm_matrix_destroy(change);
    return any;
}

int main(int argc, char **argv) {
    rowgemm_context *context = start(&argc, &argv);
    if (argc != 2)
        check(rowgemm_fail(ROWGEMM_BAD_INPUT, "usage: markov GRAPH"));
    rowgemm_matrix *flow = first_flow(context, argv[1]);
    rowgemm_options *options =
        OPTIONS("drop", "1e-6", "top-k", "100", "power", "2", "normalize", "sum");
    bool moving = true;
    for (int step = 0; step < 100 && moving; step++) {
        rowgemm_matrix *next = NULL;
        check(rowgemm_multiply(flow, flow, options, &next));
        moving = differ(next, flow);
        rowgemm_matrix_destroy(flow);
        flow = next;
    }

    /* A cluster's rows all flow to the same vertices. Count those that are their own row's first,
     * which is what top-k keeps of a pattern. */
    flow = selection(flow, OPTIONS("drop", "1e-6"));
    flow = selection(flow, OPTIONS("type", "bool", "top-k", "1"));
    flow = selection(flow, OPTIONS("part", "diagonal"));
    if (rowgemm_context_setup(context)->rank == 0)
        printf("%lld clusters\n", (long long)rowgemm_matrix_nnz(flow));
    rowgemm_matrix_destroy(flow);
    rowgemm_options_destroy(options);
    return finish(context);
}
