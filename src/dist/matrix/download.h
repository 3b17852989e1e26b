/* Brings a block from a device in chunks, on a thread that stays a chunk ahead of the taker. */
#ifndef RG_DIST_MATRIX_DOWNLOAD_H
#define RG_DIST_MATRIX_DOWNLOAD_H

#include "core/backend.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

typedef struct rg_download_slot {
    rg_csr chunk;   /* offsets[0] is 0 */
    char *long_row; /* pageable, for a row that the staging memory cannot hold */
    rg_status status;
} rg_download_slot;

/* Starts zeroed, and may serve one block after another, of one backend and type. */
typedef struct rg_download {
    rg_backend *home;
    rg_type type;
    rg_csr block;
    char *staging;         /* half for each slot */
    int64_t rows, entries; /* that a half holds */
    rg_download_slot slots[2];
    int64_t taken; /* chunks */
    sem_t vacant, filled;
    pthread_t thread;
    bool running;
    atomic_bool stopping;
    char message[RG_MESSAGE_BYTES]; /* of a slot's failure */
} rg_download;

/* For the thread that drives the backend, whose work on the block has finished. A chunk has at most
 * `chunk_entries`, or else one row. */
rg_status rg_download_start(rg_download *download, rg_backend *home, rg_type type,
                            const rg_csr *block, int64_t chunk_entries);
/* For any one thread, while rows are left. The chunk lasts until the next call. */
rg_status rg_download_next(rg_download *download, rg_csr *chunk);
/* Ends the thread, whether or not all rows were taken. */
void rg_download_stop(rg_download *download);
/* Also frees the buffers. */
void rg_download_close(rg_download *download);

#endif
