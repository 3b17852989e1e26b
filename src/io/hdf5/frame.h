/* The HDF5 structure round the three arrays of an output. */
#ifndef RG_IO_HDF5_FRAME_H
#define RG_IO_HDF5_FRAME_H

#include "io/output/encoder.h"

/* The sections, and the bytes of an item of each. */
enum { RG_POINTERS, RG_INDICES, RG_VALUES };
int rg_h5_item_bytes(const rg_writer *writer, int section);
/* Collective; the ranks have yet to agree. Makes the draft, an HDF5 file whose arrays are allocated
 * but unwritten, and gives rank 0 their places. */
rg_status rg_h5_create_frame(rg_writer *writer, int64_t places[RG_SECTIONS]);

#endif
