#include "io/checkpoint/checkpoint.h"

#include "core/rows.h"
#include "io/checkpoint/manifest.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* A record has at most this many entries, or else one row. It then stays in the cache between its
 * checksum and its write, and damage costs little. */
enum { RECORD_ENTRIES = 1 << 16 };

static const double LEAST_SYNC_SECONDS = 0.01;

static rg_status locate(const rg_checkpoint *checkpoint, rg_status status) {
    if (status == RG_OK || status == RG_INTERRUPTED)
        return status;
    return rg_fail(status, "checkpoint %.900s: %s", checkpoint->options.path, rg_message());
}

/* On a thread of its own, so that neither the multiply nor its writer waits for the disk. */
static void sync_segment(void *context) {
    rg_checkpoint *checkpoint = context;
    char name[RG_FILE_NAME_BYTES];
    pthread_mutex_lock(&checkpoint->syncing);
    rg_segment_name(checkpoint->segment, name);
    int error = atomic_exchange(&checkpoint->unsynced, false)
                    ? rg_folder_sync(checkpoint->saved.folder, name)
                    : 0;
    if (error)
        checkpoint->sync_error = error;
    pthread_mutex_unlock(&checkpoint->syncing);
}

static rg_status check_health(const rg_checkpoint *checkpoint) {
    RG_TRY(rg_lock_check(&checkpoint->lock));
    return (errno = checkpoint->sync_error) ? rg_write_failed() : RG_OK;
}

/* NFS may report a failed write no earlier than this. */
static rg_status close_segment(rg_checkpoint *checkpoint) {
    int file = checkpoint->file;
    checkpoint->file = -1;
    return file < 0 || close(file) == 0 ? RG_OK : rg_write_failed();
}

/* Each missing span gets a segment, whose name tells later ranks whether to open it. */
static rg_status enter_segment(rg_checkpoint *checkpoint, int64_t row) {
    char name[RG_FILE_NAME_BYTES];
    bool begins = row >= checkpoint->segment.rows.end;
    if (begins) {
        RG_TRY(close_segment(checkpoint));
        sync_segment(checkpoint);
        pthread_mutex_lock(&checkpoint->syncing);
        checkpoint->segment.rows = checkpoint->missing[checkpoint->begun++];
        pthread_mutex_unlock(&checkpoint->syncing);
        checkpoint->position = 0;
    }
    rg_segment_name(checkpoint->segment, name);
    if (checkpoint->file < 0)
        checkpoint->file = openat(checkpoint->saved.folder, name,
                                  O_WRONLY | O_CLOEXEC | (begins ? O_CREAT | O_EXCL : 0), 0666);
    return checkpoint->file >= 0 ? RG_OK : rg_write_failed();
}

static rg_status put_record(rg_checkpoint *checkpoint, const rg_chunk *chunk) {
    rg_saved *saved = &checkpoint->saved;
    rg_record record = {.id = saved->id, .value_bytes = saved->value_bytes};
    RG_TRY(check_health(checkpoint));
    RG_TRY(enter_segment(checkpoint, chunk->first_row));
    int64_t position = checkpoint->position;
    RG_TRY(rg_record_write(checkpoint->file, position, chunk, &saved->buffer, &record));
    checkpoint->position += rg_record_bytes(&record);
    checkpoint->unsynced = true;
    return rg_saved_add(saved, (rg_piece){{record.first_row, record.first_row + record.rows},
                                          record.nnz,
                                          checkpoint->segment,
                                          position,
                                          record,
                                          checkpoint->options.verify});
}

static rg_status append(rg_sink *sink, const rg_chunk *chunk) {
    rg_checkpoint *checkpoint = (rg_checkpoint *)sink;
    rg_chunk part = *chunk;
    rg_csr *block = &part.block;
    for (int64_t left = chunk->block.rows; left > 0; left -= block->rows) {
        block->rows = rg_last_within(block->offsets, left, block->offsets[0] + RECORD_ENTRIES);
        block->nnz = block->offsets[block->rows] - block->offsets[0];
        RG_TRY(locate(checkpoint, put_record(checkpoint, &part)));
        block->offsets += block->rows;
        part.first_row += block->rows;
    }
    return RG_OK;
}

