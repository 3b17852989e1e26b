#include "dist/matrix/stream.h"

#include "core/block.h"
#include "core/rows.h"

#include <stdio.h>
#include <time.h>

/* A chunk has at most this many entries, or else one row. Those from a device are usually smaller,
 * so that their buffers are quick to pin, and still in the cache when they are written. */
enum { CHUNK_ENTRIES = 1 << 21, DOWNLOADED_ENTRIES = 1 << 17 };
enum { POLL_NANOSECONDS = 50000000, NANOSECONDS = 1000000000 };

/* Sinks share out a chunk's rows among threads, so long rows get larger chunks. */
static int64_t entries_to_download(const rg_csr *block) {
    enum { WANTED_ROWS = 32 };
    int64_t mean = block->nnz / rg_most(block->rows, 1);
    return rg_most(DOWNLOADED_ENTRIES, rg_least(WANTED_ROWS * mean, CHUNK_ENTRIES));
}

static rg_status next_chunk(rg_stream *stream, int64_t row, rg_csr *chunk) {
    if (stream->home->on_device)
        return rg_download_next(&stream->download, chunk);
    *chunk = stream->block;
    chunk->offsets += row;
    chunk->rows =
        rg_last_within(chunk->offsets, chunk->rows - row, chunk->offsets[0] + CHUNK_ENTRIES);
    chunk->nnz = chunk->offsets[chunk->rows] - chunk->offsets[0];
    return RG_OK;
}

static rg_status append_chunks(rg_stream *stream) {
    for (int64_t row = 0; row < stream->block.rows && !stream->cancelled;) {
        rg_chunk chunk = {stream->first_row + row, .global_columns = stream->global_columns};
        RG_TRY(next_chunk(stream, row, &chunk.block));
        RG_TRY(stream->sink->append(stream->sink, &chunk));
        row += chunk.block.rows;
    }
    return RG_OK;
}

static void *write_block(void *argument) {
    rg_stream *stream = argument;
    stream->status = append_chunks(stream);
    (void)snprintf(stream->message, sizeof stream->message, "%s", rg_message());
    return NULL;
}

rg_status rg_stream_lend(rg_stream *stream, const rg_csr *block, int64_t first_row) {
    RG_TRY(rg_stream_drain(stream));
    if (stream->home->on_device)
        RG_TRY(rg_download_start(&stream->download, stream->home, stream->type, block,
                                 entries_to_download(block)));
    stream->block = *block;
    stream->first_row = first_row;
    int error = pthread_create(&stream->thread, NULL, write_block, stream);
    if (error) {
        rg_download_stop(&stream->download);
        return rg_fail(RG_IO_FAILED, "cannot start the writer thread: %s", strerror(error));
    }
    stream->running = true;
    return RG_OK;
}

rg_status rg_stream_give(rg_stream *stream, rg_csr *block, int64_t first_row) {
    RG_TRY(rg_stream_lend(stream, block, first_row));
    stream->owns_block = true;
    *block = (rg_csr){0};
    return RG_OK;
}

static void release_block(rg_stream *stream) {
    rg_download_stop(&stream->download);
    if (stream->owns_block)
        rg_csr_release(stream->home, &stream->block);
    stream->running = stream->owns_block = false;
}

static bool joined_soon(pthread_t thread) {
    struct timespec deadline = {0};
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + POLL_NANOSECONDS) / NANOSECONDS;
    deadline.tv_nsec = (deadline.tv_nsec + POLL_NANOSECONDS) % NANOSECONDS;
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

static rg_status end_block(rg_stream *stream) {
    release_block(stream);
    return stream->status == RG_OK ? RG_OK : rg_fail(stream->status, "%s", stream->message);
}

rg_status rg_stream_drain(rg_stream *stream) {
    if (!stream->running)
        return RG_OK;
    while (!joined_soon(stream->thread))
        RG_TRY(rg_team_poll(stream->team));
    return end_block(stream);
}

rg_status rg_stream_wait(rg_stream *stream) {
    if (!stream->running)
        return RG_OK;
    pthread_join(stream->thread, NULL);
    return end_block(stream);
}

int64_t rg_stream_held_bytes(const rg_stream *stream) {
    return stream->running ? stream->block.nnz * rg_entry_bytes(stream->type) : 0;
}

void rg_stream_close(rg_stream *stream) {
    if (stream->running) {
        stream->cancelled = true;
        pthread_join(stream->thread, NULL);
        release_block(stream);
    }
    rg_download_close(&stream->download);
}

rg_status rg_matrix_stream(rg_team *team, const rg_matrix *matrix, rg_sink *sink) {
    rg_stream stream = {.team = team,
                        .home = matrix->home,
                        .sink = sink,
                        .type = matrix->type,
                        .global_columns = matrix->global_columns};
    rg_result_header header = {matrix->rows, matrix->cols, &matrix->layout, matrix->type,
                               matrix->block.nnz};
    rg_status status = matrix->home->memory->finish(matrix->home);
    RG_TRY(rg_agree(team, status));
    RG_CHECK(sink->begin(sink, &header));
    RG_CHECK(rg_stream_lend(&stream, &matrix->block, matrix->layout.starts[team->rank]));
    RG_CHECK(rg_stream_drain(&stream));
done:
    rg_stream_close(&stream);
    return rg_conclude(team, status);
}
