#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Pools hand out multiples of this, so the budget counts what they really use. */
enum { GRANULE = 512 };

struct rg_allocation {
    void *memory;
    int64_t bytes;
    struct rg_allocation *older;
};

static rg_status admit(int64_t count, size_t size, const char *what, int64_t *bytes) {
    if (count < 0 || __builtin_mul_overflow(count, size, bytes) || *bytes > INT64_MAX - GRANULE)
        return rg_fail(RG_NO_MEMORY, "out of memory for %s: %" PRId64 " items of %zu bytes", what,
                       count, size);
    if (*bytes == 0)
        *bytes = 1;
    return RG_OK;
}

static void store(void *result, void *memory) {
    memcpy(result, &memory, sizeof memory);
}

static rg_status store_host(void *result, void *memory, int64_t bytes, const char *what) {
    if (!memory)
        return rg_fail(RG_NO_MEMORY, "out of host memory for %s: %" PRId64 " bytes", what, bytes);
    store(result, memory);
    return RG_OK;
}

rg_status rg_host_resize(int64_t count, size_t size, void *result, const char *what) {
    int64_t bytes = 1;
    RG_TRY(admit(count, size, what, &bytes));
    void *old = NULL;
    memcpy(&old, result, sizeof old);
    return store_host(result, realloc(old, (size_t)bytes), bytes, what);
}

rg_status rg_host_alloc(int64_t count, size_t size, void *result, const char *what) {
    store(result, NULL);
    return rg_host_resize(count, size, result, what);
}

rg_status rg_host_alloc_zeroed(int64_t count, size_t size, void *result, const char *what) {
    int64_t bytes = 1;
    store(result, NULL);
    RG_TRY(admit(count, size, what, &bytes));
    return store_host(result, calloc((size_t)bytes, 1), bytes, what);
}

rg_status rg_host_clone(int64_t count, size_t size, const void *from, void *result,
                        const char *what) {
    void *copy = NULL;
    RG_TRY(rg_host_alloc(count, size, &copy, what));
    store(result, memcpy(copy, from, (size_t)count * size));
    return RG_OK;
}

int64_t rg_memory_available(const rg_backend *backend) {
    return backend->budget_bytes - backend->used_bytes;
}

rg_status rg_alloc(rg_backend *backend, int64_t count, size_t size, void *result,
                   const char *what) {
    if (backend->plain_memory)
        return rg_host_alloc(count, size, result, what);
    int64_t bytes = 1;
    store(result, NULL);
    RG_TRY(admit(count, size, what, &bytes));
    bytes = (bytes + GRANULE - 1) / GRANULE * GRANULE;
    if (bytes > rg_memory_available(backend))
        return rg_fail(RG_OVER_BUDGET,
                       "out of memory for %s: a budget of at least %" PRId64
                       " bytes is needed, and it is %" PRId64,
                       what, backend->used_bytes + bytes, backend->budget_bytes);

    struct rg_allocation *record = malloc(sizeof *record);
    if (!record)
        return rg_fail(RG_NO_MEMORY, "out of host memory for %s", what);
    rg_status status = backend->memory->allocate(backend, (size_t)bytes, &record->memory);
    if (status != RG_OK) {
        free(record);
        return rg_fail(status == RG_NO_MEMORY ? RG_OVER_BUDGET : status,
                       "allocating %" PRId64 " bytes for %s: %s", bytes, what, rg_message());
    }
    record->bytes = bytes;
    record->older = backend->allocations;
    backend->allocations = record;
    backend->used_bytes += bytes;
    if (backend->used_bytes > backend->peak_bytes)
        backend->peak_bytes = backend->used_bytes;
    store(result, record->memory);
    return RG_OK;
}

void rg_release(rg_backend *backend, void *memory) {
    if (!memory || backend->plain_memory) {
        free(memory);
        return;
    }
    for (struct rg_allocation **link = &backend->allocations; *link; link = &(*link)->older) {
        struct rg_allocation *record = *link;
        if (record->memory != memory)
            continue;
        backend->memory->release(backend, memory, (size_t)record->bytes);
        backend->used_bytes -= record->bytes;
        *link = record->older;
        free(record);
        return;
    }
}

rg_status rg_spend(int64_t *allowance, int64_t bytes) {
    if (bytes > *allowance)
        return rg_fail(RG_OVER_BUDGET, "%" PRId64 " bytes exceed their part of the budget", bytes);
    *allowance -= bytes;
    return RG_OK;
}
