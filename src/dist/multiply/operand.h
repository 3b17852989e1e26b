/* An operand on its way from the caller's form to the one that is multiplied. */
#ifndef RG_DIST_MULTIPLY_OPERAND_H
#define RG_DIST_MULTIPLY_OPERAND_H

#include "dist/matrix/redistribute.h"

typedef struct rg_operand {
    rg_matrix matrix; /* its arrays are borrowed unless `owned` */
    bool owned;
    void *converted; /* host values that a borrowed pattern goes with */

    bool transposed;
    const struct rg_operand *twin; /* an earlier operand that was given as the same matrix */

    /* How the caller's entries become these: a transpose, a repartition, or both. */
    rg_route routes[2];
    int route_count;
    bool renumbered;
} rg_operand;

/* Until the operands are uploaded, a twin has no matrix of its own. */
static inline const rg_matrix *rg_operand_matrix(const rg_operand *operand) {
    return &(operand->twin ? operand->twin : operand)->matrix;
}

/* Collective, and the ranks have agreed on what they return. Make operand->matrix `source`, or its
 * transpose, in the transport's backend, with that type and layout. A NULL layout is the source's,
 * or an even one for a transpose. What needs no change is borrowed, so `source` must outlast the
 * operand. The operand starts zeroed; release it even on failure. */
rg_status rg_operand_place(rg_transport *transport, const rg_matrix *source, rg_type type,
                           const rg_layout *layout, rg_operand *operand);
rg_status rg_operand_place_transposed(rg_transport *transport, const rg_matrix *source,
                                      rg_type type, const rg_layout *layout, rg_operand *operand);

/* Lets go of the matrix and borrows another. */
void rg_operand_borrow(rg_operand *operand, const rg_matrix *matrix);

/* Replaces the matrix by a copy of its own in `home`. */
rg_status rg_operand_copy(rg_operand *operand, rg_backend *home);

/* These two copy only if they must. */
rg_status rg_operand_to_host(const rg_team *team, rg_operand *operand);
rg_status rg_operand_upload(rg_operand *operand, rg_backend *backend);

/* For a borrowed matrix. Any type but its own and RG_BOOL brings it to the host. */
rg_status rg_operand_convert(const rg_team *team, rg_operand *operand, rg_type type);

/* Collective, through the host. */
rg_status rg_operand_transpose(rg_transport *host, rg_operand *operand);
rg_status rg_operand_repartition(rg_transport *host, rg_operand *operand, const rg_layout *layout);

void rg_operand_drop_routes(rg_operand *operand);
void rg_operand_release(rg_operand *operand);

#endif
