/* Cuts a counted range into batches whose rows of C fit in memory. */
#ifndef RG_DIST_MULTIPLY_BATCH_H
#define RG_DIST_MULTIPLY_BATCH_H

#include "dist/multiply/range.h"

/* Computes and prunes as many rows from `cursor` on as memory allows, and moves it past them. At
 * the range's end it gives a batch of no rows. */
rg_status rg_next_batch(rg_range *range, rg_cursor *cursor, rg_csr *batch);

#endif
