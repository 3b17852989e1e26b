/* The OpenMP backend, and what the node allows a rank to use. */
#ifndef RG_CPU_CPU_H
#define RG_CPU_CPU_H

#include "core/kernel.h"
#include "core/rows.h"

/* The caller sets the budget, which starts unlimited. */
rg_status rg_cpu_open(int threads, rg_backend **backend);

/* The backend of matrices that are on the host and outside the budget. */
rg_status rg_cpu_open_host(int threads, rg_backend **backend);

int rg_cpu_threads(const rg_backend *backend);

extern const rg_row_ops rg_cpu_row_ops;
extern const struct rg_move_ops rg_cpu_move_ops;
extern const struct rg_value_ops rg_cpu_value_ops;
extern const struct rg_import_ops rg_cpu_import_ops;
extern const rg_kernel_ops rg_cpu_kernel_ops;

rg_status rg_cpu_sum_outer_products(rg_backend *backend, const rg_spgemm *spgemm, rg_csr *c,
                                    int64_t *products);

enum { RG_CPU_MAX_CORES = 4096 };

/* Core i is bit i % 64 of word i / 64. Ranks may exchange it as bytes. */
typedef struct rg_cpu_mask {
    uint64_t words[RG_CPU_MAX_CORES / 64];
} rg_cpu_mask;

/* The cores that this process may run on. */
void rg_cpu_affinity(rg_cpu_mask *mask);

bool rg_cpu_mask_has(const rg_cpu_mask *mask, int core);
int rg_cpu_mask_count(const rg_cpu_mask *mask);

/* OMP_NUM_THREADS if it is set. Otherwise this rank's share of its cores, each divided among the
 * node's ranks that may run on it, within its share of the cgroup's CPU quota; at least 1. */
int rg_cpu_choose_threads(const rg_cpu_mask *masks, int local_ranks, int local_rank);

/* The bytes that the node and this process's cgroup have left, for all their ranks together. */
int64_t rg_cpu_node_memory(void);

#endif
