#include "hooks.h"

#include "core/limits.h"
#include "core/memory.h"
#include "dist/comm/nodes.h"

#include <stdlib.h>
#include <string.h>

int64_t hook_failing_allocation;
static int64_t host_digits;

static bool fails(void) {
    return hook_failing_allocation > 0 &&
           __atomic_sub_fetch(&hook_failing_allocation, 1, __ATOMIC_RELAXED) == 0;
}

static rg_status refuse(void *result, const char *what) {
    if (result)
        memset(result, 0, sizeof(void *));
    return rg_fail(RG_NO_MEMORY, "out of memory for %s (injected failure)", what);
}

/* The linker sends the library's calls of NAME to __wrap_NAME. */
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(rg_host_alloc);
WRAP(rg_host_alloc_zeroed);
WRAP(rg_host_resize);
WRAP(rg_host_clone);
WRAP(rg_alloc);
WRAP(rg_nodes_find);

rg_status __wrap_rg_host_alloc(int64_t count, size_t size, void *result, const char *what) {
    return fails() ? refuse(result, what) : __real_rg_host_alloc(count, size, result, what);
}

rg_status __wrap_rg_host_alloc_zeroed(int64_t count, size_t size, void *result, const char *what) {
    return fails() ? refuse(result, what) : __real_rg_host_alloc_zeroed(count, size, result, what);
}

rg_status __wrap_rg_host_resize(int64_t count, size_t size, void *result, const char *what) {
    return fails() ? refuse(NULL, what) : __real_rg_host_resize(count, size, result, what);
}

rg_status __wrap_rg_host_clone(int64_t count, size_t size, const void *from, void *result,
                               const char *what) {
    return fails() ? refuse(result, what) : __real_rg_host_clone(count, size, from, result, what);
}

static rg_status allocate_nothing(rg_backend *backend, size_t bytes, void **memory) {
    (void)backend;
    (void)bytes;
    return refuse(memory, "the backend");
}

/* Fails in the backend's own allocator, so that the library takes the path of a full device. */
rg_status __wrap_rg_alloc(rg_backend *backend, int64_t count, size_t size, void *result,
                          const char *what) {
    if (!fails())
        return __real_rg_alloc(backend, count, size, result, what);
    if (backend->plain_memory)
        return refuse(result, what);
    rg_backend full = *backend;
    full.memory = &(rg_memory_ops){.allocate = allocate_nothing};
    return __real_rg_alloc(&full, count, size, result, what);
}

rg_status __wrap_rg_nodes_find(rg_team *team, int node) {
    if (host_digits == 0)
        return __real_rg_nodes_find(team, node);
    int64_t digits = host_digits;
    for (int later = team->size - 1; later > team->rank; later--)
        digits /= 10;
    return __real_rg_nodes_find(team, (int)(digits % 10) % team->size);
}

bool hook_set_limits(const char *text, int rank) {
    static rg_limit_table defaults;
    if (defaults.message_bytes == 0)
        defaults = rg_limits;
    rg_limits = defaults;
    host_digits = 0;
    int64_t fail_allocation = 0, fail_rank = 0;
    const struct {
        const char *key;
        int64_t *value;
    } keys[] = {{"message_bytes=", &rg_limits.message_bytes},
                {"io_bytes=", &rg_limits.io_bytes},
                {"narrow_columns=", &rg_limits.narrow_columns},
                {"shared_bytes=", &rg_limits.shared_bytes},
                {"multiprocessors=", &rg_limits.multiprocessors},
                {"slotted_bytes=", &rg_limits.slotted_bytes},
                {"polled_products=", &rg_limits.polled_products},
                {"tall_entries=", &rg_limits.tall_entries},
                {"hosts=", &host_digits},
                {"fail_allocation=", &fail_allocation},
                {"fail_rank=", &fail_rank},
                {NULL, NULL}};
    for (char *end = NULL; *text; text = end + (*end == ',')) {
        int k = 0;
        while (keys[k].key && strncmp(text, keys[k].key, strlen(keys[k].key)) != 0)
            k++;
        if (!keys[k].key)
            return false;
        *keys[k].value = strtoll(text + strlen(keys[k].key), &end, 10);
    }
    hook_failing_allocation = rank == fail_rank ? fail_allocation : 0;
    return true;
}
