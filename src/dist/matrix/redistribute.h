/* Transposing and repartitioning a matrix on the host. */
#ifndef RG_DIST_MATRIX_REDISTRIBUTE_H
#define RG_DIST_MATRIX_REDISTRIBUTE_H

#include "dist/comm/route.h"
#include "dist/matrix/matrix.h"

/* These two are collective, read a matrix that is not on a device, and make one on the host. They
 * leave in `route`, even on failure, how its entries moved. */
rg_status rg_transpose(rg_transport *host, const rg_matrix *matrix, rg_route *route,
                       rg_matrix *result);
rg_status rg_repartition(rg_transport *host, const rg_matrix *matrix, const rg_layout *layout,
                         rg_route *route, rg_matrix *result);

#endif
