/* Lists of entries in any order, as the readers produce them. */
#ifndef RG_DIST_MATRIX_ENTRIES_H
#define RG_DIST_MATRIX_ENTRIES_H

#include "core/algebra.h"
#include "core/arrays.h"

/* Fewer entries than this are not worth waking threads for. */
enum { RG_THREADED_ENTRIES = 20000 };

typedef enum rg_symmetry { RG_GENERAL, RG_SYMMETRIC, RG_SKEW, RG_HERMITIAN } rg_symmetry;

/* What a reader knows before the first entry. */
typedef struct rg_shape {
    int64_t rows, cols;
    rg_type type;
    rg_symmetry symmetry;
} rg_shape;

typedef struct rg_entries {
    int64_t count, capacity;
    size_t index_bytes; /* 4 or 8 */
    size_t value_bytes;
    void *rows, *columns; /* global, from 0 */
    char *values;         /* NULL for RG_BOOL */
} rg_entries;

/* An empty list with indices wide enough for `shape`. */
rg_entries rg_entries_for(const rg_shape *shape);
rg_status rg_entries_reserve(rg_entries *entries, int64_t capacity);
/* Allocates exactly `count` columns and values, and no rows. */
rg_status rg_entries_alloc_compressed(rg_entries *entries, int64_t count);
void rg_entries_release(rg_entries *entries);

/* Faulting in small pages would take as long as parsing what goes into them. */
void rg_prefer_huge_pages(void *array, size_t bytes);

/* Refuses a symmetry that the dimensions or the type rule out. */
rg_status rg_shape_check_symmetry(const rg_shape *shape);

enum { RG_BELOW_DIAGONAL = 1, RG_ABOVE_DIAGONAL = 2 };

/* Appends the entries that the symmetry implies, and adds the triangles seen to `sides`. */
rg_status rg_entries_mirror(rg_entries *entries, const rg_shape *shape, int *sides);

bool rg_value_is_zero(rg_type type, const void *value);

static inline int64_t rg_index_get(const void *indices, size_t bytes, int64_t at) {
    return bytes == 4 ? ((const int32_t *)indices)[at] : ((const int64_t *)indices)[at];
}

static inline void rg_index_set(void *indices, size_t bytes, int64_t at, int64_t index) {
    if (bytes == 4)
        ((int32_t *)indices)[at] = (int32_t)index;
    else
        ((int64_t *)indices)[at] = index;
}

#endif
