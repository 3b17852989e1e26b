#include "cpu/workspace.h"

#include "core/memory.h"
#include "cpu/cpu.h"
#include "cpu/sort.h"

#include <string.h>

enum {
    ALIGNMENT = 128,
    FEWEST_SLOTS = 64,
    MOST_SLOTS = 1 << 24,
    NARROW_WINDOW = 1 << 12, /* so quick to prepare that any multiply may have it */
    LEAST_THREAD_BYTES = 4 << 10,
    AMPLE_THREAD_BYTES = 1 << 20,
};

typedef struct layout {
    int64_t window_sums, bits, words, flags, table_sums, keys, found, spare, bytes;
} layout;

static int64_t append(layout *parts, int64_t count, int64_t size) {
    int64_t start = parts->bytes;
    parts->bytes += (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return start;
}

static layout lay_out(const rg_workspace *workspace) {
    const int64_t words = workspace->width / 64, keys = workspace->slots / 2;
    layout parts = {0};
    parts.window_sums = append(&parts, workspace->width, workspace->value_bytes);
    parts.bits = append(&parts, words, sizeof(uint64_t));
    parts.words = append(&parts, words + RG_SORT_SLACK, sizeof(int32_t));
    parts.flags = append(&parts, rg_least(workspace->width, RG_WIDEST_FLAGGED), 1);
    parts.table_sums = append(&parts, workspace->slots, workspace->value_bytes);
    parts.keys = append(&parts, workspace->slots, sizeof(int32_t));
    parts.found = append(&parts, keys + RG_SORT_SLACK, sizeof(int32_t));
    parts.spare = append(&parts, rg_most(words, keys) + RG_SORT_SLACK, sizeof(int32_t));
    return parts;
}

/* The workspace that needs no spare bytes. Any row can be done in it, if need be in slices. */
static int64_t assured_bytes(const rg_backend *backend, int64_t products) {
    int64_t threads = rg_threads_for(rg_cpu_threads(backend), products);
    return threads * LEAST_THREAD_BYTES + rg_least(products / 4, threads * AMPLE_THREAD_BYTES);
}

int64_t rg_cpu_workspace_bytes(const rg_backend *backend, rg_type type, int64_t rows,
                               int64_t products) {
    (void)type;
    return rows * (int64_t)sizeof(rg_extent) + assured_bytes(backend, products) + RG_ROUNDING_BYTES;
}

/* Narrows the window until it fits, so that more rows go to the table, and gives the table the
 * rest. The window is never so wide that preparing it takes longer than the multiply. */
static void choose_sizes(const rg_analysis *analysis, int64_t allowance, rg_workspace *workspace) {
    int64_t worthwhile = rg_most(NARROW_WINDOW, analysis->products / workspace->threads * 4);
    workspace->width = rg_least(analysis->widest_in_window, worthwhile / 64 * 64);
    if (workspace->width == analysis->widest && lay_out(workspace).bytes <= allowance)
        return;
    while (workspace->width > 0 && lay_out(workspace).bytes > allowance / 2)
        workspace->width = workspace->width / 128 * 64;
    workspace->slots = FEWEST_SLOTS;
    while (workspace->slots < rg_least(4 * analysis->most_products, MOST_SLOTS))
        workspace->slots *= 2;
    while (workspace->slots > FEWEST_SLOTS && lay_out(workspace).bytes > allowance)
        workspace->slots /= 2;
}

rg_status rg_workspace_alloc(rg_backend *backend, const rg_spgemm *spgemm, rg_type type,
                             const rg_analysis *analysis, rg_workspace *workspace) {
    int64_t available = rg_memory_available(backend) - RG_ROUNDING_BYTES;
    int64_t assured = assured_bytes(backend, analysis->products);
    int64_t spare = rg_most(0, spgemm->spare_bytes - analysis->packed.bytes);
    int64_t allowance =
        available <= assured ? available : assured + rg_least(spare, available - assured);
    *workspace = (rg_workspace){
        .threads = rg_threads_for(rg_cpu_threads(backend), analysis->products),
        .value_bytes = (int64_t)rg_type_bytes(type),
    };
    choose_sizes(analysis, allowance / workspace->threads, workspace);
    return rg_alloc(backend, workspace->threads, (size_t)lay_out(workspace).bytes,
                    &workspace->memory, "the threads' accumulators");
}

rg_scratch rg_scratch_prepare(const rg_workspace *workspace, int thread,
                              const rg_accumulator *accumulator) {
    const layout parts = lay_out(workspace);
    char *memory = workspace->memory + thread * parts.bytes;
    rg_scratch scratch = {
        .window = {.sums = memory + parts.window_sums,
                   .bits = (void *)(memory + parts.bits),
                   .words = (void *)(memory + parts.words),
                   .flags = (void *)(memory + parts.flags)},
        .table = {.sums = memory + parts.table_sums,
                  .keys = (void *)(memory + parts.keys),
                  .found = (void *)(memory + parts.found)},
        .slots = workspace->slots,
        .spare = (void *)(memory + parts.spare),
    };
    accumulator->reset(scratch.window.sums, workspace->width);
    memset(scratch.window.bits, 0, (size_t)workspace->width / 8);
    memset(scratch.window.flags, 0, (size_t)rg_least(workspace->width, RG_WIDEST_FLAGGED));
    return scratch;
}
