/* An operand on its way from the caller's form to the one that is worked on. */
#ifndef RG_DIST_MULTIPLY_OPERAND_H
#define RG_DIST_MULTIPLY_OPERAND_H

#include "dist/matrix/redistribute.h"
#include "dist/multiply/partition.h"

typedef struct rg_operand {
    rg_matrix matrix; /* its arrays are borrowed unless `owned` */
    bool owned;
    void *converted; /* values of its own that a borrowed pattern goes with, in the same home */

    bool transposed;
    const struct rg_operand *twin; /* an earlier operand that was given as the same matrix */

    /* How the caller's entries become these: a transpose, a repartition, or both. */
    bool records_routes;
    rg_route routes[2];
    int route_count;
    bool renumbered;
} rg_operand;

/* ---- One operand, without a chain: place_one.c ----
 * These are collective, and the ranks have agreed on what they return. */

/* Make operand->matrix `source`, or its transpose, in the transport's backend, with that type and
 * layout. A NULL layout is the source's, or an even one for a transpose. What needs no change is
 * borrowed, so `source` must outlast the operand. The operand starts zeroed; release it even on
 * failure. */
rg_status rg_operand_place(rg_transport *transport, const rg_matrix *source, rg_type type,
                           const rg_layout *layout, rg_operand *operand);
rg_status rg_operand_place_transposed(rg_transport *transport, const rg_matrix *source,
                                      rg_type type, const rg_layout *layout, rg_operand *operand);

typedef struct rg_placement {
    rg_type type;
    bool transposed;
    rg_partition partition; /* not AUTO; FLOPS are those of squaring the result */
    int64_t local_rows;     /* for RG_PARTITION_LOCAL_ROWS */
} rg_placement;

/* As those two, but makes a matrix with arrays of its own. */
rg_status rg_place_copy(rg_transport *transport, const rg_matrix *source, rg_placement how,
                        rg_matrix *result);

/* ---- The steps of placing ---- */

/* Places a job's operands from the start, with the work done in the backend of `work`. */
typedef rg_status rg_placer(void *job, rg_transport *work);

/* Collective, and the ranks have agreed on what it returns. Runs `place` with `transport` and, if
 * any rank's budget is too small for that, again with the host's. That one is opened in *host, for
 * the caller to close. */
rg_status rg_place_within_budget(rg_transport *transport, rg_transport **host, rg_placer *place,
                                 void *job);

/* Collective. Stands in for that call on a rank that has failed before it. */
rg_status rg_refuse_placing(rg_team *team, rg_status status);

/* Until the operands are uploaded, a twin has no matrix of its own. */
static inline const rg_matrix *rg_operand_matrix(const rg_operand *operand) {
    return &(operand->twin ? operand->twin : operand)->matrix;
}

/* Lets go of the matrix and borrows another. */
void rg_operand_borrow(rg_operand *operand, const rg_matrix *matrix);

/* Likewise takes one that was made with `status`, or releases what there is of it. */
rg_status rg_operand_take(rg_operand *operand, rg_status status, rg_matrix *matrix);

/* Replaces the matrix by a copy of its own in `home`. */
rg_status rg_operand_copy(rg_operand *operand, rg_backend *home);

/* These two copy only if they must: for the backend to read the matrix, and to hold it. */
rg_status rg_operand_bring(rg_operand *operand, rg_backend *backend);
rg_status rg_operand_upload(rg_operand *operand, rg_backend *backend);

/* For a matrix that was just borrowed. Any type but its own and RG_BOOL brings it to `home`. */
rg_status rg_operand_convert(const rg_team *team, rg_operand *operand, rg_type type,
                             rg_backend *home);

/* Collective. What they make is in the transport's backend. A transpose with a NULL layout gets an
 * even one. */
rg_status rg_operand_transpose(rg_transport *transport, rg_operand *operand,
                               const rg_layout *layout);
rg_status rg_operand_repartition(rg_transport *transport, rg_operand *operand,
                                 const rg_layout *layout);

void rg_operand_drop_routes(rg_operand *operand);
/* Leaves it zeroed. */
void rg_operand_release(rg_operand *operand);

#endif
