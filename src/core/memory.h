/* Every allocation: checked sizes and the backend's budget. */
#ifndef RG_CORE_MEMORY_H
#define RG_CORE_MEMORY_H

#include "core/backend.h"

RG_BEGIN_C

/* `result` is the address of any pointer; it becomes NULL on failure, and never on success.
 * `what` names the array in the error message. */

/* Host memory outside any budget, released with free(). */
rg_status rg_host_alloc(int64_t count, size_t size, void *result, const char *what);
rg_status rg_host_alloc_zeroed(int64_t count, size_t size, void *result, const char *what);
/* Keeps the old array on failure. */
rg_status rg_host_resize(int64_t count, size_t size, void *result, const char *what);
/* Fills the new array from `from`. */
rg_status rg_host_clone(int64_t count, size_t size, const void *from, void *result,
                        const char *what);

/* Backend memory, counted against the budget; fails with RG_OVER_BUDGET if there is too little.
 * For the thread that drives the backend alone. */
rg_status rg_alloc(rg_backend *backend, int64_t count, size_t size, void *result, const char *what);
/* Accepts NULL memory. */
void rg_release(rg_backend *backend, void *memory);
int64_t rg_memory_available(const rg_backend *backend);

/* Takes bytes from an allowance, which is the part of a budget that one purpose may use. Fails with
 * RG_OVER_BUDGET if too few are left. */
rg_status rg_spend(int64_t *allowance, int64_t bytes);

RG_END_C

#endif
