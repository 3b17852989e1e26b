/* A dataset of one or two dimensions, read in ranges as a flat array. */
#ifndef RG_IO_HDF5_ARRAY_H
#define RG_IO_HDF5_ARRAY_H

#include "io/arrays/array.h"
#include "io/hdf5/library.h"

/* A dataset that is absent is no error. `name` must outlive the array. Close the array whatever
 * the status. */
rg_status rg_h5_array_open(hid_t group, const char *name, rg_array *array);
/* Also requires a list of integers. */
rg_status rg_h5_indices_open(hid_t group, const char *name, rg_array *array);
void rg_h5_array_close(rg_array *array);

/* Reads a box of a dataset as `type`. */
rg_status rg_h5_read_box(const rg_array *array, const hsize_t *start, const hsize_t *extent,
                         hid_t type, void *items);

#endif
