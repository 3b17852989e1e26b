/* Writing the names and the original order of an output's rows and columns. */
#ifndef RG_IO_HDF5_NAMES_WRITE_H
#define RG_IO_HDF5_NAMES_WRITE_H

#include "io/hdf5/library.h"
#include "io/output/encoder.h"

/* More than they will take in the file. */
int64_t rg_h5_axes_bytes(const rg_writer *writer);

/* Collective if the matrix has axes; the ranks have yet to agree. Rank 0 alone has the file, and
 * gets the names a batch at a time. An AnnData file also gets its tables. */
rg_status rg_h5_write_axes(const rg_writer *writer, rg_status status, hid_t file);

#endif
