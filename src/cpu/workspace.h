/* Each thread's window and hash table, sized from the row statistics to fit the budget. */
#ifndef RG_CPU_WORKSPACE_H
#define RG_CPU_WORKSPACE_H

#include "cpu/analysis.h"

typedef struct rg_workspace {
    int threads;
    int64_t value_bytes;
    int64_t width; /* of the window, in columns */
    int64_t slots; /* in the table; 0 if every row fits the window */
    char *memory;
} rg_workspace;

/* One thread's part of it. */
typedef struct rg_scratch {
    rg_window window;
    rg_table table;
    int64_t slots;
    int32_t *spare; /* as long as window.words and table.found */
} rg_scratch;

int64_t rg_cpu_workspace_bytes(const rg_backend *backend, rg_type type, int64_t rows,
                               int64_t products);

/* `type` is that of the sums: RG_BOOL for none. Release `memory` afterwards. */
rg_status rg_workspace_alloc(rg_backend *backend, const rg_spgemm *spgemm, rg_type type,
                             const rg_analysis *analysis, rg_workspace *workspace);

/* Called by the thread itself, so that the pages lie near it. */
rg_scratch rg_scratch_prepare(const rg_workspace *workspace, int thread,
                              const rg_accumulator *accumulator);

#endif
