/* Writes CSR's three arrays, in this machine's byte order, into the frame that a format makes. */
#ifndef RG_IO_OUTPUT_CSR_H
#define RG_IO_OUTPUT_CSR_H

#include "io/output/encoder.h"

/* The sections, and the bytes of an item of each. */
enum { RG_POINTERS, RG_INDICES, RG_VALUES };
int rg_csr_item_bytes(const rg_writer *writer, int section);

/* Collective; the ranks have yet to agree. Makes the draft at its full size, and gives rank 0 the
 * places of the arrays. The first row offset is the frame's to write. */
typedef rg_status rg_frame_maker(rg_writer *writer, int64_t places[RG_SECTIONS]);

/* The three steps of an encoder. */
rg_status rg_csr_begin(rg_writer *writer, rg_frame_maker *make_frame);
rg_status rg_csr_append(rg_writer *writer, const rg_chunk *chunk);
rg_status rg_csr_finish(rg_writer *writer, rg_frame_maker *make_frame);

#endif
