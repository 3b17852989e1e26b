/* The CPU backend posing as a device: its memory faults unless a backend call is running. It can
 * also fail a chosen call, and pose as a kernel that cannot count, like cuSPARSE. */
#ifndef RG_TESTS_MOCK_DEVICE_H
#define RG_TESTS_MOCK_DEVICE_H

#include "core/block.h"
#include "core/moves.h"
#include "cpu/cpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MOCK_UNIT = 512, MOCK_UNITS = 1 << 15, MOCK_MAX_PRODUCTS = 30000 };

static struct {
    char *arena;
    bool taken[MOCK_UNITS];
    pthread_mutex_t lock;
    int callers;
    int64_t calls, failing_call; /* 0 for none */
    char *exportable;            /* one block at a time */
    size_t exportable_bytes;
    const rg_memory_ops *real;
    rg_memory_ops memory;
} mock = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Tells whether the call may go ahead. */
static bool mock_enter(bool may_fail) {
    pthread_mutex_lock(&mock.lock);
    bool fails = may_fail && mock.callers == 0 && ++mock.calls == mock.failing_call;
    if (mock.callers++ == 0)
        mprotect(mock.arena, (size_t)MOCK_UNITS * MOCK_UNIT, PROT_READ | PROT_WRITE);
    pthread_mutex_unlock(&mock.lock);
    return !fails;
}

static rg_status mock_leave(rg_status status) {
    pthread_mutex_lock(&mock.lock);
    if (--mock.callers == 0)
        mprotect(mock.arena, (size_t)MOCK_UNITS * MOCK_UNIT, PROT_NONE);
    pthread_mutex_unlock(&mock.lock);
    return status;
}

#define ON_DEVICE(call)                                                                            \
    mock_leave(mock_enter(true) ? (call) : rg_fail(RG_DEVICE_FAILED, "injected device failure"))

/* Aborts unless the bytes lie on the expected side. */
static void mock_expect(bool on_device, const void *memory, size_t bytes) {
    uintptr_t place = (uintptr_t)memory - (uintptr_t)mock.arena;
    bool inside = place < (size_t)MOCK_UNITS * MOCK_UNIT;
    if (bytes > 0 &&
        (inside != on_device || (inside && !mock.taken[(place + bytes - 1) / MOCK_UNIT])))
        abort();
}

static rg_status mock_allocate(rg_backend *backend, size_t bytes, void **memory) {
    (void)backend;
    size_t units = bytes / MOCK_UNIT;
    for (size_t end = 0, free_units = 0; end < MOCK_UNITS; end++) {
        free_units = mock.taken[end] ? 0 : free_units + 1;
        if (free_units == units) {
            memset(&mock.taken[end + 1 - units], true, units);
            *memory = mock.arena + (end + 1 - units) * MOCK_UNIT;
            return RG_OK;
        }
    }
    return rg_fail(RG_NO_MEMORY, "the mock device is full");
}

static void mock_release(rg_backend *backend, void *memory, size_t bytes) {
    (void)backend;
    mock_enter(false);
    memset(memory, 0xa5, bytes);
    mock_leave(RG_OK);
    memset(&mock.taken[((char *)memory - mock.arena) / MOCK_UNIT], false, bytes / MOCK_UNIT);
}

static rg_status mock_allocate_exportable(rg_backend *backend, size_t bytes, void **memory) {
    if (mock.exportable)
        abort();
    mock.exportable_bytes = (bytes / MOCK_UNIT + 1) * MOCK_UNIT;
    RG_TRY(mock_allocate(backend, mock.exportable_bytes, memory));
    mock.exportable = *memory;
    return RG_OK;
}

static void mock_release_exportable(rg_backend *backend, void *memory) {
    if (memory != mock.exportable)
        abort();
    mock_release(backend, memory, mock.exportable_bytes);
    mock.exportable = NULL;
}

static rg_status mock_upload(rg_backend *backend, void *to, const void *from, size_t bytes) {
    mock_expect(true, to, bytes);
    mock_expect(false, from, bytes);
    return ON_DEVICE(mock.real->upload(backend, to, from, bytes));
}

