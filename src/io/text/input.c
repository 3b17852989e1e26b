#include "io/text/input.h"

#include "core/arrays.h"
#include "core/limits.h"
#include "core/memory.h"
#include "io/file.h"
#include "io/packed/unpack.h"
#include "io/sniff.h"
#include "io/text/decimal.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

enum {
    LONGEST_LINE = 16 << 20,
    SHORT_STEP = 2 << 20,
    THREAD_STEP = 8 << 20,
    LONGEST_STEP = 64 << 20
};

typedef struct rg_utf16 {
    iconv_t converter;
    size_t held; /* bytes of a character whose rest is not read yet */
    char units[RG_LAYER_BUFFER_BYTES];
} rg_utf16;

static rg_status open_utf16(rg_text_input *input) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return rg_fail(RG_UNSUPPORTED, "this system cannot convert UTF-16; save the file as UTF-8");
    rg_status status =
        rg_host_alloc_zeroed(1, sizeof(rg_utf16), &input->utf16, "the text being read");
    if (status == RG_OK)
        input->utf16->converter = converter;
    else
        iconv_close(converter);
    return status;
}

rg_status rg_text_open(const char *file, const char *member, int threads, rg_text_input *input) {
    *input = (rg_text_input){.threads = threads};
    RG_TRY(rg_unpack(file, member, &input->stream));
    const rg_layer *stream = input->stream;
    if (stream->is_archive && !member)
        return rg_fail(RG_BAD_INPUT, "an archive in a pipe cannot be searched; name its file as in "
                                     "/dev/stdin:/folder/A.mtx, or unpack it with tar -xO");
    input->size = input->end = stream->file_bytes;
    /* Threads wait for each other at every step, which is slow on a busy node, so they get long
     * ones. */
    int64_t step =
        threads > 1 ? rg_least((int64_t)threads * THREAD_STEP, LONGEST_STEP) : SHORT_STEP;
    input->step = rg_least(step, rg_limits.io_bytes);
    if (memcmp(stream->head, "\xff\xfe", 2) == 0 || memcmp(stream->head, "\xfe\xff", 2) == 0)
        return open_utf16(input);
    input->plain = !stream->below && input->size >= 0;
    input->foreign = rg_foreign_content(stream->head, stream->head_bytes);
    return RG_OK;
}

void rg_text_close(rg_text_input *input) {
    rg_layer_close(input->stream);
    if (input->utf16)
        iconv_close(input->utf16->converter);
    free(input->utf16);
    free(input->buffer);
    *input = (rg_text_input){0};
}

/* Two bytes become three at most. */
static rg_status fill_from_utf16(rg_text_input *input) {
    rg_utf16 *self = input->utf16;
    int64_t wanted = rg_least(input->step / 2 + 1, RG_LAYER_BUFFER_BYTES - 4), got = 0;
    RG_TRY(rg_layer_read(input->stream, self->units + self->held, wanted, &got));
    char *from = self->units, *to = input->buffer + input->held;
    size_t room = (size_t)(input->capacity - input->held);
    self->held += (size_t)got;
    if (iconv(self->converter, &from, &self->held, &to, &room) == (size_t)-1 && errno != EINVAL)
        return rg_fail(RG_BAD_INPUT, "the text is not valid UTF-16; save it as UTF-8");
    memmove(self->units, from, self->held);
    input->held = to - input->buffer;
    input->finished = got < wanted;
    return RG_OK;
}

static rg_status fill_from_stream(rg_text_input *input) {
    int64_t got = 0;
    if (input->utf16) {
        RG_TRY(fill_from_utf16(input));
    } else {
        RG_TRY(rg_layer_read(input->stream, input->buffer + input->held, input->step, &got));
        input->held += got;
        input->finished = got < input->step;
    }
    return input->finished ? rg_layer_finish(input->stream) : RG_OK;
}

