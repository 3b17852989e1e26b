/* Writes Matrix Market text. Threads format pieces of it, each a gzip member of its own if the file
 * is compressed, so that the pieces of all ranks can simply be laid end to end. */
#include "io/mtx/mtx.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "io/file.h"
#include "io/text/decimal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    PIECE_ENTRIES = 1 << 14, /* at most */
    LEAST_PIECE_ENTRIES = 1 << 11,
    PIECES_WANTED = 32, /* so that a small chunk has work for as many threads */
    LINE_BYTES = 4 * (RG_DECIMAL_BYTES + 1),
    PIECE_BYTES = PIECE_ENTRIES * LINE_BYTES,
    GZIP_OVERHEAD = 1024, /* text always shrinks, unless it is very short */
};

/* Returns the size of a gzip member of the text, or -1 if memory ran out. */
static int64_t compress_text(const char *text, int64_t bytes, char *member) {
    z_stream stream = {.next_in = (const Bytef *)text,
                       .avail_in = (uInt)bytes,
                       .next_out = (Bytef *)member,
                       .avail_out = (uInt)bytes + GZIP_OVERHEAD};
    const int gzip_window = 16 + MAX_WBITS, memory_level = 8;
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return -1;
    bool whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    deflateEnd(&stream);
    return whole ? (int64_t)stream.total_out : -1;
}

static rg_status put_piece(rg_writer *writer, rg_section *section, const char *data,
                           int64_t bytes) {
    if (bytes < 0)
        return rg_fail(RG_NO_MEMORY, "out of memory for compressing the output");
    return rg_section_write(writer, section, data, bytes);
}

/* Rank 0 makes the draft and writes the header; `section` ends up just after it. */
static rg_status start_draft(rg_writer *writer, rg_section *section) {
    static const char *const fields[RG_TYPE_COUNT] = {
        [RG_F32] = "real",     [RG_F64] = "real",    [RG_C64] = "complex",
        [RG_C128] = "complex", [RG_I64] = "integer", [RG_U64] = "unsigned-integer",
        [RG_BOOL] = "pattern"};
    char *provenance = json_dumps(writer->provenance, JSON_ENSURE_ASCII), *text = NULL;
    if (!provenance)
        return rg_fail(RG_NO_MEMORY, "out of memory for the provenance");
    int64_t capacity = (int64_t)strlen(provenance) + 256;
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc(2 * capacity + GZIP_OVERHEAD, 1, &text, "the header"));
    RG_CHECK(rg_output_create(&writer->output));
    int bytes = snprintf(text, (size_t)capacity,
                         "%%%%MatrixMarket matrix coordinate %s general\n%% provenance: %s\n"
                         "%" PRId64 " %" PRId64 " %" PRId64 "\n",
                         fields[writer->shape.type], provenance, writer->shape.rows,
                         writer->shape.cols, writer->nnz);
    status = writer->gzip ? put_piece(writer, section, text + capacity,
                                      compress_text(text, bytes, text + capacity))
                          : put_piece(writer, section, text, bytes);
done:
    free(text);
    free(provenance);
    return status;
}

/* Only rank 0 can know where its text goes, and only if the header's count is known. */
static rg_status begin(rg_writer *writer) {
    if (writer->team->rank == 0 && writer->promised >= 0)
        return start_draft(writer, writer->sections);
    return rg_output_spool(&writer->output, 0, &writer->sections->spool);
}

static char *print_value(char *text, rg_type type, const void *values, int64_t e) {
    int parts = type == RG_BOOL ? 0 : rg_type_is_complex(type) ? 2 : 1;
    for (int64_t at = e * parts; at < (e + 1) * parts; at++) {
        *text++ = ' ';
        if (type == RG_F32 || type == RG_C64) {
            text = rg_print_real(text, ((const float *)values)[at]);
        } else if (type == RG_F64 || type == RG_C128) {
            text = rg_print_real(text, ((const double *)values)[at]);
        } else {
            uint64_t bits = ((const uint64_t *)values)[at];
            bool negative = type == RG_I64 && bits > INT64_MAX;
            *text = '-';
            text = rg_print_unsigned(text + negative, negative ? 0 - bits : bits);
        }
    }
    return text;
}

static int64_t print_entries(const rg_chunk *chunk, rg_type type, int64_t first, int64_t last,
                             char *start) {
    const rg_csr *block = &chunk->block;
    int64_t row = rg_count_below(block->offsets, block->rows + 1, first + 1) - 1;
    char *text = start;
    for (int64_t e = first; e < last; e++) {
        while (block->offsets[row + 1] <= e)
            row++;
        text = rg_print_unsigned(text, (uint64_t)(chunk->first_row + row + 1));
        *text++ = ' ';
        text = rg_print_unsigned(text, (uint64_t)rg_chunk_column(chunk, e) + 1);
        text = print_value(text, type, block->values, e);
        *text++ = '\n';
    }
    return text - start;
}

typedef struct piece {
    int64_t bytes;
    char text[PIECE_BYTES], member[PIECE_BYTES + GZIP_OVERHEAD];
} piece;

static rg_status append(rg_writer *writer, const rg_chunk *chunk) {
    int64_t end = chunk->block.offsets[chunk->block.rows];
    int64_t each = rg_most(chunk->block.nnz / PIECES_WANTED + 1, LEAST_PIECE_ENTRIES);
    each = rg_least(each, PIECE_ENTRIES);
    int64_t most = rg_least(writer->threads, chunk->block.nnz / each + 1);
    piece *pieces = NULL;
    rg_status status = rg_host_alloc(most, sizeof *pieces, &pieces, "the text being written");
    for (int64_t next = chunk->block.offsets[0]; next < end && status == RG_OK;
         next += most * each) {
        int count = (int)rg_least(most, (end - next - 1) / each + 1);
#pragma omp parallel for num_threads(count)
        for (int64_t p = 0; p < count; p++) {
            int64_t first = next + p * each;
            pieces[p].bytes = print_entries(chunk, writer->shape.type, first,
                                            rg_least(first + each, end), pieces[p].text);
            if (writer->gzip)
                pieces[p].bytes = compress_text(pieces[p].text, pieces[p].bytes, pieces[p].member);
        }
        for (int p = 0; p < count && status == RG_OK; p++)
            status = put_piece(writer, writer->sections,
                               writer->gzip ? pieces[p].member : pieces[p].text, pieces[p].bytes);
    }
    free(pieces);
    return status;
}

static rg_status finish(rg_writer *writer) {
    rg_section *body = writer->sections, header = {.spool = -1};
    bool spooled = body->spool >= 0;
    rg_status status = writer->team->rank == 0 && spooled ? start_draft(writer, &header) : RG_OK;
    RG_TRY(rg_agree(writer->team, status));
    int64_t before = 0, size = 0;
    RG_TRY(rg_team_prefix(writer->team, header.position + body->position, &before, &size));
    /* The draft gets its full size first: an NFS client may keep the size that it saw last. */
    if (writer->team->rank == 0 && ftruncate(writer->output.file, size) != 0)
        status = rg_write_failed();
    RG_TRY(rg_output_join(&writer->output, status));
    return spooled ? rg_section_unspool(writer, body, before + header.position, rg_section_write)
                   : RG_OK;
}

const rg_encoder rg_mtx_encoder = {begin, finish, append, .holds_names = false};
