/* Checks and sorts the rows of a block, and sums their duplicates. */
#include "dist/matrix/row_block.h"

#include "core/duplicates.h"

#include <math.h>
#include <stdlib.h>

enum { MERGED = -1, IN_CONFLICT = -2 };

/* Whether two values are equal. If so the first becomes the one with the lower bytes, as zeros may
 * differ in sign. */
static bool merge_equal_pair(rg_type type, char *pair) {
    const size_t bytes = rg_type_bytes(type), part = rg_type_is_complex(type) ? bytes / 2 : bytes;
    const rg_type part_type = type == RG_C64 ? RG_F32 : type == RG_C128 ? RG_F64 : type;
    for (char *a = pair, *b = pair + bytes; a < pair + bytes; a += part, b += part)
        if (memcmp(a, b, part) != 0 &&
            !(rg_value_is_zero(part_type, a) && rg_value_is_zero(part_type, b)))
            return false;
    if (memcmp(pair, pair + bytes, bytes) > 0)
        memcpy(pair, pair + bytes, bytes);
    return true;
}

/* Into the first. A NaN wins, and then a negative weight, so that clustering can refuse them. */
static void keep_largest(double *values, int64_t count) {
    for (int64_t i = 1; i < count && !isnan(*values); i++) {
        bool same_sign = (values[i] < 0) == (*values < 0);
        if (isnan(values[i]) || (same_sign ? values[i] > *values : values[i] < 0))
            *values = values[i];
    }
}

/* Sorts a row's entries. Of equal columns the first gets the sum and the rest are marked. Returns
 * whether there were any. */
static bool sort_row(rg_row_block *block, int64_t row, const rg_row_scratch *buffers) {
    const int64_t begin = block->offsets[row], end = block->offsets[row + 1];
    rg_entries *entries = &block->entries;
    size_t width = entries->index_bytes, bytes = entries->value_bytes;
    int64_t count = end - begin;
    rg_keyed *keys = buffers->keys, *spare = buffers->keys + buffers->capacity;
    for (int64_t i = 0; i < count; i++)
        keys[i] = (rg_keyed){rg_index_get(entries->columns, width, begin + i), i};
    rg_sort_keyed(&keys, &spare, count);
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
        if (next - i == 1 || bytes == 0)
            continue;
        char *values = entries->values + (begin + i) * bytes;
        if (block->keeps_largest)
            keep_largest((double *)values, next - i);
        else if (!block->mirrored_twice || keys[i].column == block->first_row + row)
            rg_sum_duplicates(block->shape.type, values, next - i);
        else if (next - i > 2 || !merge_equal_pair(block->shape.type, values))
            rg_index_set(entries->columns, width, begin + i + 1, IN_CONFLICT);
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
            int64_t mark = rg_index_get(entries->columns, entries->index_bytes, e);
            if (mark >= 0) {
                column = mark;
                rg_index_set(entries->columns, entries->index_bytes, kept, column);
                rg_copy_item(entries->values, kept++, entries->values, e, entries->value_bytes);
            } else if (mark == IN_CONFLICT && findings->conflict_row < 0) {
                findings->conflict_row = block->first_row + row;
                findings->conflict_column = column;
            }
            findings->repeated |= mark < 0 && block->first_row + row != column;
        }
        block->offsets[row + 1] = kept;
    }
    entries->count = kept;
}

rg_status rg_row_block_sort(rg_row_block *block, int threads, rg_row_findings *findings) {
    int64_t stray = INT64_MAX;
    bool merged = false, starved = false;
#pragma omp parallel num_threads(threads) reduction(min                                            \
                                                    : stray)                                       \
    reduction(||                                                                                   \
              : merged, starved) if (block->entries.count > RG_THREADED_ENTRIES)
    {
        rg_row_scratch buffers = {0};
#pragma omp for schedule(dynamic, rg_most(256, block->rows / threads / 256))
        for (int64_t row = 0; row < block->rows; row++) {
            int64_t begin = block->offsets[row], end = block->offsets[row + 1];
            bool ascending = true;
            int64_t checked = check_row(block, begin, end, &ascending);
            if (checked < end)
                stray = rg_least(stray, checked);
            else if (!ascending && !rg_row_scratch_reserve(&buffers, end - begin))
                starved = true;
            else if (!ascending)
                merged |= sort_row(block, row, &buffers);
        }
        free(buffers.keys);
    }
    *findings = (rg_row_findings){.stray = stray == INT64_MAX ? -1 : stray, .conflict_row = -1};
    if (starved)
        return rg_fail(RG_NO_MEMORY, "out of memory for sorting a row");
    if (merged && findings->stray < 0)
        remove_merged(block, findings);
    return RG_OK;
}
