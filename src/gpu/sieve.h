/* The pruning rules that look at one entry alone: all but top-k. */
#ifndef RG_GPU_SIEVE_H
#define RG_GPU_SIEVE_H

#include "core/pruning.h"

/* Allocates `kept`, even on failure, unless every entry passes. */
rg_status rg_gpu_sieve(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept);

#endif
