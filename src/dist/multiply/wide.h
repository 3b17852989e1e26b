/* What placing a chain does about operands with very many columns. */
#ifndef RG_DIST_MULTIPLY_WIDE_H
#define RG_DIST_MULTIPLY_WIDE_H

#include "dist/multiply/chain.h"

/* The offsets of this many rows are too small to be worth avoiding. */
enum { RG_FEW_ROWS = 1 << 16 };

/* In A * B^T, B^T has a row for each column, used or not. These tell whether to leave out the
 * columns that neither of the last two operands uses, and do so, collectively. */
bool rg_inner_dimension_shrinks(const rg_chain *chain, const rg_matrix *const *sources);
rg_status rg_shrink_inner_dimension(rg_chain *chain);

/* Collective. Numbers the result's columns for a step whose B is wide, and the mask's to match. */
rg_status rg_number_step_columns(rg_chain *chain, int index);

#endif
