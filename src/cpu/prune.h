/* Drops small entries and keeps each row's largest. */
#ifndef RG_CPU_PRUNE_H
#define RG_CPU_PRUNE_H

#include "core/pruning.h"

rg_status rg_cpu_prune(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept);

#endif
