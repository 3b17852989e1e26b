/* Which of a rank's rows the segments hold, and where. Any rank of any job may have written them.
 */
#ifndef RG_IO_CHECKPOINT_SAVED_H
#define RG_IO_CHECKPOINT_SAVED_H

#include "io/checkpoint/segment.h"

/* The rows of one record that this rank uses. */
typedef struct rg_piece {
    rg_span rows;
    int64_t nnz;
    rg_segment segment;
    int64_t position;
    rg_record record;
    bool checks; /* as it is read back */
} rg_piece;

/* Set the first six fields and zero the rest. */
typedef struct rg_saved {
    rg_team *team;
    int folder;
    int64_t id, value_bytes;
    rg_span own; /* the rank's rows */
    int64_t cols;

    rg_piece *pieces; /* no two share a row */
    int64_t count, rows, nnz;
    bool damaged; /* something was left out, and not only for being unfinished */
    rg_record_buffer buffer;
} rg_saved;

/* Local, but polls the team. Reads and checks the records of earlier jobs. Allocates `missing`,
 * even on failure, and lists there in order the rows that they lack. */
rg_status rg_saved_find(rg_saved *saved, rg_span **missing, int64_t *missing_count);

rg_status rg_saved_add(rg_saved *saved, rg_piece piece);

/* Local, but polls the team. Appends all the pieces to a sink, in order. */
rg_status rg_saved_replay(rg_saved *saved, rg_sink *sink);

void rg_saved_release(rg_saved *saved);

#endif
