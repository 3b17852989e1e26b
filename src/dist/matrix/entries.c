#include "dist/matrix/entries.h"

#include "core/limits.h"
#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

rg_entries rg_entries_for(const rg_shape *shape) {
    bool wide = shape->rows > rg_limits.narrow_columns || shape->cols > rg_limits.narrow_columns;
    return (rg_entries){.index_bytes = wide ? 8 : 4, .value_bytes = rg_type_bytes(shape->type)};
}

void rg_prefer_huge_pages(void *array, size_t bytes) {
    size_t lead = (uintptr_t)array % (size_t)sysconf(_SC_PAGESIZE);
    if (bytes >= (size_t)4 << 20)
        (void)madvise((char *)array - lead, bytes + lead, MADV_HUGEPAGE);
}

static rg_status resize_on_huge_pages(int64_t count, size_t size, void *result) {
    RG_TRY(rg_host_resize(count, size, result, "the entries being read"));
    void *array = NULL;
    memcpy(&array, result, sizeof array);
    rg_prefer_huge_pages(array, (size_t)count * size);
    return RG_OK;
}

static rg_status resize_columns_and_values(rg_entries *entries, int64_t capacity) {
    RG_TRY(resize_on_huge_pages(capacity, entries->index_bytes, &entries->columns));
    if (entries->value_bytes > 0)
        RG_TRY(resize_on_huge_pages(capacity, entries->value_bytes, &entries->values));
    entries->capacity = capacity;
    return RG_OK;
}

rg_status rg_entries_reserve(rg_entries *entries, int64_t capacity) {
    if (entries->rows && capacity <= entries->capacity)
        return RG_OK;
    if (capacity < entries->capacity + entries->capacity / 2)
        capacity = entries->capacity + entries->capacity / 2;
    RG_TRY(resize_on_huge_pages(capacity, entries->index_bytes, &entries->rows));
    return resize_columns_and_values(entries, capacity);
}

rg_status rg_entries_alloc_compressed(rg_entries *entries, int64_t count) {
    entries->count = count;
    return resize_columns_and_values(entries, count);
}

void rg_entries_release(rg_entries *entries) {
    free(entries->rows);
    free(entries->columns);
    free(entries->values);
    *entries =
        (rg_entries){.index_bytes = entries->index_bytes, .value_bytes = entries->value_bytes};
}

rg_status rg_shape_check_symmetry(const rg_shape *shape) {
    if (shape->symmetry != RG_GENERAL && shape->rows != shape->cols)
        return rg_fail(RG_BAD_INPUT,
                       "a matrix with a symmetry must be square, and this one is %" PRId64
                       " x %" PRId64,
                       shape->rows, shape->cols);
    if (shape->symmetry == RG_SKEW && (shape->type == RG_BOOL || shape->type == RG_U64))
        return rg_fail(RG_BAD_INPUT, "a skew-symmetric matrix needs signed values");
    return RG_OK;
}

bool rg_value_is_zero(rg_type type, const void *value) {
    const float *singles = value;
    const double *doubles = value;
    bool complex_type = rg_type_is_complex(type);
    if (type == RG_F32 || type == RG_C64)
        return singles[0] == 0 && (!complex_type || singles[1] == 0);
    if (type == RG_F64 || type == RG_C128)
        return doubles[0] == 0 && (!complex_type || doubles[1] == 0);
    return type != RG_BOOL && *(const uint64_t *)value == 0;
}

/* Negates the parts of a value from `first` on: 0 negates it and 1 conjugates it. */
static void negate_parts(rg_type type, void *value, int first) {
    for (int part = first; part < (rg_type_is_complex(type) ? 2 : 1); part++) {
        if (type == RG_F32 || type == RG_C64)
            ((float *)value)[part] = -((float *)value)[part];
        else if (type == RG_F64 || type == RG_C128)
            ((double *)value)[part] = -((double *)value)[part];
        else if (type != RG_BOOL)
            *(uint64_t *)value = 0 - *(uint64_t *)value;
    }
}

rg_status rg_entries_mirror(rg_entries *entries, const rg_shape *shape, int *sides) {
    if (shape->symmetry == RG_GENERAL)
        return RG_OK;
    int64_t stored = entries->count;
    size_t width = entries->index_bytes, bytes = entries->value_bytes;
    RG_TRY(rg_entries_reserve(entries, 2 * stored));
    for (int64_t e = 0; e < stored; e++) {
        int64_t row = rg_index_get(entries->rows, width, e);
        int64_t column = rg_index_get(entries->columns, width, e);
        if (row == column) {
            if (shape->symmetry == RG_SKEW &&
                !rg_value_is_zero(shape->type, entries->values + e * bytes))
                return rg_fail(RG_BAD_INPUT,
                               "the matrix is declared skew-symmetric, but diagonal entry %" PRId64
                               " (counting from 1) is not zero",
                               row + 1);
            continue;
        }
        *sides |= row > column ? RG_BELOW_DIAGONAL : RG_ABOVE_DIAGONAL;
        int64_t mirror = entries->count++;
        rg_index_set(entries->rows, width, mirror, column);
        rg_index_set(entries->columns, width, mirror, row);
        rg_copy_item(entries->values, mirror, entries->values, e, bytes);
        if (shape->symmetry != RG_SYMMETRIC && bytes > 0)
            negate_parts(shape->type, entries->values + mirror * bytes,
                         shape->symmetry == RG_HERMITIAN);
    }
    return RG_OK;
}
