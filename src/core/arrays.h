/* Arithmetic on indices, and sorting and searching on the host. */
#ifndef RG_CORE_ARRAYS_H
#define RG_CORE_ARRAYS_H

#include "core/linkage.h"

#include <stdint.h>
#include <string.h>

RG_BEGIN_C

static inline int64_t rg_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t rg_most(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Where a part starts when `total` is shared evenly. */
static inline int64_t rg_share_start(int64_t total, int parts, int part) {
    return total / parts * part + total % parts * part / parts;
}

/* NULL for an absent array, like a pattern's values. */
static inline void *rg_item(const void *array, int64_t index, size_t size) {
    return array ? (char *)array + (size_t)index * size : NULL;
}

/* to[i] = from[k], for items of 0, 4, 8 or 16 bytes. The constant sizes become plain moves. */
static inline void rg_copy_item(void *to, int64_t i, const void *from, int64_t k, size_t size) {
    if (size == 4)
        memmove((char *)to + 4 * i, (const char *)from + 4 * k, 4);
    else if (size == 8)
        memmove((char *)to + 8 * i, (const char *)from + 8 * k, 8);
    else if (size == 16)
        memmove((char *)to + 16 * i, (const char *)from + 16 * k, 16);
}

/* Sorts the numbers, moves the distinct ones to the front and returns how many those are. */
int64_t rg_sort_distinct(int64_t *numbers, int64_t count);

/* How many of the ascending numbers are less than `bound`. */
int64_t rg_count_below(const int64_t *numbers, int64_t count, int64_t bound);

/* A stable counting sort of keys below `buckets`. Writes where each bucket starts, with the end
 * after them, and where each item comes from. */
void rg_bucket(const int32_t *keys, int64_t count, int64_t buckets, int64_t *starts,
               int64_t *order);

RG_END_C

#endif
