/* A dataset of one or two dimensions, read in ranges as a flat array. */
#ifndef RG_IO_HDF5_ARRAY_H
#define RG_IO_HDF5_ARRAY_H

#include "io/hdf5/library.h"

typedef struct rg_h5_array {
    hid_t dataset; /* 0 if there is none; the array is then empty */
    const char *name;
    int dimensions;
    int64_t length, rows, row_length; /* a list has rows of one item */
    rg_type type;      /* holds any item exactly; RG_TYPE_COUNT if the items are not numbers */
    bool boolean;      /* the items are stored as truth values, and read as RG_I64 */
    hid_t memory_type; /* of an item read as `type` */
    int threads;       /* that may read it; 0 leaves all reading to HDF5 */
} rg_h5_array;

/* A dataset that is absent is no error. `name` must outlive the array. Close the array whatever
 * the status. */
rg_status rg_h5_array_open(hid_t group, const char *name, rg_h5_array *array);
/* Also requires a list of integers. */
rg_status rg_h5_indices_open(hid_t group, const char *name, rg_h5_array *array);
void rg_h5_array_close(rg_h5_array *array);

/* Reads items as array->type. */
rg_status rg_h5_read_items(const rg_h5_array *array, int64_t first, int64_t count, void *items);
/* Reads integers of 4 or 8 bytes. One that does not fit becomes the nearest that does. */
rg_status rg_h5_read_indices(const rg_h5_array *array, int64_t first, int64_t count, size_t bytes,
                             void *indices);

#endif
