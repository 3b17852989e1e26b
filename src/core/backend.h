/* A place to hold and multiply blocks of rows: three tables of functions and a memory budget.
 *
 * Work is ordered as it is issued but may complete later. A function that hands a result to the
 * host waits for it. */
#ifndef RG_CORE_BACKEND_H
#define RG_CORE_BACKEND_H

#include "core/csr.h"
#include "core/status.h"

RG_BEGIN_C

typedef struct rg_backend rg_backend;

typedef struct rg_memory_ops {
    /* Called through rg_alloc and rg_release alone. */
    rg_status (*allocate)(rg_backend *backend, size_t bytes, void **memory);
    void (*release)(rg_backend *backend, void *memory, size_t bytes);

    /* Host memory that copies quickly: pinned on a GPU. Slow to get, so keep it. */
    rg_status (*allocate_staging)(rg_backend *backend, size_t bytes, void **memory);
    void (*release_staging)(rg_backend *backend, void *memory);

    /* Device memory that other processes can map, outside the budget. Slow to get, so keep it.
     * Only copy_aside and MPI may touch it. NULL on the host. */
    rg_status (*allocate_exportable)(rg_backend *backend, size_t bytes, void **memory);
    void (*release_exportable)(rg_backend *backend, void *memory);

    /* After issued work. The host side may be used again on return. */
    rg_status (*upload)(rg_backend *backend, void *to, const void *host, size_t bytes);
    rg_status (*download)(rg_backend *backend, void *host, const void *from, size_t bytes);
    rg_status (*copy)(rg_backend *backend, void *to, const void *from, size_t bytes);
    rg_status (*zero)(rg_backend *backend, void *memory, size_t bytes);

    /* Copies either way beside issued work, from any thread, and is complete on return. The
     * backend side must have been allocated, and last used, before some earlier `finish`. */
    rg_status (*copy_aside)(rg_backend *backend, void *to, const void *from, size_t bytes);

    /* Waits for all issued work. */
    rg_status (*finish)(rg_backend *backend);

    /* Frees the backend, after all its memory has been released. */
    void (*close)(rg_backend *backend);
} rg_memory_ops;

enum { RG_MAX_KERNELS_NOTED = 64 };

typedef struct rg_kernel_use {
    const char *name; /* a string literal */
    int64_t rows;
} rg_kernel_use;

struct rg_backend {
    const char *name; /* "cpu", "gpu" or "cusparse" */
    bool on_device;   /* the host cannot dereference this backend's memory */
    /* True of the host backend, which is the CPU backend without a pool or a budget. Its arrays are
     * those of rg_host_alloc, so a reader may grow one and then give it to a matrix. */
    bool plain_memory;
    const rg_memory_ops *memory;
    const struct rg_row_ops *rows;      /* core/rows.h */
    const struct rg_kernel_ops *kernel; /* core/kernel.h */
    const struct rg_import_ops *import; /* core/import.h */
    const struct rg_move_ops *moves;    /* core/moves.h */
    const struct rg_value_ops *values;  /* core/values.h */

    int64_t budget_bytes, used_bytes, peak_bytes;
    struct rg_allocation *allocations;

    rg_kernel_use kernels_used[RG_MAX_KERNELS_NOTED];
    int kernels_used_count;
};

/* Copies items within a backend, or between it and one that is not on a device. */
rg_status rg_copy(rg_backend *to_home, void *to, rg_backend *from_home, const void *from,
                  int64_t count, size_t size);

/* Records that a kernel or an overflow path took some rows, for reports and tests. */
void rg_note_kernel(rg_backend *backend, const char *name, int64_t rows);

RG_END_C

#endif
