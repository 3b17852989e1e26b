/* Permuting the rows and columns of a matrix. */
#ifndef RG_DIST_ORDER_PERMUTE_H
#define RG_DIST_ORDER_PERMUTE_H

#include "dist/comm/transport.h"
#include "dist/matrix/axis.h"
#include "dist/matrix/matrix.h"

/* Collective; the ranks must have agreed, and do so on the outcome. `places` are as in places.h.
 * The work is done in the transport's backend if the budget allows. The result has the row blocks
 * of `source`, and lives in `home`. */
rg_status rg_permute(rg_transport *transport, const rg_matrix *source, rg_axes places,
                     rg_backend *home, rg_matrix *result);

#endif
