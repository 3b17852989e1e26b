/* A checkpoint: a folder in which finished rows outlast the job. docs/resume.md describes it.
 *
 * It takes the place of the writer's spool. Rows go to the checkpoint alone, and from there to the
 * output once the result's size is known. */
#ifndef RG_IO_CHECKPOINT_CHECKPOINT_H
#define RG_IO_CHECKPOINT_CHECKPOINT_H

#include "io/checkpoint/lock.h"
#include "io/checkpoint/saved.h"

#include <jansson.h>

/* What it points to must outlast the checkpoint. */
typedef struct rg_checkpoint_options {
    const char *path;
    double every;          /* seconds between syncs */
    const json_t *product; /* all that decides the result */
    rg_type type;
    int64_t cols;
    rg_span own;      /* the rank's rows */
    const char *stem; /* of the output's temporary files */
    bool verify;      /* check even this job's rows as they are read back */
} rg_checkpoint_options;

typedef struct rg_checkpoint {
    rg_sink sink; /* takes the missing rows, in order, and has no `begin` */
    rg_checkpoint_options options;
    rg_lock lock; /* on rank 0 */
    rg_saved saved;
    rg_span *missing;
    int64_t missing_count, rows_resumed; /* the second is over all ranks */

    int64_t begun; /* how many of the missing spans have a segment */
    rg_segment segment;
    int file; /* the latest segment; -1 unless it is open */
    int64_t position;

    rg_ticker syncer;
    pthread_mutex_t syncing; /* guards `segment` from it */
    atomic_bool unsynced;
    atomic_int sync_error;
} rg_checkpoint;

/* Collective, and the ranks have agreed on what it returns. Makes the checkpoint or takes it over,
 * and finds the missing rows. Close it even on failure. */
rg_status rg_checkpoint_open(rg_team *team, const rg_checkpoint_options *options,
                             rg_checkpoint *checkpoint);

/* Local. Appends the rank's saved rows to a sink, in order. */
rg_status rg_checkpoint_replay(rg_checkpoint *checkpoint, rg_sink *sink);

/* Local. Puts all that was appended on the disk. */
rg_status rg_checkpoint_sync(rg_checkpoint *checkpoint);

/* Local. Before it `removes` the checkpoint, the ranks must have agreed since their replays. */
void rg_checkpoint_close(rg_checkpoint *checkpoint, bool removes);

#endif