static rg_status mock_download(rg_backend *backend, void *to, const void *from, size_t bytes) {
    mock_expect(false, to, bytes);
    mock_expect(true, from, bytes);
    return ON_DEVICE(mock.real->download(backend, to, from, bytes));
}

#define MOCKED(table, name, parameters, ...)                                                       \
    static rg_status mock_##name parameters {                                                      \
        return ON_DEVICE((table).name(__VA_ARGS__));                                               \
    }

// clang-format off
MOCKED(*mock.real, copy, (rg_backend *d, void *to, const void *from, size_t n), d, to, from, n)
MOCKED(*mock.real, copy_aside, (rg_backend *d, void *to, const void *from, size_t n), d, to, from, n)
MOCKED(*mock.real, zero, (rg_backend *d, void *to, size_t n), d, to, n)
MOCKED(*mock.real, finish, (rg_backend *d), d)
MOCKED(rg_cpu_row_ops, scan, (rg_backend *d, int64_t *x, int64_t n, int64_t *sum), d, x, n, sum)
MOCKED(rg_cpu_row_ops, search,
       (rg_backend *d, const int64_t *x, int64_t n, int64_t bound, int64_t *at, int64_t *found),
       d, x, n, bound, at, found)
MOCKED(rg_cpu_row_ops, shift,
       (rg_backend *d, int64_t *to, const int64_t *from, int64_t n, int64_t by), d, to, from, n, by)
MOCKED(rg_cpu_row_ops, narrow,
       (rg_backend *d, int32_t *to, const int64_t *from, int64_t n, int64_t by), d, to, from, n, by)
MOCKED(rg_cpu_row_ops, gather,
       (rg_backend *d, void *to, const void *from, const int64_t *order, int64_t n, size_t size),
       d, to, from, order, n, size)
MOCKED(rg_cpu_row_ops, weigh,
       (rg_backend *d, const rg_csr *a, const rg_csr *b, int32_t first, int64_t *products),
       d, a, b, first, products)
MOCKED(rg_cpu_row_ops, classify,
       (rg_backend *d, const rg_csr *a, int32_t first, int32_t end, uint8_t *kind, rg_boundary *out),
       d, a, first, end, kind, out)
MOCKED(rg_cpu_row_ops, renumber,
       (rg_backend *d, const rg_csr *a, const uint8_t *kind, const rg_boundary *boundary,
        int32_t *positions, int32_t **needed, int64_t *cuts, int n),
       d, a, kind, boundary, positions, needed, cuts, n)
MOCKED(rg_cpu_row_ops, measure,
       (rg_backend *d, const rg_csr *b, const rg_row_list *list, int64_t *out, int64_t *cuts, int n),
       d, b, list, out, cuts, n)
MOCKED(rg_cpu_row_ops, pack,
       (rg_backend *d, const rg_csr *b, const rg_row_list *list, int32_t *j, void *x, size_t size),
       d, b, list, j, x, size)
MOCKED(rg_cpu_row_ops, fingerprint, (rg_backend *d, const rg_csr *a, uint64_t *sum), d, a, sum)
MOCKED(rg_cpu_move_ops, transpose,
       (rg_backend *d, rg_type type, const rg_csr *a, int32_t first, rg_csr *t, int64_t **order),
       d, type, a, first, t, order)
MOCKED(rg_cpu_move_ops, arrange,
       (rg_backend *d, rg_type type, const rg_csr *from, const rg_row_list *list, const rg_csr *to,
        int64_t *order),
       d, type, from, list, to, order)
MOCKED(rg_cpu_move_ops, convert,
       (rg_backend *d, rg_type type, void *to, rg_type old, const void *from, int64_t n,
        rg_conversion *found),
       d, type, to, old, from, n, found)
MOCKED(rg_cpu_move_ops, relabel,
       (rg_backend *d, int32_t *x, int64_t n, const int32_t *map, int64_t by), d, x, n, map, by)
