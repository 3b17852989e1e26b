/* Reads a dataset's bytes straight from the file, with several threads. HDF5 itself uses one. */
#ifndef RG_IO_HDF5_DIRECT_H
#define RG_IO_HDF5_DIRECT_H

#include "io/hdf5/library.h"

/* Reads items [first, first + count) as `type`, if the dataset lies in one piece in its file and
 * has that type, or both are native integers of 4 or 8 bytes. Returns false otherwise, and after a
 * failure, which HDF5 will then meet and explain. */
bool rg_h5_read_directly(hid_t dataset, int64_t first, int64_t count, hid_t type, int threads,
                         void *items);

#endif
