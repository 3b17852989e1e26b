/* Passes blocks of rows to a sink on another thread, one block behind the multiply. */
#ifndef RG_DIST_MATRIX_STREAM_H
#define RG_DIST_MATRIX_STREAM_H

#include "dist/matrix/download.h"
#include "dist/matrix/sink.h"

#include <pthread.h>
#include <stdatomic.h>

/* Set the first five fields and zero the rest. */
typedef struct rg_stream {
    rg_team *team;
    rg_backend *home; /* of the blocks */
    rg_sink *sink;
    rg_type type;
    const int64_t *global_columns;

    rg_csr block; /* being passed on, if `running` */
    int64_t first_row;
    bool running, owns_block;
    pthread_t thread;
    atomic_bool cancelled;
    rg_status status;
    char message[RG_MESSAGE_BYTES];
    rg_download download; /* of blocks on a device */
} rg_stream;

/* Waits for the previous block, then takes this one, on which the backend's work has finished. */
rg_status rg_stream_give(rg_stream *stream, rg_csr *block, int64_t first_row);
/* Likewise for a block that stays the caller's. */
rg_status rg_stream_lend(rg_stream *stream, const rg_csr *block, int64_t first_row);

/* Waits for the sink to have all that was given, and releases that. Polls the team meanwhile. */
rg_status rg_stream_drain(rg_stream *stream);
/* Likewise without polling, so that it works after a failure or a signal. */
rg_status rg_stream_wait(rg_stream *stream);

/* Of backend memory that the next drain will release. */
int64_t rg_stream_held_bytes(const rg_stream *stream);

/* Abandons what has not been drained. */
void rg_stream_close(rg_stream *stream);

/* Collective. Passes a matrix to a sink, in chunks of bounded size if it is on a device. */
rg_status rg_matrix_stream(rg_team *team, const rg_matrix *matrix, rg_sink *sink);

#endif