MOCKED(rg_cpu_move_ops, sequence, (rg_backend *d, int64_t *x, int64_t n, int64_t x0), d, x, n, x0)
MOCKED(rg_cpu_kernel_ops, count,
       (rg_backend *d, const rg_spgemm *p, int64_t *lengths, int64_t *products, rg_analysis **out),
       d, p, lengths, products, out)
MOCKED(rg_cpu_kernel_ops, fill,
       (rg_backend *d, const rg_spgemm *p, rg_analysis *analysis, bool known, rg_csr *c),
       d, p, analysis, known, c)
MOCKED(rg_cpu_kernel_ops, prune,
       (rg_backend *d, rg_type type, const rg_pruning *how, const rg_csr *c, rg_csr *kept),
       d, type, how, c, kept)
// clang-format on

static rg_status mock_count_products(rg_backend *backend, const rg_spgemm *spgemm, int64_t *lengths,
                                     int64_t *products, rg_analysis **analysis) {
    (void)analysis;
    RG_TRY(mock_count(backend, spgemm, lengths, products, NULL));
    return mock_weigh(backend, &spgemm->a, &spgemm->b, spgemm->b_first_row, lengths);
}

static rg_status mock_multiply(rg_backend *backend, const rg_spgemm *spgemm, rg_analysis *analysis,
                               bool columns_known, rg_csr *c) {
    int64_t products = 0;
    rg_status status = RG_OK;
    *c = (rg_csr){.rows = spgemm->a.rows, .cols = spgemm->b.cols};
    RG_CHECK(rg_alloc(backend, c->rows + 1, sizeof(int64_t), &c->offsets, "a product"));
    RG_CHECK(mock_count(backend, spgemm, c->offsets, &products, NULL));
    if (spgemm->row_class || analysis || columns_known || c->columns ||
        products > MOCK_MAX_PRODUCTS)
        abort();
    RG_CHECK(mock_scan(backend, c->offsets, c->rows, &c->nnz));
    RG_CHECK(rg_csr_alloc_entries(backend, spgemm->type, c, "a product"));
    RG_CHECK(mock_fill(backend, spgemm, NULL, false, c));
done:
    if (status != RG_OK)
        rg_csr_release(backend, c);
    return status;
}

static rg_status mock_open(bool counts, rg_backend **backend) {
    static const rg_row_ops rows = {mock_scan,    mock_search, mock_shift,      mock_narrow,
                                    mock_gather,  mock_weigh,  mock_classify,   mock_renumber,
                                    mock_measure, mock_pack,   mock_fingerprint};
    static const rg_move_ops moves = {mock_transpose, mock_arrange, mock_convert, mock_relabel,
                                      mock_sequence};
    static rg_kernel_ops kernel;
    RG_TRY(rg_cpu_open(1, backend));
    if (!mock.arena)
        mock.arena = mmap(NULL, (size_t)MOCK_UNITS * MOCK_UNIT, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mock.real = (*backend)->memory;
    mock.memory = (rg_memory_ops){mock_allocate,
                                  mock_release,
                                  mock.real->allocate_staging,
                                  mock.real->release_staging,
                                  mock_allocate_exportable,
                                  mock_release_exportable,
                                  mock_upload,
                                  mock_download,
                                  mock_copy,
                                  mock_zero,
                                  mock_copy_aside,
                                  mock_finish,
                                  mock.real->close};
    kernel = rg_cpu_kernel_ops;
    kernel.prune = mock_prune;
    kernel.sum_outer_products = NULL; /* as on a GPU */
    kernel.count = counts ? mock_count : mock_count_products;
    kernel.fill = counts ? mock_fill : mock_multiply;
    kernel.counts_products = !counts;
    kernel.max_entries = counts ? 0 : MOCK_MAX_PRODUCTS;
    kernel.entry_workspace_bytes[RG_F64] = counts ? 0 : 1;
    (*backend)->on_device = true;
    (*backend)->memory = &mock.memory;
    (*backend)->rows = &rows;
    (*backend)->moves = &moves;
    (*backend)->kernel = &kernel;
    return RG_OK;
}

#endif
