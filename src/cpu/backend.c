/* The backend's memory, which is the host's. */
#include "core/memory.h"
#include "cpu/cpu.h"
#include "cpu/pool.h"
#include "cpu/tuning.h"

#include <stdlib.h>
#include <string.h>

enum { COPY_PIECE = 1 << 20 };

typedef struct cpu_backend {
    rg_backend base;
    int threads;
    rg_pool pool;
    int64_t most_used; /* unlike base.peak_bytes, never reset */
} cpu_backend;

/* Idle blocks are resident, so they too stay within the budget, and near what work has needed. */
static rg_status allocate(rg_backend *backend, size_t bytes, void **memory) {
    cpu_backend *cpu = (cpu_backend *)backend;
    int64_t used = backend->used_bytes + (int64_t)bytes;
    cpu->most_used = rg_most(cpu->most_used, used);
    int64_t resident_limit = rg_least(cpu->most_used + cpu->most_used / 2, backend->budget_bytes);
    *memory = rg_pool_take(&cpu->pool, bytes, resident_limit - used);
    return *memory ? RG_OK : rg_fail(RG_NO_MEMORY, "the host is out of memory");
}

static void release(rg_backend *backend, void *memory, size_t bytes) {
    rg_pool_give(&((cpu_backend *)backend)->pool, memory, bytes);
}

static rg_status allocate_staging(rg_backend *backend, size_t bytes, void **memory) {
    (void)backend;
    return rg_host_alloc((int64_t)bytes, 1, memory, "a staging buffer");
}

static void release_staging(rg_backend *backend, void *memory) {
    (void)backend;
    free(memory);
}

static rg_status copy(rg_backend *backend, void *to, const void *from, size_t bytes) {
#pragma omp parallel for num_threads(rg_cpu_threads(backend)) if (bytes > COPY_PIECE)
    for (size_t at = 0; at < bytes; at += COPY_PIECE)
        memcpy((char *)to + at, (const char *)from + at,
               bytes - at < COPY_PIECE ? bytes - at : COPY_PIECE);
    return RG_OK;
}

static rg_status copy_aside(rg_backend *backend, void *to, const void *from, size_t bytes) {
    (void)backend;
    if (bytes > 0)
        memcpy(to, from, bytes);
    return RG_OK;
}

static rg_status zero(rg_backend *backend, void *memory, size_t bytes) {
    (void)backend;
    if (bytes > 0)
        memset(memory, 0, bytes);
    return RG_OK;
}

static rg_status finish(rg_backend *backend) {
    (void)backend;
    return RG_OK;
}

static void close_backend(rg_backend *backend) {
    rg_pool_trim(&((cpu_backend *)backend)->pool, 0);
    free(backend);
}

static const rg_memory_ops memory_ops = {
    .allocate = allocate,
    .release = release,
    .allocate_staging = allocate_staging,
    .release_staging = release_staging,
    .upload = copy,
    .download = copy,
    .copy = copy,
    .zero = zero,
    .copy_aside = copy_aside,
    .finish = finish,
    .close = close_backend,
};

rg_status rg_cpu_open(int threads, rg_backend **backend) {
    cpu_backend *cpu = NULL;
    *backend = NULL;
    RG_TRY(rg_host_alloc_zeroed(1, sizeof *cpu, &cpu, "the CPU backend"));
    cpu->threads = threads > 1 ? threads : 1;
    cpu->base = (rg_backend){.name = "cpu",
                             .memory = &memory_ops,
                             .rows = &rg_cpu_row_ops,
                             .kernel = &rg_cpu_kernel_ops,
                             .moves = &rg_cpu_move_ops,
                             .values = &rg_cpu_value_ops,
                             .import = &rg_cpu_import_ops,
                             .budget_bytes = INT64_MAX};
    *backend = &cpu->base;
    return RG_OK;
}

rg_status rg_cpu_open_host(int threads, rg_backend **backend) {
    RG_TRY(rg_cpu_open(threads, backend));
    (*backend)->plain_memory = true;
    return RG_OK;
}

int rg_cpu_threads(const rg_backend *backend) {
    return ((const cpu_backend *)backend)->threads;
}
