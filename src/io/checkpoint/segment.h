/* A segment is a file of consecutive rows that one rank of one job finished. It is a series of
 * records, each with its own checksums, so whatever part of it reached the disk can be used.
 * docs/resume.md gives the format, which must never change. */
#ifndef RG_IO_CHECKPOINT_SEGMENT_H
#define RG_IO_CHECKPOINT_SEGMENT_H

#include "dist/matrix/sink.h"
#include "io/checkpoint/folder.h"

/* What a segment's name says. */
typedef struct rg_segment {
    rg_span rows; /* that it may hold */
    int64_t job;
} rg_segment;

void rg_segment_name(rg_segment segment, char name[RG_FILE_NAME_BYTES]);
/* False if the name is not a segment's. */
bool rg_segment_named(const char *name, rg_segment *segment);

/* The start of a record, as it lies in the file. Its offsets, columns and values follow. */
typedef struct rg_record {
    int64_t id; /* the checkpoint's */
    int64_t first_row, rows, nnz;
    int64_t column_bytes, value_bytes;
    int64_t body_checksum, head_checksum;
} rg_record;

/* With its start. */
int64_t rg_record_bytes(const rg_record *record);

/* Holds one record after another. Starts zeroed. */
typedef struct rg_record_buffer {
    char *memory;
    int64_t bytes;
} rg_record_buffer;

/* Set the record's `id` and `value_bytes`; this sets the rest. */
rg_status rg_record_write(int file, int64_t position, const rg_chunk *chunk,
                          rg_record_buffer *buffer, rg_record *record);

/* Whether a start is as it was written, so that its sizes can be trusted. */
bool rg_record_is_sound(const rg_record *record);

/* Reads the rows of the record at `position` into the buffer, but for block.cols. RG_WRONG_RESULT
 * says that they are damaged, which only a read that `checks` can tell. */
rg_status rg_record_read(int file, int64_t position, const rg_record *record, bool checks,
                         rg_record_buffer *buffer, rg_chunk *chunk);

#endif
