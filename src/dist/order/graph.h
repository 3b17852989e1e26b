/* The graph of a matrix, and its division into nested parts. */
#ifndef RG_DIST_ORDER_GRAPH_H
#define RG_DIST_ORDER_GRAPH_H

#include "dist/matrix/matrix.h"

/* Symmetric and without loops. A rank has consecutive vertices, on the host. */
typedef struct rg_graph {
    int64_t vertices, edges; /* of the whole graph; an edge counts at both its ends */
    bool gathered;           /* rank 0 has all of it */
    int64_t first, count;    /* this rank's vertices */
    int32_t *weights;        /* they add up to less than 2^31 */
    int64_t *offsets;
    int32_t *neighbours;
} rg_graph;

/* Collective; the ranks must have agreed, and do so on the outcome. A square matrix has a vertex
 * for each row; any other has one for each row and then one for each column. Release the graph,
 * which starts zeroed, even on failure. */
rg_status rg_graph_of(rg_team *team, const rg_matrix *matrix, rg_graph *graph);
void rg_graph_release(rg_graph *graph);

/* Collective, likewise. Gives each of this rank's vertices one of `count` parts of equal weight,
 * with few edges between them. They come from halving again and again, so consecutive parts belong
 * together. */
rg_status rg_graph_divide(rg_team *team, const rg_graph *graph, int count, int32_t *parts);

/* Local. Fails, saying how to get it, if this build lacks PT-Scotch. */
rg_status rg_require_scotch(void);
/* NULL if it does. */
const char *rg_scotch_version(void);

/* A larger graph stays spread over the ranks. Only tests change this. */
extern int64_t rg_most_gathered_edges;

#endif
