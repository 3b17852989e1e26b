/* Giving a chain's operands new values. */
#ifndef RG_DIST_MULTIPLY_REFRESH_H
#define RG_DIST_MULTIPLY_REFRESH_H

#include "dist/multiply/chain.h"

/* Collective. Puts the routes in the backend if they take little of its memory, else on the host.
 */
rg_status rg_chain_settle_routes(rg_chain *chain);

/* Collective. Takes the values of operands with the chain's patterns. */
rg_status rg_chain_refresh(rg_chain *chain, const rg_matrix *const *operands);

#endif
