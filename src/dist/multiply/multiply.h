/* The distributed multiply. */
#ifndef RG_DIST_MULTIPLY_MULTIPLY_H
#define RG_DIST_MULTIPLY_MULTIPLY_H

#include "dist/multiply/run.h"

/* Collective. Multiplies a chain from left to right. If `result` is set, the result is left there,
 * in backend memory, where it must fit. Otherwise its batches go to `sink` or, if that is NULL too,
 * are counted and dropped. Nothing survives from one run to the next. */
rg_status rg_multiply(rg_chain *chain, rg_sink *sink, rg_matrix *result, rg_run_stats *stats);

/* Collective. The steps alone, within an open run. */
rg_status rg_multiply_steps(rg_run *run);

/* Collective. Likewise with `a` in place of the first operand's rows from first_row on. */
rg_status rg_multiply_rows(rg_run *run, rg_csr *a, int64_t first_row);

#endif
