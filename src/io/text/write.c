/* Threads format pieces of the text, each a gzip member of its own if the file is compressed, so
 * that the pieces of all ranks can simply be laid end to end. */
#include "io/text/write.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "io/file.h"
#include "io/text/decimal.h"

#include <stdlib.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    PIECE_ENTRIES = 1 << 14, /* at most */
    LEAST_PIECE_ENTRIES = 1 << 11,
    PIECES_WANTED = 32, /* so that a small chunk has work for as many threads */
    PIECE_BYTES = PIECE_ENTRIES * 4 * (RG_DECIMAL_BYTES + 1),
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
static rg_status start_draft(rg_writer *writer, rg_header_printer *header, rg_section *section) {
    char *text = NULL, *member = NULL;
    rg_status status = RG_OK;
    RG_TRY(header(writer, &text));
    int64_t bytes = (int64_t)strlen(text);
    RG_CHECK(rg_host_alloc(bytes + GZIP_OVERHEAD, 1, &member, "the header"));
    RG_CHECK(rg_output_create(&writer->output));
    status = writer->gzip ? put_piece(writer, section, member, compress_text(text, bytes, member))
                          : put_piece(writer, section, text, bytes);
done:
    free(member);
    free(text);
    return status;
}

/* Only rank 0 can know where its text goes, and only if the header's count is known. */
rg_status rg_text_begin(rg_writer *writer, rg_header_printer *header) {
    if (writer->team->rank == 0 && writer->promised >= 0)
        return start_draft(writer, header, writer->sections);
    return rg_output_spool(&writer->output, 0, &writer->sections->spool);
}

char *rg_print_value(char *text, char separator, rg_type type, const void *values, int64_t entry) {
    int parts = type == RG_BOOL ? 0 : rg_type_is_complex(type) ? 2 : 1;
    for (int64_t at = entry * parts; at < (entry + 1) * parts; at++) {
        *text++ = separator;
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

static int64_t print_entries(const rg_writer *writer, const rg_chunk *chunk, rg_line_printer *line,
                             int64_t first, int64_t last, char *start) {
    const rg_csr *block = &chunk->block;
    int64_t row = rg_count_below(block->offsets, block->rows + 1, first + 1) - 1;
    char *text = start;
    for (int64_t e = first; e < last; e++) {
        while (block->offsets[row + 1] <= e)
            row++;
        text = line(writer, chunk, chunk->first_row + row, e, text);
    }
    return text - start;
}

typedef struct piece {
    int64_t bytes;
    char text[PIECE_BYTES], member[PIECE_BYTES + GZIP_OVERHEAD];
} piece;

rg_status rg_text_append(rg_writer *writer, const rg_chunk *chunk, rg_line_printer *line,
                         int64_t line_bytes) {
    int64_t end = chunk->block.offsets[chunk->block.rows];
    int64_t each = rg_most(chunk->block.nnz / PIECES_WANTED + 1, LEAST_PIECE_ENTRIES);
    each = rg_least(each, rg_least(PIECE_ENTRIES, PIECE_BYTES / line_bytes));
    int64_t most = rg_least(writer->threads, chunk->block.nnz / each + 1);
    piece *pieces = NULL;
    rg_status status = rg_host_alloc(most, sizeof *pieces, &pieces, "the text being written");
    for (int64_t next = chunk->block.offsets[0]; next < end && status == RG_OK;
         next += most * each) {
        int count = (int)rg_least(most, (end - next - 1) / each + 1);
#pragma omp parallel for num_threads(count)
        for (int64_t p = 0; p < count; p++) {
            int64_t first = next + p * each;
            pieces[p].bytes = print_entries(writer, chunk, line, first, rg_least(first + each, end),
                                            pieces[p].text);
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

rg_status rg_text_finish(rg_writer *writer, rg_header_printer *header) {
    rg_section *body = writer->sections, head = {.spool = -1};
    bool spooled = body->spool >= 0;
    rg_status status =
        writer->team->rank == 0 && spooled ? start_draft(writer, header, &head) : RG_OK;
    RG_TRY(rg_agree(writer->team, status));
    int64_t before = 0, size = 0;
    RG_TRY(rg_team_prefix(writer->team, head.position + body->position, &before, &size));
    /* The draft gets its full size first: an NFS client may keep the size that it saw last. */
    if (writer->team->rank == 0 && ftruncate(writer->output.file, size) != 0)
        status = rg_write_failed();
    RG_TRY(rg_output_join(&writer->output, status));
    return spooled ? rg_section_unspool(writer, body, before + head.position, rg_section_write)
                   : RG_OK;
}
