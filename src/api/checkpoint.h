/* Writes a product through a checkpoint, if its options name one. */
#ifndef RG_API_CHECKPOINT_H
#define RG_API_CHECKPOINT_H

#include "api/product.h"

/* Local. Keeps product->how to the algorithm that can multiply some rows alone, if it must. */
rg_status rg_choose_resumable(rowgemm_product *product);

/* These two are collective, and do nothing without the option. They set product->identity: from
 * the options and product->matrices, and for vectors that scale the result, which may be NULL. */
rg_status rg_identify_product(rowgemm_product *product);
rg_status rg_identify_scaling(rowgemm_product *product, const rg_matrix *rows,
                              const rg_matrix *cols);

/* Collective, and the ranks have agreed on what it returns. Computes the rows that the checkpoint
 * lacks, and gives `sink` all rows. The context's output has begun. */
rg_status rg_resume(rowgemm_product *product, rg_sink *sink);
/* Likewise, but makes a host matrix of them. */
rg_status rg_resume_whole(rowgemm_product *product, rg_matrix *result);

/* Collective; does nothing unless rg_resume was called. Removes the checkpoint if `status`, which
 * the ranks have agreed on, says that the output is in place; else saves what is left to save. */
rg_status rg_resume_end(rowgemm_product *product, rg_status status);

#endif