/* The first check keeps a job from touching a checkpoint that is not its own. */
static rg_status claim(rg_checkpoint *checkpoint, int64_t *id) {
    const rg_checkpoint_options *options = &checkpoint->options;
    rg_saved *saved = &checkpoint->saved;
    RG_TRY(rg_folder_open(options->path, true, &saved->folder));
    RG_TRY(rg_manifest_check(saved->folder, options->product, id));
    RG_TRY(rg_lock_take(saved->team, saved->folder, options->stem, &checkpoint->lock));
    RG_TRY(rg_manifest_check(saved->folder, options->product, id));
    return *id ? RG_OK : rg_manifest_write(saved->folder, options->product, id);
}

/* A folder of the same name on a node's own disk would be out of the next job's reach. */
static rg_status join(rg_checkpoint *checkpoint) {
    rg_saved *saved = &checkpoint->saved;
    int64_t id = 0;
    RG_TRY(rg_folder_open(checkpoint->options.path, false, &saved->folder));
    RG_TRY(rg_manifest_check(saved->folder, checkpoint->options.product, &id));
    if (id != saved->id)
        return rg_fail(RG_BAD_INPUT,
                       "rank %d does not see what rank 0 wrote there; all nodes must share it",
                       saved->team->rank);
    return RG_OK;
}

static rg_status resume(rg_checkpoint *checkpoint) {
    rg_saved *saved = &checkpoint->saved;
    if (saved->team->rank > 0)
        RG_TRY(join(checkpoint));
    RG_TRY(rg_saved_find(saved, &checkpoint->missing, &checkpoint->missing_count));
    if (saved->damaged)
        rg_warn(saved->team, "checkpoint %.900s: damaged rows were left out, to be computed again",
                checkpoint->options.path);
    checkpoint->rows_resumed = saved->rows;
    return rg_ticker_start(&checkpoint->syncer, fmax(checkpoint->options.every, LEAST_SYNC_SECONDS),
                           sync_segment, checkpoint);
}

rg_status rg_checkpoint_open(rg_team *team, const rg_checkpoint_options *options,
                             rg_checkpoint *checkpoint) {
    *checkpoint =
        (rg_checkpoint){.sink.append = append,
                        .options = *options,
                        .saved = {team, -1, .value_bytes = (int64_t)rg_type_bytes(options->type),
                                  .own = options->own, .cols = options->cols},
                        .file = -1,
                        .syncing = PTHREAD_MUTEX_INITIALIZER};
    int64_t numbers[2] = {0, team->rank == 0 ? rg_fresh_number() : 0};
    rg_status status = team->rank == 0 ? locate(checkpoint, claim(checkpoint, &numbers[0])) : RG_OK;
    RG_TRY(rg_agree_max(team, status, numbers, 2));
    checkpoint->saved.id = numbers[0];
    checkpoint->segment.job = numbers[1];
    status = locate(checkpoint, resume(checkpoint));
    return rg_agree_sum(team, status, &checkpoint->rows_resumed, NULL, 1);
}

rg_status rg_checkpoint_replay(rg_checkpoint *checkpoint, rg_sink *sink) {
    RG_TRY(locate(checkpoint, close_segment(checkpoint)));
    RG_TRY(rg_saved_replay(&checkpoint->saved, sink));
    return locate(checkpoint, check_health(checkpoint));
}

rg_status rg_checkpoint_sync(rg_checkpoint *checkpoint) {
    sync_segment(checkpoint);
    RG_TRY(locate(checkpoint, close_segment(checkpoint)));
    return locate(checkpoint, check_health(checkpoint));
}

static rg_status remove_if_segment(void *folder, const char *name) {
    rg_segment segment;
    if (rg_segment_named(name, &segment))
        (void)unlinkat(*(int *)folder, name, 0);
    return RG_OK;
}

void rg_checkpoint_close(rg_checkpoint *checkpoint, bool removes) {
    int folder = checkpoint->saved.folder;
    removes &= checkpoint->lock.number > 0 && !checkpoint->lock.lost;
    rg_ticker_stop(&checkpoint->syncer);
    if (checkpoint->file >= 0)
        close(checkpoint->file);
    if (removes) {
        (void)rg_folder_visit(folder, remove_if_segment, &folder);
        rg_manifest_remove(folder);
    }
    rg_lock_release(&checkpoint->lock, removes);
    if (folder >= 0)
        close(folder);
    if (removes) /* and stays if it holds anything else */
        (void)rmdir(checkpoint->options.path);
    rg_saved_release(&checkpoint->saved);
    free(checkpoint->missing);
}
