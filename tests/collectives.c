/* Counts the collectives of one call, through MPI's profiling interface: collectives BACKEND.
 * Prints, for each kind of call, the most that any rank made and the most ranks that any sent to.
 */
#include "rowgemm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 64, TRIES = 3 };

static int collectives, all_to_alls;
static bool sent_to[MOST_RANKS];

/* NOLINTBEGIN(readability-*,bugprone-macro-parentheses): MPI fixes the names and types */
#define LIST(...) __VA_ARGS__
#define COUNTED(name, nonblocking, dense, parameters, arguments)                                   \
    int MPI_##name(parameters, MPI_Comm comm) {                                                    \
        collectives++, all_to_alls += dense;                                                       \
        return PMPI_##name(arguments, comm);                                                       \
    }                                                                                              \
    int MPI_##nonblocking(parameters, MPI_Comm comm, MPI_Request *request) {                       \
        collectives++, all_to_alls += dense;                                                       \
        return PMPI_##nonblocking(arguments, comm, request);                                       \
    }
#define REDUCTION(name, nonblocking)                                                               \
    COUNTED(name, nonblocking, 0, LIST(const void *s, void *r, int n, MPI_Datatype t, MPI_Op o),   \
            LIST(s, r, n, t, o))
#define SPREADING(name, nonblocking, dense)                                                        \
    COUNTED(name, nonblocking, dense,                                                              \
            LIST(const void *s, int n, MPI_Datatype t, void *r, int m, MPI_Datatype u),            \
            LIST(s, n, t, r, m, u))
#define SEND(name)                                                                                 \
    int MPI_##name(const void *s, int n, MPI_Datatype t, int peer, int tag, MPI_Comm comm,         \
                   MPI_Request *request) {                                                         \
        if (peer != MPI_PROC_NULL)                                                                 \
            sent_to[peer % MOST_RANKS] = true;                                                     \
        return PMPI_##name(s, n, t, peer, tag, comm, request);                                     \
    }

REDUCTION(Allreduce, Iallreduce)
REDUCTION(Scan, Iscan)
SPREADING(Allgather, Iallgather, 0)
SPREADING(Alltoall, Ialltoall, 1)
COUNTED(Bcast, Ibcast, 0, LIST(void *s, int n, MPI_Datatype t, int root), LIST(s, n, t, root))
COUNTED(Allgatherv, Iallgatherv, 0,
        LIST(const void *s, int n, MPI_Datatype t, void *r, const int m[], const int at[],
             MPI_Datatype u),
        LIST(s, n, t, r, m, at, u))
COUNTED(Alltoallv, Ialltoallv, 1,
        LIST(const void *s, const int n[], const int from[], MPI_Datatype t, void *r, const int m[],
             const int at[], MPI_Datatype u),
        LIST(s, n, from, t, r, m, at, u))
SEND(Isend)
SEND(Issend)
/* NOLINTEND(readability-*,bugprone-macro-parentheses) */

static void require(rowgemm_status status) {
    if (status == ROWGEMM_OK)
        return;
    (void)fprintf(stderr, "collectives: %s\n", rowgemm_message());
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static rowgemm_options *options_with(const char *name, const char *value) {
    rowgemm_options *options = NULL;
    require(rowgemm_options_create(&options));
    require(rowgemm_options_set(options, name, value));
    return options;
}

/* A wait of over a second polls, so the try with the fewest counts. */
static void count(const char *label, rowgemm_matrix *a, const char *option, const char *value,
                  bool planned) {
    rowgemm_options *options = options_with(option, value);
    rowgemm_matrix *operands[] = {a, a}, *c = NULL;
    rowgemm_plan *plan = NULL;
    if (planned)
        require(rowgemm_plan_create(2, operands, NULL, options, &plan));
    int figures[3] = {1 << 30}, rank = 0;
    for (int i = 0; i < TRIES; i++) {
        collectives = all_to_alls = 0;
        memset(sent_to, 0, sizeof sent_to);
        require(planned ? rowgemm_plan_multiply(plan, operands, &c)
                        : rowgemm_multiply(a, a, options, &c));
        figures[0] = collectives < figures[0] ? collectives : figures[0];
        rowgemm_matrix_destroy(c);
    }
    figures[1] = all_to_alls;
    for (int peer = 0; peer < MOST_RANKS; peer++)
        figures[2] += sent_to[peer];
    PMPI_Allreduce(MPI_IN_PLACE, figures, 3, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        printf("%s: %d %d %d\n", label, figures[0], figures[1], figures[2]);
    rowgemm_plan_destroy(plan);
    rowgemm_options_destroy(options);
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    rowgemm_options *options = options_with("backend", argc > 1 ? argv[1] : "cpu");
    rowgemm_context *context = NULL;
    rowgemm_matrix *band = NULL, *scattered = NULL, *skewed = NULL;
    require(rowgemm_context_create(MPI_COMM_WORLD, NULL, options, &context));
    require(rowgemm_matrix_read(context, "gen:poisson2d,n=100", &band));
    require(rowgemm_matrix_read(context, "gen:uniform,n=4000,degree=8", &scattered));
    require(rowgemm_matrix_read(context, "gen:rmat,n=512", &skewed));
    count("band", band, "partition", "auto", false);
    count("scattered", scattered, "partition", "auto", false);
    count("by rows", skewed, "partition", "rows", false);
    count("rebalanced", skewed, "partition", "flops", false);
    count("transposed", band, "transpose-b", "true", false);
    count("plan of band", band, "partition", "auto", true);
    count("plan of scattered", scattered, "partition", "auto", true);
    count("plan of rebalanced", skewed, "partition", "flops", true);
    count("plan of transposed", band, "transpose-b", "true", true);
    rowgemm_matrix_destroy(skewed);
    rowgemm_matrix_destroy(scattered);
    rowgemm_matrix_destroy(band);
    rowgemm_context_destroy(context);
    rowgemm_options_destroy(options);
    MPI_Finalize();
    return 0;
}
