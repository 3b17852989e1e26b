/* Permutations of an axis. One is held as an axis whose `order` gives the place that each item
 * goes to, so it is spread over the ranks, and is NULL if nothing moves.
 *
 * The calls are collective. The ranks must have agreed, and do so on the outcome. */
#ifndef RG_DIST_ORDER_PLACES_H
#define RG_DIST_ORDER_PLACES_H

#include "dist/matrix/axis.h"

/* Takes each item of `from` to the item of `to` with its name. The axes are named and of one
 * length. `found` is false, and `places` NULL, unless they have the same distinct names. */
rg_status rg_places_by_name(rg_team *team, const rg_axis *from, const rg_axis *to, bool *found,
                            rg_axis **places);

/* Likewise by their original places. Either axis may be NULL. */
rg_status rg_places_by_order(rg_team *team, int64_t length, const rg_axis *from, const rg_axis *to,
                             rg_axis **places);

/* What `axis`, which may be NULL, is once its items have gone to their places. */
rg_status rg_axis_permute(rg_team *team, rg_axis *axis, const rg_axis *places, rg_axis **result);

#endif
