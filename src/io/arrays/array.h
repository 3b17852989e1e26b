/* An array of one or two dimensions in a file of any format, read in ranges as a flat list. */
#ifndef RG_IO_ARRAYS_ARRAY_H
#define RG_IO_ARRAYS_ARRAY_H

#include "core/algebra.h"

#include <stdint.h>

typedef struct rg_array rg_array;
struct rg_array {
    const char *name;
    int dimensions;
    int64_t length, rows, row_length; /* a list has rows of one item */
    rg_type type; /* holds any item exactly; RG_TYPE_COUNT if the items are not numbers */
    bool boolean; /* the items are stored as truth values, and read as RG_I64 */
    int threads;  /* that may read it; 0 leaves all reading to the format's library */

    /* Reads items as `type` or, if `index_bytes` is 4 or 8, as integers of that size. One that does
     * not fit becomes the nearest that does. NULL if the file lacks the array, which is then empty.
     */
    rg_status (*read)(const rg_array *array, int64_t first, int64_t count, size_t index_bytes,
                      void *items);
    void *source;                 /* for `read` */
    int64_t dataset, memory_type; /* in HDF5: its identifier, and that of an item read as `type` */
};

static inline rg_status rg_array_items(const rg_array *array, int64_t first, int64_t count,
                                       void *items) {
    return count > 0 ? array->read(array, first, count, 0, items) : RG_OK;
}

static inline rg_status rg_array_indices(const rg_array *array, int64_t first, int64_t count,
                                         size_t bytes, void *indices) {
    return count > 0 ? array->read(array, first, count, bytes, indices) : RG_OK;
}

/* Refuses an array that is not a list of integers. */
static inline rg_status rg_array_check_indices(const rg_array *array) {
    if (array->length > 0 && (!rg_type_is_integer(array->type) || array->boolean))
        return rg_fail(RG_BAD_INPUT, "%s must hold integers; save it with an integer type",
                       array->name);
    if (array->rows > 1 && array->row_length > 1)
        return rg_fail(RG_BAD_INPUT, "%s must be a list, and it has two dimensions", array->name);
    return RG_OK;
}

#endif
