/* Divides a graph with PT-Scotch. */
#include "dist/order/graph.h"

#include "core/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <ptscotch.h>

#define TEXT(number) #number
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

static const double IMBALANCE = 0.01;

rg_status rg_require_scotch(void) {
    return RG_OK;
}

const char *rg_scotch_version(void) {
    return DOTTED(SCOTCH_VERSION, SCOTCH_RELEASE, SCOTCH_PATCHLEVEL);
}

/* The graph in the integers that PT-Scotch was built with. */
typedef struct arrays {
    SCOTCH_Num *offsets, *weights, *parts, *neighbours;
} arrays;

static rg_status translate(const rg_graph *graph, arrays *to) {
    if (sizeof(SCOTCH_Num) < 8 && graph->edges > INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "the matrix's graph has %" PRId64 " edges, too many for a PT-Scotch with "
                       "32-bit integers; build rowgemm with a 64-bit one, as docs/install.md says",
                       graph->edges);
    int64_t count = graph->count, edges = graph->offsets[count];
    RG_TRY(rg_host_alloc(3 * count + 1 + edges, sizeof(SCOTCH_Num), &to->offsets, "PT-Scotch"));
    to->weights = to->offsets + count + 1;
    to->parts = to->weights + count;
    to->neighbours = to->parts + count;
    for (int64_t v = 0; v <= count; v++)
        to->offsets[v] = (SCOTCH_Num)graph->offsets[v];
    for (int64_t v = 0; v < count; v++)
        to->weights[v] = graph->weights[v];
    for (int64_t e = 0; e < edges; e++)
        to->neighbours[e] = graph->neighbours[e];
    return RG_OK;
}

/* With one thread, because more would need MPI_THREAD_MULTIPLE, and with a random sequence of its
 * own, so that neither earlier calls nor the caller's use of Scotch change the result. */
static bool set_up(SCOTCH_Context *context) {
    if (SCOTCH_contextOptionSetNum(context, SCOTCH_OPTIONNUMDETERMINISTIC, 1) ||
        SCOTCH_contextThreadSpawn(context, 1, NULL) || SCOTCH_contextRandomClone(context))
        return false;
    SCOTCH_contextRandomSeed(context, 1);
    return true;
}

/* PT-Scotch maps onto a complete graph by halving the range of its labels. */
static bool partition(MPI_Comm comm, SCOTCH_Num count, const arrays *graph, int parts) {
    SCOTCH_Context context;
    SCOTCH_Dgraph plain, bound;
    SCOTCH_Strat strategy;
    SCOTCH_Num edges = graph->offsets[count];
    int ranks = 1;
    MPI_Comm_size(comm, &ranks);
    SCOTCH_contextInit(&context);
    SCOTCH_stratInit(&strategy);
    bool done =
        !SCOTCH_dgraphInit(&plain, comm) && !SCOTCH_dgraphInit(&bound, comm) && set_up(&context) &&
        !SCOTCH_dgraphBuild(&plain, 0, count, count, graph->offsets, NULL, graph->weights, NULL,
                            edges, edges, graph->neighbours, NULL, NULL) &&
        !SCOTCH_contextBindDgraph(&context, &plain, &bound) &&
        !SCOTCH_stratDgraphMapBuild(&strategy, SCOTCH_STRATSPEED, ranks, parts, IMBALANCE) &&
        !SCOTCH_dgraphPart(&bound, parts, &strategy, graph->parts);
    SCOTCH_dgraphExit(&bound);
    SCOTCH_dgraphExit(&plain);
    SCOTCH_stratExit(&strategy);
    SCOTCH_contextExit(&context);
    return done;
}

rg_status rg_graph_divide(rg_team *team, const rg_graph *graph, int count, int32_t *parts) {
    arrays copy = {0};
    MPI_Comm comm = MPI_COMM_NULL; /* of its own, so that our messages and its never meet */
    rg_status status = rg_agree(team, translate(graph, &copy));
    if (status == RG_OK && copy.offsets && (!graph->gathered || team->rank == 0)) {
        MPI_Comm_dup(graph->gathered ? MPI_COMM_SELF : team->comm, &comm);
        if (!partition(comm, (SCOTCH_Num)graph->count, &copy, count))
            status = rg_fail(RG_NO_MEMORY, "PT-Scotch failed, most likely for lack of memory");
        for (int64_t v = 0; status == RG_OK && v < graph->count; v++)
            parts[v] = (int32_t)copy.parts[v];
        MPI_Comm_free(&comm);
    }
    free(copy.offsets);
    return rg_agree(team, status);
}
