/* The kernel's `prune`. */
#ifndef RG_CPU_PRUNE_H
#define RG_CPU_PRUNE_H

#include "core/pruning.h"

/* In the gap at the end of a row that a fill has pruned already. */
enum { RG_NO_COLUMN = -1 };

rg_status rg_cpu_prune(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept);

#endif
