/* Checks and sorts the rows of a block, and sums their duplicates. */
#include "dist/matrix/row_block.h"

#include "core/memory.h"

#include <stdlib.h>

enum { INSERTION_RUN = 24, MERGED = -1 };

typedef struct keyed {
    int64_t column, from;
} keyed;

/* One thread's room for a row: two arrays of `capacity` keys. */
typedef struct scratch {
    keyed *keys;
    int64_t capacity;
} scratch;

static void insertion_sort(keyed *keys, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        keyed key = keys[i];
        int64_t j = i;
        for (; j > 0 && keys[j - 1].column > key.column; j--)
            keys[j] = keys[j - 1];
        keys[j] = key;
    }
}

static void merge(const keyed *left, const keyed *middle, const keyed *end, keyed *out) {
    const keyed *right = middle;
    while (left < middle && right < end) {
        bool take_right = right->column < left->column;
        *out++ = *(take_right ? right : left);
        right += take_right;
        left += !take_right;
    }
    memcpy(out, left, (size_t)(middle - left) * sizeof *out);
    memcpy(out + (middle - left), right, (size_t)(end - right) * sizeof *out);
}

/* Leaves the result in *keys, which may have swapped places with *spare. */
static void merge_sort(keyed **keys, keyed **spare, int64_t count) {
    for (int64_t at = 0; at < count; at += INSERTION_RUN)
        insertion_sort(*keys + at, rg_least(INSERTION_RUN, count - at));
    for (int64_t run = INSERTION_RUN; run < count; run *= 2) {
        keyed *from = *keys;
        for (int64_t at = 0; at < count; at += 2 * run)
            merge(from + at, from + rg_least(at + run, count), from + rg_least(at + 2 * run, count),
                  *spare + at);
        *keys = *spare;
        *spare = from;
    }
}

static int compare_bytes(const void *a, const void *b, void *bytes) {
    return memcmp(a, b, *(const size_t *)bytes);
}

/* Sums `count` values into the first, in an order that depends on the values alone. */
static void sum_values(rg_type type, void *values, int64_t count) {
    size_t bytes = rg_type_bytes(type);
    int parts = rg_type_is_complex(type) ? 2 : 1;
    qsort_r(values, (size_t)count, bytes, compare_bytes, &bytes);
    for (int64_t i = parts; i < count * parts; i++) {
        if (type == RG_F32 || type == RG_C64)
            ((float *)values)[i % parts] += ((float *)values)[i];
        else if (type == RG_F64 || type == RG_C128)
            ((double *)values)[i % parts] += ((double *)values)[i];
        else
            ((uint64_t *)values)[0] += ((uint64_t *)values)[i];
    }
}

/* Sorts entries [begin, end). Of equal columns the first gets the sum and the rest are marked
 * MERGED. Returns whether there were any. */
static bool sort_row(rg_row_block *block, int64_t begin, int64_t end, const scratch *buffers) {
    rg_entries *entries = &block->entries;
    size_t width = entries->index_bytes, bytes = entries->value_bytes;
    int64_t count = end - begin;
    keyed *keys = buffers->keys, *spare = buffers->keys + buffers->capacity;
    for (int64_t i = 0; i < count; i++)
        keys[i] = (keyed){rg_index_get(entries->columns, width, begin + i), i};
    merge_sort(&keys, &spare, count);
    if (bytes > 0)
        memcpy(spare, entries->values + begin * bytes, (size_t)count * bytes);
    for (int64_t i = 0; i < count; i++)
        rg_copy_item(entries->values, begin + i, spare, keys[i].from, bytes);

    bool merged = false;
    for (int64_t i = 0, next = 1; i < count; i = next++) {
        rg_index_set(entries->columns, width, begin + i, keys[i].column);
        for (; next < count && keys[next].column == keys[i].column; next++)
            rg_index_set(entries->columns, width, begin + next, MERGED);
        merged |= next - i > 1;
        if (next - i > 1 && bytes > 0)
            sum_values(block->shape.type, entries->values + (begin + i) * bytes, next - i);
    }
    return merged;
}

/* Returns the first entry out of range, or `end`. */
static int64_t check_row(const rg_row_block *block, int64_t begin, int64_t end, bool *ascending) {
    int64_t previous = -1;
    for (int64_t e = begin; e < end; e++) {
        int64_t column = rg_index_get(block->entries.columns, block->entries.index_bytes, e);
        if ((uint64_t)column >= (uint64_t)block->shape.cols)
            return e;
        *ascending &= column > previous;
        previous = column;
    }
    return end;
}

static void remove_merged(rg_row_block *block, rg_row_findings *findings) {
    rg_entries *entries = &block->entries;
    int64_t kept = 0, e = 0, column = 0;
    for (int64_t row = 0; row < block->rows; row++) {
        for (; e < block->offsets[row + 1]; e++) {
            if (rg_index_get(entries->columns, entries->index_bytes, e) != MERGED) {
                column = rg_index_get(entries->columns, entries->index_bytes, e);
                rg_index_set(entries->columns, entries->index_bytes, kept, column);
                rg_copy_item(entries->values, kept++, entries->values, e, entries->value_bytes);
            } else if (findings->repeated_row < 0 && block->first_row + row != column) {
                findings->repeated_row = block->first_row + row;
                findings->repeated_column = column;
            }
        }
        block->offsets[row + 1] = kept;
    }
    entries->count = kept;
}

static bool reserve(scratch *buffers, int64_t count) {
    if (buffers->keys && count <= buffers->capacity)
        return true;
    int64_t capacity = count + count / 4 + 256;
    if (rg_host_resize(2 * capacity, sizeof(keyed), &buffers->keys, "sorting a row") != RG_OK)
        return false;
    buffers->capacity = capacity;
    return true;
}

rg_status rg_row_block_sort(rg_row_block *block, int threads, rg_row_findings *findings) {
    int64_t stray = INT64_MAX;
    bool merged = false, starved = false;
#pragma omp parallel num_threads(threads) reduction(min                                            \
                                                    : stray)                                       \
    reduction(||                                                                                   \
              : merged, starved) if (block->entries.count > RG_THREADED_ENTRIES)
    {
        scratch buffers = {0};
#pragma omp for schedule(dynamic, 256)
        for (int64_t row = 0; row < block->rows; row++) {
            int64_t begin = block->offsets[row], end = block->offsets[row + 1];
            bool ascending = true;
            int64_t checked = check_row(block, begin, end, &ascending);
            if (checked < end)
                stray = rg_least(stray, checked);
            else if (!ascending && !reserve(&buffers, end - begin))
                starved = true;
            else if (!ascending)
                merged |= sort_row(block, begin, end, &buffers);
        }
        free(buffers.keys);
    }
    *findings = (rg_row_findings){.stray = stray == INT64_MAX ? -1 : stray, .repeated_row = -1};
    if (starved)
        return rg_fail(RG_NO_MEMORY, "out of memory for sorting a row");
    if (merged && findings->stray < 0)
        remove_merged(block, findings);
    return RG_OK;
}
