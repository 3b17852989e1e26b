/* Adding a matrix to an existing AnnData file. The draft starts as a copy of that file. */
#ifndef RG_IO_HDF5_APPEND_H
#define RG_IO_HDF5_APPEND_H

#include "io/hdf5/library.h"
#include "io/output/encoder.h"

/* Local. Checks that the open `file` has a place at writer->inside that fits `shape`, or any matrix
 * if that is NULL. */
rg_status rg_h5_check_slot(const rg_writer *writer, hid_t file, const rg_shape *shape);

#endif
