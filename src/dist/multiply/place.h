/* Makes a chain: checks the operands, then uploads, converts, transposes and repartitions them. */
#ifndef RG_DIST_MULTIPLY_PLACE_H
#define RG_DIST_MULTIPLY_PLACE_H

#include "dist/multiply/chain.h"

/* Collective. The chain will multiply on the transport's backend. Each of the `count` >= 2 operands
 * and the mask is on the host or in that backend, where it may be borrowed, so must outlive the
 * runs. An operand given twice, by the same pointer, is held once where possible. */
rg_status rg_chain_place(rg_transport *transport, const rg_matrix *const *operands, int count,
                         const rg_chain_options *options, rg_chain **chain);

/* Local. Refuses what the backend cannot do. Placing does this, and trusts the shapes to match. */
rg_status rg_chain_check(const rg_backend *backend, const rg_chain_options *options);

/* Accepts NULL. */
void rg_chain_release(rg_chain *chain);

#endif
