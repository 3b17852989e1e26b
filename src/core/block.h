/* Allocating, viewing and joining blocks of rows in a backend's memory. */
#ifndef RG_CORE_BLOCK_H
#define RG_CORE_BLOCK_H

#include "core/memory.h"

RG_BEGIN_C

/* Allocates the columns and values for csr->nnz entries. */
rg_status rg_csr_alloc_entries(rg_backend *backend, rg_type type, rg_csr *csr, const char *what);
/* Allocates the offsets too. */
rg_status rg_csr_alloc(rg_backend *backend, rg_type type, rg_csr *csr, const char *what);
/* Releases the three arrays and clears `csr`. */
void rg_csr_release(rg_backend *backend, rg_csr *csr);

/* Views some rows of a block. `first_entry`, which may be NULL, gets view->offsets[0] if the block
 * is no view itself. */
rg_status rg_csr_view(rg_backend *backend, const rg_csr *block, int64_t first, int64_t rows,
                      rg_csr *view, int64_t *first_entry);

/* Allocates `copy` in `home`, even on failure, and copies some rows of a block that is no view. */
rg_status rg_csr_copy_rows(rg_backend *home, rg_type type, rg_backend *from_home,
                           const rg_csr *from, int64_t first, int64_t rows, rg_csr *copy);

/* Allocates `joined`, even on failure, and copies the blocks into it, one below the other. */
rg_status rg_csr_join(rg_backend *backend, rg_type type, const rg_csr *blocks, int64_t count,
                      rg_csr *joined);

RG_END_C

#endif
