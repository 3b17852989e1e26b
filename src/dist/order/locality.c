#include "dist/order/locality.h"

#include "core/memory.h"
#include "core/rows.h"
#include "dist/order/graph.h"

#include <stdlib.h>

/* Whatever the rank count, a block is then a few whole halves, quarters and so on. */
enum { MOST_PARTS = 4096, FEWEST_IN_A_PART = 16 };

static const char WHAT[] = "a new order";

static int count_parts(int64_t vertices) {
    int parts = 2;
    while (parts < MOST_PARTS && vertices / parts >= 2 * (int64_t)FEWEST_IN_A_PART)
        parts *= 2;
    return parts;
}

/* Collective. Turns this rank's count of each part's items into the place of its first. */
static rg_status place_parts(rg_team *team, int64_t starts[MOST_PARTS]) {
    int64_t through_mine[MOST_PARTS], totals[MOST_PARTS], before = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    int posted =
        MPI_Iscan(starts, through_mine, MOST_PARTS, MPI_INT64_T, MPI_SUM, team->comm, &request);
    RG_TRY(rg_team_wait(team, posted, 1, &request));
    memcpy(totals, starts, sizeof totals);
    RG_TRY(rg_team_sum(team, totals, MOST_PARTS));
    for (int part = 0; part < MOST_PARTS; before += totals[part++])
        starts[part] = before + through_mine[part] - starts[part];
    return RG_OK;
}

/* Collective. A stable counting sort of all ranks' items by their parts. */
static rg_status sort_by_part(rg_team *team, const int32_t *parts, int64_t count,
                              rg_axis **places) {
    int64_t starts[MOST_PARTS] = {0}, *mine = NULL;
    rg_status status = RG_OK;
    for (int64_t i = 0; i < count; i++)
        starts[parts[i]]++;
    RG_CHECK(rg_agree(team, rg_host_alloc(count, sizeof *mine, &mine, WHAT)));
    RG_CHECK(place_parts(team, starts));
    for (int64_t i = 0; mine && i < count; i++)
        mine[i] = starts[parts[i]]++;
    status = rg_axis_make(team, RG_OK, count, NULL, mine, places);
done:
    free(mine);
    return status;
}

/* They weigh nothing, so they are dealt out evenly, to keep the others level with their rows. */
static void spread_empty_columns(const rg_graph *graph, int64_t rows, int32_t *parts) {
    int count = count_parts(graph->vertices);
    for (int64_t v = rows; v < graph->count; v++)
        if (graph->offsets[v + 1] == graph->offsets[v])
            parts[v] = (int32_t)(rg_pattern_term(graph->first + v, 0) % (uint64_t)count);
}

rg_status rg_places_for_locality(rg_team *team, const rg_matrix *matrix, rg_axes *places) {
    rg_graph graph = {0};
    int32_t *parts = NULL;
    rg_status status = RG_OK;
    *places = (rg_axes){0};
    RG_TRY(rg_require_scotch());
    if (matrix->nnz == 0)
        return RG_OK;
    RG_CHECK(rg_graph_of(team, matrix, &graph));
    if (graph.edges == 0)
        goto done;
    if (!graph.gathered && team->size > 1)
        rg_warn(team, "the matrix is too large for one rank to order, so all of them did, and "
                      "another number of ranks would find another order");
    RG_CHECK(rg_agree(team, rg_host_alloc_zeroed(graph.count, sizeof *parts, &parts, WHAT)));
    RG_CHECK(rg_graph_divide(team, &graph, count_parts(graph.vertices), parts));
    int64_t rows = rg_least(rg_most(matrix->rows - graph.first, 0), graph.count);
    spread_empty_columns(&graph, rows, parts);
    RG_CHECK(sort_by_part(team, parts, rows, &places->rows));
    if (matrix->rows == matrix->cols)
        places->cols = rg_axis_keep(places->rows);
    else
        status = sort_by_part(team, parts + rows, graph.count - rows, &places->cols);
done:
    free(parts);
    rg_graph_release(&graph);
    return status;
}
