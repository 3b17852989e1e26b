/* An order of the rows and columns in which the ranks fetch little. */
#ifndef RG_DIST_ORDER_LOCALITY_H
#define RG_DIST_ORDER_LOCALITY_H

#include "dist/matrix/axis.h"
#include "dist/matrix/matrix.h"

/* Collective; the ranks must have agreed, and do so on the outcome. `places` are as in places.h,
 * and are the same for both axes of a square matrix. Release them even on failure. */
rg_status rg_places_for_locality(rg_team *team, const rg_matrix *matrix, rg_axes *places);

#endif
