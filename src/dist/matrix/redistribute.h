/* Transposing and repartitioning a matrix, in any backend. */
#ifndef RG_DIST_MATRIX_REDISTRIBUTE_H
#define RG_DIST_MATRIX_REDISTRIBUTE_H

#include "dist/comm/route.h"
#include "dist/matrix/matrix.h"

/* These two are collective. They take a matrix that the transport's backend can read, and make one
 * with `layout` in that backend. Unless `route` is NULL, they leave there how the entries moved.
 * Release it and the result even on failure. */
rg_status rg_transpose(rg_transport *transport, const rg_matrix *matrix, const rg_layout *layout,
                       rg_route *route, rg_matrix *result);
rg_status rg_repartition(rg_transport *transport, const rg_matrix *matrix, const rg_layout *layout,
                         rg_route *route, rg_matrix *result);

/* Collective, likewise. Row i of this rank's block becomes row places[i] of a result with the same
 * layout. The places are on the host, and all ranks' together are a permutation. */
rg_status rg_move_rows(rg_transport *transport, const rg_matrix *matrix, const int64_t *places,
                       rg_matrix *result);

#endif
