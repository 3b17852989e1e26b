/* The operations of core/import.h on the CPU. */
#include "core/import.h"

#include "core/duplicates.h"
#include "cpu/cpu.h"

#include <stdlib.h>

/* Fewer items than this are not worth waking threads for. */
enum { THREADED_ITEMS = 20000 };

static int threads_for(const rg_backend *backend, int64_t items) {
    return items > THREADED_ITEMS ? rg_cpu_threads(backend) : 1;
}

static int64_t index_at(rg_indices indices, int64_t at) {
    return indices.bytes == 4 ? ((const int32_t *)indices.items)[at]
                              : ((const int64_t *)indices.items)[at];
}

static rg_status check_offsets(rg_backend *backend, rg_indices offsets, int64_t rows, int64_t *to,
                               rg_offset_findings *found) {
    int64_t decrease = INT64_MAX;
#pragma omp parallel for num_threads(threads_for(backend, rows)) reduction(min : decrease)
    for (int64_t row = 0; row <= rows; row++) {
        if (to)
            to[row] = index_at(offsets, row);
        if (row < rows && index_at(offsets, row + 1) < index_at(offsets, row))
            decrease = rg_least(decrease, row);
    }
    *found = (rg_offset_findings){index_at(offsets, 0), index_at(offsets, rows), decrease};
    return RG_OK;
}

static rg_status check_columns(rg_backend *backend, const rg_csr *block, rg_indices columns,
                               int64_t cols, int32_t *to, rg_column_findings *found) {
    int64_t stray = INT64_MAX;
    int descents = 0;
#pragma omp parallel for num_threads(threads_for(backend, block->nnz)) schedule(guided, 64)        \
    reduction(min                                                                                  \
              : stray) reduction(|                                                                 \
                                 : descents)
    for (int64_t row = 0; row < block->rows; row++) {
        int64_t previous = -1;
        for (int64_t e = block->offsets[row], end = block->offsets[row + 1]; e < end; e++) {
            int64_t column = index_at(columns, e);
            if ((uint64_t)column >= (uint64_t)cols)
                stray = rg_least(stray, e);
            descents |= column <= previous;
            previous = column;
            if (to)
                to[e] = (int32_t)column;
        }
    }
    *found = (rg_column_findings){stray, !descents};
    return RG_OK;
}

static bool sort_row(const rg_csr *block, int64_t row, int64_t *sources, rg_row_scratch *scratch) {
    int64_t begin = block->offsets[row], count = block->offsets[row + 1] - begin;
    if (!rg_row_scratch_reserve(scratch, count))
        return false;
    rg_keyed *keys = scratch->keys, *spare = keys + scratch->capacity;
    for (int64_t i = 0; i < count; i++)
        keys[i] = (rg_keyed){block->columns[begin + i], begin + i};
    rg_sort_keyed(&keys, &spare, count);
    for (int64_t i = 0; i < count; i++) {
        block->columns[begin + i] = (int32_t)keys[i].column;
        sources[begin + i] = keys[i].from;
    }
    return true;
}

static rg_status sort(rg_backend *backend, const rg_csr *block, int64_t *sources) {
    int starved = 0;
#pragma omp parallel num_threads(threads_for(backend, block->nnz)) reduction(| : starved)
    {
        rg_row_scratch scratch = {0};
#pragma omp for schedule(guided, 64)
        for (int64_t row = 0; row < block->rows; row++)
            starved |= !sort_row(block, row, sources, &scratch);
        free(scratch.keys);
    }
    return starved ? rg_fail(RG_NO_MEMORY, "out of memory for sorting a row") : RG_OK;
}

static rg_status mark_distinct(rg_backend *backend, const rg_csr *block, int64_t *marks) {
#pragma omp parallel for num_threads(threads_for(backend, block->nnz)) schedule(guided, 64)
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t e = block->offsets[row]; e < block->offsets[row + 1]; e++)
            marks[e] = e == block->offsets[row] || block->columns[e] != block->columns[e - 1];
    return RG_OK;
}

static rg_status list_distinct(rg_backend *backend, const rg_csr *block, const int64_t *ranks,
                               int64_t *starts, int32_t *columns) {
#pragma omp parallel for num_threads(threads_for(backend, block->nnz))
    for (int64_t e = 0; e < block->nnz; e++) {
        if (ranks[e + 1] > ranks[e]) {
            starts[ranks[e]] = e;
            columns[ranks[e]] = block->columns[e];
        }
    }
    starts[ranks[block->nnz]] = block->nnz;
    return RG_OK;
}

static bool arrange_entry(rg_type type, const rg_given_order *order, int64_t entry,
                          const void *given, void *stored, rg_row_scratch *scratch) {
    size_t size = rg_type_bytes(type);
    int64_t begin = order->starts ? order->starts[entry] : entry;
    int64_t count = order->starts ? order->starts[entry + 1] - begin : 1;
    if (count == 1) {
        rg_copy_item(stored, entry, given, order->sources[begin], size);
        return true;
    }
    if (!rg_row_scratch_reserve(scratch, count))
        return false;
    for (int64_t i = 0; i < count; i++)
        rg_copy_item(scratch->keys, i, given, order->sources[begin + i], size);
    rg_sum_duplicates(type, scratch->keys, count);
    rg_copy_item(stored, entry, scratch->keys, 0, size);
    return true;
}

static rg_status arrange(rg_backend *backend, rg_type type, const rg_given_order *order,
                         const void *given, void *stored) {
    int starved = 0;
#pragma omp parallel num_threads(threads_for(backend, order->given)) reduction(| : starved)
    {
        rg_row_scratch scratch = {0};
#pragma omp for schedule(guided, 1024)
        for (int64_t entry = 0; entry < order->stored; entry++)
            starved |= !arrange_entry(type, order, entry, given, stored, &scratch);
        free(scratch.keys);
    }
    return starved ? rg_fail(RG_NO_MEMORY, "out of memory for summing duplicates") : RG_OK;
}

const rg_import_ops rg_cpu_import_ops = {check_offsets, check_columns, sort,
                                         mark_distinct, list_distinct, arrange};