static rg_status fill_from_file(rg_text_input *input) {
    int64_t bytes = rg_least(input->step, input->end - input->position);
    char *free_space = input->buffer + input->held;
    int parts = bytes > SHORT_STEP ? input->threads : 1;
    bool failed = false;
#pragma omp parallel for num_threads(parts) reduction(|| : failed)
    for (int part = 0; part < parts; part++) {
        int64_t first = bytes * part / parts, count = bytes * (part + 1) / parts - first;
        failed |= rg_read_at(input->stream->file, free_space + first, count,
                             input->position + first) != RG_OK;
    }
    /* Messages belong to threads, so this one has to see the failure for itself. */
    if (failed)
        RG_TRY(rg_read_at(input->stream->file, free_space, bytes, input->position));
    input->position += bytes;
    input->held += bytes;
    input->finished = input->position == input->end;
    return RG_OK;
}

/* The end of the last whole line that ends at or after `from`, or 0. A CR at the very end may be
 * half of a CRLF. */
static int64_t whole_lines(const rg_text_input *input, int64_t from) {
    int64_t end = input->held - (input->held > 0 && input->buffer[input->held - 1] == '\r');
    for (; end > 0 && end >= from; end--)
        if (rg_is_line_end(input->buffer[end - 1]))
            return end;
    return 0;
}

static rg_status refuse_long_line(void) {
    return rg_fail(RG_BAD_INPUT,
                   "a line is over the limit of %d MiB, so this is not the text of a matrix",
                   LONGEST_LINE >> 20);
}

/* For one more step, a line end that the file may lack, and the padding. */
static rg_status make_room(rg_text_input *input) {
    int64_t step = input->plain ? rg_least(input->step, input->size) : input->step + 8;
    int64_t needed = input->held + step + 1 + RG_DECIMAL_PADDING;
    if (needed <= input->capacity)
        return RG_OK;
    RG_TRY(rg_host_resize(needed + needed / 4, 1, &input->buffer, "the text being read"));
    input->capacity = needed + needed / 4;
    return RG_OK;
}

rg_status rg_text_gather(rg_text_input *input, int64_t bytes, rg_lines *lines) {
    int64_t left = lines->at ? lines->end - lines->at : 0, passed = input->given - left;
    if (left >= bytes || input->finished)
        return RG_OK;
    input->held -= passed;
    if (passed > 0)
        memmove(input->buffer, input->buffer + passed, (size_t)input->held);
    for (input->given = left; input->given < bytes && !input->finished;) {
        int64_t carried = input->held;
        if (carried - input->given >= LONGEST_LINE)
            return input->foreign ? rg_fail(RG_BAD_INPUT, "%s", input->foreign)
                                  : refuse_long_line();
        RG_TRY(make_room(input));
        RG_TRY(input->plain ? fill_from_file(input) : fill_from_stream(input));
        input->given = rg_most(input->given, whole_lines(input, carried));
    }
    if (input->finished) {
        if (input->held > 0 && !rg_is_line_end(input->buffer[input->held - 1])) {
            input->buffer[input->held++] = '\n';
            input->position++;
        }
        input->given = input->held;
    }
    memset(input->buffer + input->held, 0, RG_DECIMAL_PADDING);
    lines->at = input->buffer;
    lines->end = input->buffer + input->given;
    return RG_OK;
}

int64_t rg_text_offset(const rg_text_input *input, const char *line) {
    return rg_least(input->size, input->position - input->held + (line - input->buffer));
}

rg_status rg_text_align(const rg_text_input *input, int64_t *offset) {
    char window[4096];
    for (int64_t from = *offset - 1; from + 1 < input->size; from += sizeof window - 1) {
        if (from - *offset > LONGEST_LINE)
            return refuse_long_line();
        int64_t bytes = rg_least(sizeof window, input->size - from);
        RG_TRY(rg_read_at(input->stream->file, window, bytes, from));
        for (int64_t i = 1; i < bytes; i++)
            if (window[i - 1] == '\n' || (window[i - 1] == '\r' && window[i] != '\n')) {
                *offset = from + i;
                return RG_OK;
            }
    }
    *offset = input->size;
    return RG_OK;
}

void rg_text_select(rg_text_input *input, int64_t begin, int64_t end) {
    input->position = begin;
    input->end = end;
    input->given = input->held = 0;
    input->finished = false;
}
