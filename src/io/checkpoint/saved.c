#include "io/checkpoint/saved.h"

#include "core/memory.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static rg_span overlap(rg_span a, rg_span b) {
    return (rg_span){rg_most(a.first, b.first), rg_least(a.end, b.end)};
}

static bool is_empty(rg_span span) {
    return span.first >= span.end;
}

rg_status rg_saved_add(rg_saved *saved, rg_piece piece) {
    if ((saved->count & (saved->count - 1)) == 0)
        RG_TRY(rg_host_resize(2 * saved->count + 1, sizeof piece, &saved->pieces,
                              "the list of saved rows"));
    saved->pieces[saved->count++] = piece;
    saved->rows += piece.rows.end - piece.rows.first;
    saved->nnz += piece.nnz;
    return RG_OK;
}

static rg_status open_segment(const rg_saved *saved, rg_segment segment, int *file) {
    char name[RG_FILE_NAME_BYTES];
    rg_segment_name(segment, name);
    *file = openat(saved->folder, name, O_RDONLY | O_CLOEXEC);
    return *file >= 0 ? RG_OK : rg_fail(RG_IO_FAILED, "cannot open %s: %s", name, strerror(errno));
}

static rg_status read_piece(rg_saved *saved, int file, const rg_piece *piece, rg_chunk *chunk) {
    rg_csr *block = &chunk->block;
    RG_TRY(rg_record_read(file, piece->position, &piece->record, piece->checks, &saved->buffer,
                          chunk));
    block->cols = chunk->global_columns ? block->nnz : saved->cols;
    block->offsets += piece->rows.first - chunk->first_row;
    block->rows = piece->rows.end - piece->rows.first;
    block->nnz = block->offsets[block->rows] - block->offsets[0];
    chunk->first_row = piece->rows.first;
    return RG_OK;
}

/* Rows that cannot be read are as good as damaged. */
static rg_status try_piece(rg_saved *saved, int file, rg_piece piece) {
    rg_chunk chunk = {0};
    rg_status status = read_piece(saved, file, &piece, &chunk);
    if (status == RG_WRONG_RESULT || status == RG_IO_FAILED) {
        saved->damaged = true;
        return RG_OK;
    }
    RG_TRY(status);
    piece.nnz = chunk.block.nnz;
    return rg_saved_add(saved, piece);
}

/* A damaged start hides where the next record is, so it ends the segment. */
static rg_status read_segment(rg_saved *saved, int file, rg_segment segment) {
    const int64_t size = lseek(file, 0, SEEK_END);
    rg_record record;
    for (int64_t at = 0; at + (int64_t)sizeof record <= size; at += rg_record_bytes(&record)) {
        RG_TRY(rg_team_poll(saved->team));
        if (rg_read_at(file, &record, sizeof record, at) != RG_OK || !rg_record_is_sound(&record) ||
            record.id != saved->id || record.value_bytes != saved->value_bytes) {
            saved->damaged = true;
            break;
        }
        if (rg_record_bytes(&record) > size - at || record.first_row >= saved->own.end)
            break;
        rg_span rows =
            overlap(saved->own, (rg_span){record.first_row, record.first_row + record.rows});
        if (!is_empty(rows))
            RG_TRY(try_piece(saved, file, (rg_piece){rows, 0, segment, at, record, true}));
    }
    return RG_OK;
}

static rg_status visit(void *context, const char *name) {
    rg_saved *saved = context;
    rg_segment segment;
    int file = -1;
    if (!rg_segment_named(name, &segment) || is_empty(overlap(segment.rows, saved->own)))
        return RG_OK;
    RG_TRY(open_segment(saved, segment, &file));
    rg_status status = read_segment(saved, file, segment);
    close(file);
    return status;
}

static int by_first_row(const void *left, const void *right) {
    int64_t a = ((const rg_piece *)left)->rows.first, b = ((const rg_piece *)right)->rows.first;
    return (a > b) - (a < b);
}

static void sort_pieces(rg_saved *saved) {
    if (saved->count > 0)
        qsort(saved->pieces, (size_t)saved->count, sizeof *saved->pieces, by_first_row);
}

/* Rows are saved twice only by ranks that outlived their job, so a piece that overlaps an earlier
 * one is just dropped. */
rg_status rg_saved_find(rg_saved *saved, rg_span **missing, int64_t *missing_count) {
    RG_TRY(rg_folder_visit(saved->folder, visit, saved));
    RG_TRY(rg_host_alloc(saved->count + 1, sizeof **missing, missing, "the rows to compute"));
    sort_pieces(saved);
    int64_t found = saved->count, next = saved->own.first;
    saved->count = saved->rows = saved->nnz = *missing_count = 0;
    for (int64_t i = 0; i < found; i++) {
        rg_piece piece = saved->pieces[i];
        if (piece.rows.first < next)
            continue;
        if (piece.rows.first > next)
            (*missing)[(*missing_count)++] = (rg_span){next, piece.rows.first};
        saved->pieces[saved->count++] = piece;
        saved->rows += piece.rows.end - piece.rows.first;
        saved->nnz += piece.nnz;
        next = piece.rows.end;
    }
    if (next < saved->own.end)
        (*missing)[(*missing_count)++] = (rg_span){next, saved->own.end};
    return RG_OK;
}

static rg_status read_back(rg_saved *saved, const rg_piece *piece, int *file, rg_chunk *chunk) {
    char name[RG_FILE_NAME_BYTES];
    if (*file < 0)
        RG_TRY(open_segment(saved, piece->segment, file));
    rg_status status = read_piece(saved, *file, piece, chunk);
    if (status != RG_WRONG_RESULT && status != RG_IO_FAILED)
        return status;
    rg_segment_name(piece->segment, name);
    return rg_fail(RG_IO_FAILED, "%s of the checkpoint: %s; run the job again to mend that", name,
                   rg_message());
}

rg_status rg_saved_replay(rg_saved *saved, rg_sink *sink) {
    rg_status status = RG_OK;
    int file = -1;
    sort_pieces(saved);
    for (int64_t i = 0; i < saved->count; i++) {
        const rg_piece *piece = &saved->pieces[i];
        rg_chunk chunk;
        if (i > 0 && memcmp(&piece->segment, &piece[-1].segment, sizeof piece->segment) != 0) {
            close(file);
            file = -1;
        }
        RG_CHECK(rg_team_poll(saved->team));
        RG_CHECK(read_back(saved, piece, &file, &chunk));
        RG_CHECK(sink->append(sink, &chunk));
    }
done:
    if (file >= 0)
        close(file);
    return status;
}

void rg_saved_release(rg_saved *saved) {
    free(saved->pieces);
    free(saved->buffer.memory);
}
