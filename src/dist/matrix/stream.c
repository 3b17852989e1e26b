#include "dist/matrix/stream.h"

#include "core/block.h"
#include "core/rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A chunk has at most this many entries, or else one row. */
enum { CHUNK_ENTRIES = 1 << 21 };
enum { POLL_NANOSECONDS = 50000000, NANOSECONDS = 1000000000 };

/* Moves a chunk's entries to the staging buffer, and makes its offsets count from there. */
static rg_status download_chunk(rg_stream *stream, rg_csr *chunk) {
    rg_backend *home = stream->home;
    size_t value_bytes = rg_type_bytes(stream->type);
    size_t first = (size_t)chunk->offsets[0];
    size_t count = (size_t)chunk->nnz;
    char *values = stream->staging;
    int32_t *columns = (int32_t *)(values + count * value_bytes);
    if (count > 0)
        RG_TRY(home->memory->copy_aside(home, columns, chunk->columns + first,
                                        count * sizeof *columns));
    if (count > 0 && value_bytes > 0)
        RG_TRY(home->memory->copy_aside(home, values, (char *)chunk->values + first * value_bytes,
                                        count * value_bytes));
    for (int64_t i = 0; i <= chunk->rows; i++)
        chunk->offsets[i] -= (int64_t)first;
    chunk->columns = columns;
    chunk->values = value_bytes > 0 ? values : NULL;
    return RG_OK;
}

static rg_status append_chunks(rg_stream *stream) {
    int64_t *offsets = stream->home->on_device ? stream->host_offsets : stream->block.offsets;
    for (int64_t row = 0; row < stream->block.rows && !stream->cancelled;) {
        rg_chunk chunk = {stream->first_row + row, stream->block, stream->global_columns};
        rg_csr *rows = &chunk.block;
        rows->offsets = offsets + row;
        rows->rows =
            rg_last_within(rows->offsets, stream->block.rows - row, offsets[row] + CHUNK_ENTRIES);
        int64_t end = rows->offsets[rows->rows];
        rows->nnz = end - offsets[row];
        if (stream->home->on_device)
            RG_TRY(download_chunk(stream, rows));
        RG_TRY(stream->sink->append(stream->sink, &chunk));
        row += rows->rows;
        if (stream->home->on_device)
            offsets[row] = end;
    }
    return RG_OK;
}

static void *write_block(void *argument) {
    rg_stream *stream = argument;
    stream->status = append_chunks(stream);
    (void)snprintf(stream->message, sizeof stream->message, "%s", rg_message());
    return NULL;
}

static void release_staging(rg_stream *stream) {
    if (stream->staging)
        stream->home->memory->release_staging(stream->home, stream->staging);
    stream->staging = NULL;
}

static rg_status prepare_download(rg_stream *stream, const rg_csr *block) {
    rg_backend *home = stream->home;
    RG_TRY(rg_host_resize(block->rows + 1, sizeof(int64_t), &stream->host_offsets, "row offsets"));
    RG_TRY(home->memory->download(home, stream->host_offsets, block->offsets,
                                  (size_t)(block->rows + 1) * sizeof(int64_t)));
    int64_t entries = 2 * block->nnz < CHUNK_ENTRIES ? 2 * block->nnz + 1 : CHUNK_ENTRIES;
    for (int64_t i = 0; i < block->rows; i++)
        if (stream->host_offsets[i + 1] - stream->host_offsets[i] > entries)
            entries = stream->host_offsets[i + 1] - stream->host_offsets[i];
    if (stream->staging &&
        (stream->staging_entries >= entries || stream->staging_entries >= block->nnz))
        return RG_OK;
    release_staging(stream);
    void *memory = NULL;
    RG_TRY(home->memory->allocate_staging(home, (size_t)(entries * rg_entry_bytes(stream->type)),
                                          &memory));
    stream->staging = memory;
    stream->staging_entries = entries;
    return RG_OK;
}

static rg_status start(rg_stream *stream, const rg_csr *block, int64_t first_row) {
    RG_TRY(rg_stream_drain(stream));
    if (stream->home->on_device)
        RG_TRY(prepare_download(stream, block));
    stream->block = *block;
    stream->first_row = first_row;
    int error = pthread_create(&stream->thread, NULL, write_block, stream);
    if (error)
        return rg_fail(RG_IO_FAILED, "cannot start the writer thread: %s", strerror(error));
    stream->running = true;
    return RG_OK;
}

rg_status rg_stream_give(rg_stream *stream, rg_csr *block, int64_t first_row) {
    RG_TRY(start(stream, block, first_row));
    stream->owns_block = true;
    *block = (rg_csr){0};
    return RG_OK;
}

static void release_block(rg_stream *stream) {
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

rg_status rg_stream_drain(rg_stream *stream) {
    if (!stream->running)
        return RG_OK;
    while (!joined_soon(stream->thread))
        RG_TRY(rg_team_poll(stream->team));
    release_block(stream);
    return stream->status == RG_OK ? RG_OK : rg_fail(stream->status, "%s", stream->message);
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
    release_staging(stream);
    free(stream->host_offsets);
    stream->host_offsets = NULL;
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
    RG_CHECK(start(&stream, &matrix->block, matrix->layout.starts[team->rank]));
    RG_CHECK(rg_stream_drain(&stream));
done:
    rg_stream_close(&stream);
    return rg_conclude(team, status);
}
