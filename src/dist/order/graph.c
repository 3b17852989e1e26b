#include "dist/order/graph.h"

#include "core/memory.h"
#include "dist/multiply/operand.h"

#include <inttypes.h>
#include <stdlib.h>

int64_t rg_most_gathered_edges = INT64_C(1) << 27;

/* Each vertex weighs 1, and more by its share of TOTAL_WORK. All must fit 32 bits. */
enum { MOST_VERTICES = 1 << 30, TOTAL_WORK = 1 << 28 };

static const char WHAT[] = "the graph of a matrix";

/* The pattern and its transpose, cut like the vertices that their rows are. */
typedef struct sides {
    rg_operand rows, columns;
    bool square;
} sides;

static rg_status place_side(rg_transport *host, const rg_matrix *matrix, const rg_graph *graph,
                            bool transposed, rg_operand *side) {
    int64_t length = transposed ? matrix->cols : matrix->rows;
    int64_t before = transposed ? graph->vertices - length : 0;
    rg_layout layout = {0};
    rg_status status = rg_layout_even(graph->vertices, host->team->size, &layout);
    for (int rank = 1; status == RG_OK && rank <= layout.ranks; rank++)
        layout.starts[rank] =
            graph->gathered ? length : rg_least(rg_most(layout.starts[rank] - before, 0), length);
    status = rg_agree(host->team, status);
    if (status == RG_OK)
        status = (transposed ? rg_operand_place_transposed
                             : rg_operand_place)(host, matrix, RG_BOOL, &layout, side);
    rg_layout_release(&layout);
    return status;
}

/* Some entries of a row, and the number of the vertex that column 0 is. */
typedef struct run {
    const rg_matrix *matrix;
    int64_t at, end, shift;
} run;

static run run_of(const rg_matrix *matrix, int64_t row, int64_t shift) {
    if (row < 0 || row >= matrix->block.rows)
        return (run){0};
    return (run){matrix, matrix->block.offsets[row], matrix->block.offsets[row + 1], shift};
}

static int64_t head(const run *entries) {
    return entries->at < entries->end
               ? rg_matrix_column(entries->matrix, entries->at) + entries->shift
               : INT64_MAX;
}

static rg_status link_vertices(const sides *both, rg_graph *graph) {
    const rg_matrix *a = &both->rows.matrix, *t = &both->columns.matrix;
    int64_t used = 0;
    RG_TRY(rg_host_alloc(graph->count + 1, sizeof(int64_t), &graph->offsets, WHAT));
    RG_TRY(rg_host_alloc(a->block.nnz + t->block.nnz, sizeof(int32_t), &graph->neighbours, WHAT));
    for (int64_t v = 0; v < graph->count; v++) {
        run row = run_of(a, v, both->square ? 0 : a->rows);
        run column = run_of(t, both->square ? v : v - a->block.rows, 0);
        graph->offsets[v] = used;
        for (int64_t next = 0; (next = rg_least(head(&row), head(&column))) < INT64_MAX;) {
            row.at += head(&row) == next;
            column.at += head(&column) == next;
            if (next != graph->first + v)
                graph->neighbours[used++] = (int32_t)next;
        }
    }
    graph->offsets[graph->count] = used;
    return RG_OK;
}

static bool has_entries(const rg_csr *block, int64_t row) {
    return block->offsets[row + 1] > block->offsets[row];
}

/* A row's work is its products in A times A, or else in A times its transpose. There the columns
 * are the rows of B, which the ranks share evenly, so each weighs the same. Empty ones weigh next
 * to nothing, or they could make up a half on their own at no cost. */
static rg_status weigh_vertices(rg_transport *host, const sides *both, rg_graph *graph) {
    const rg_matrix *a = &both->rows.matrix, *t = &both->columns.matrix;
    int64_t *totals = NULL, rows = a->block.rows;
    rg_status status = RG_OK;
    RG_CHECK(rg_weigh_rows(host, a, both->square ? a : t, &totals));
    int64_t sums[] = {totals[rows], 0};
    for (int64_t v = rows; v < graph->count; v++)
        sums[1] += has_entries(&t->block, v - rows);
    status = rg_host_alloc(graph->count, sizeof(int32_t), &graph->weights, WHAT);
    RG_CHECK(rg_agree_sum(host->team, status, sums, NULL, 2));
    double of_a_product = TOTAL_WORK / (double)rg_most(sums[0], 1);
    int32_t of_a_column = (int32_t)(TOTAL_WORK / rg_most(sums[1], 1));
    for (int64_t v = 0; v < graph->count; v++)
        graph->weights[v] =
            1 + (v < rows ? (int32_t)((double)(totals[v + 1] - totals[v]) * of_a_product)
                          : has_entries(&t->block, v - rows) * of_a_column);
done:
    rg_release(host->backend, totals);
    return status;
}

static rg_status build(rg_transport *host, const rg_matrix *matrix, sides *both, rg_graph *graph) {
    RG_TRY(place_side(host, matrix, graph, false, &both->rows));
    RG_TRY(place_side(host, matrix, graph, true, &both->columns));
    const rg_matrix *a = &both->rows.matrix, *t = &both->columns.matrix;
    int rank = host->team->rank;
    graph->first = a->layout.starts[rank] + (both->square ? 0 : t->layout.starts[rank]);
    graph->count = a->block.rows + (both->square ? 0 : t->block.rows);
    RG_TRY(weigh_vertices(host, both, graph));
    RG_TRY(link_vertices(both, graph));
    graph->edges = graph->offsets[graph->count];
    return rg_agree_sum(host->team, RG_OK, &graph->edges, NULL, 1);
}

rg_status rg_graph_of(rg_team *team, const rg_matrix *matrix, rg_graph *graph) {
    sides both = {.square = matrix->rows == matrix->cols};
    if (matrix->rows > MOST_VERTICES - (both.square ? 0 : matrix->cols))
        return rg_fail(RG_UNSUPPORTED,
                       "a %" PRId64 " x %" PRId64 " matrix is too large to reorder: the limit is "
                       "2^30 rows, or rows and columns together if it is not square",
                       matrix->rows, matrix->cols);
    graph->vertices = matrix->rows + (both.square ? 0 : matrix->cols);
    graph->gathered = matrix->nnz * (both.square ? 1 : 2) <= rg_most_gathered_edges;
    rg_transport *host = NULL;
    team->failure_agreed = false;
    rg_status status = rg_agree(team, rg_mpi_transport_open(team, team->host, false, &host));
    if (status == RG_OK)
        status = build(host, matrix, &both, graph);
    rg_operand_release(&both.rows);
    rg_operand_release(&both.columns);
    if (host)
        host->close(host);
    return rg_conclude(team, status);
}

void rg_graph_release(rg_graph *graph) {
    free(graph->weights);
    free(graph->offsets);
    free(graph->neighbours);
    *graph = (rg_graph){0};
}
