/* Turns the vectors that scale a matrix's rows and columns into the factors that one rank needs. */
#ifndef RG_DIST_MULTIPLY_SCALING_H
#define RG_DIST_MULTIPLY_SCALING_H

#include "dist/multiply/chain.h"

/* These two are collective. Either vector may be NULL, and may have any type, home and row blocks.
 * A failure changes nothing. */

/* In place, where the matrix lives. */
rg_status rg_scale_matrix(rg_transport *transport, const rg_matrix *matrix, const rg_matrix *rows,
                          const rg_matrix *cols);

/* Replaces the factors in the chain's finishing. `sizes` is as in rg_scaling. */
rg_status rg_chain_set_scaling(rg_chain *chain, const rg_matrix *rows, const rg_matrix *cols,
                               bool sizes);

void rg_scaling_release(rg_backend *home, rg_scaling *scaling);

#endif
