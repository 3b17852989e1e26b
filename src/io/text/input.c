#include "io/text/input.h"

#include "core/arrays.h"
#include "core/limits.h"
#include "core/memory.h"
#include "io/file.h"
#include "io/sniff.h"
#include "io/text/decimal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 16 << 20,
    SHORT_STEP = 2 << 20,
    THREAD_STEP = 8 << 20,
    LONGEST_STEP = 64 << 20
};

static rg_status check_stream(const rg_text_input *input) {
    int code = Z_OK;
    const char *cause = gzerror(input->stream, &code);
    if (code == Z_OK)
        return RG_OK;
    if (code == Z_ERRNO)
        return rg_fail(RG_IO_FAILED, "cannot read the file: %s", strerror(errno));
    if (code == Z_BUF_ERROR)
        return rg_fail(RG_BAD_INPUT, "the gzip stream is truncated; copy or download it again");
    const char *after_name = strstr(cause, ": ");
    return rg_fail(code == Z_MEM_ERROR ? RG_NO_MEMORY : RG_BAD_INPUT,
                   "the gzip stream cannot be decompressed (%s); copy or download it again",
                   after_name ? after_name + 2 : cause);
}

static rg_status open_stream(rg_text_input *input) {
    input->stream = gzdopen(input->file, "rb");
    if (!input->stream)
        return rg_fail(RG_NO_MEMORY, "out of memory for a gzip stream");
    gzbuffer(input->stream, 1 << 18);
    int first = gzgetc(input->stream);
    /* In some versions of zlib, the next call forgets that the stream was truncated. */
    RG_TRY(check_stream(input));
    if (first == 0xff || first == 0xfe) {
        input->utf16 = first == 0xff ? 1 : 2;
        (void)gzgetc(input->stream);
    } else if (first >= 0) {
        gzungetc(first, input->stream);
    }
    return check_stream(input);
}

rg_status rg_text_open(const char *file, int threads, rg_text_input *input) {
    *input = (rg_text_input){.file = open(file, O_RDONLY | O_CLOEXEC), .threads = threads};
    struct stat about;
    if (input->file < 0 || fstat(input->file, &about) != 0)
        return rg_fail(RG_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    input->size = input->end = S_ISREG(about.st_mode) ? about.st_size : -1;
    /* Threads wait for each other at every step, which is slow on a busy node, so they get long
     * ones. The step is even, for UTF-16. */
    int64_t step =
        threads > 1 ? rg_least((int64_t)threads * THREAD_STEP, LONGEST_STEP) : SHORT_STEP;
    input->step = rg_least(step, rg_limits.io_bytes + rg_limits.io_bytes % 2);
    unsigned char first = 0;
    if (input->size > 0)
        RG_TRY(rg_read_at(input->file, &first, 1, 0));
    bool plain = input->size >= 0 && first != 0x1f && first < 0xfe;
    return plain ? RG_OK : open_stream(input);
}

void rg_text_close(rg_text_input *input) {
    if (input->stream)
        gzclose(input->stream);
    else if (input->file >= 0)
        close(input->file);
    free(input->buffer);
    *input = (rg_text_input){.file = -1};
}

/* Only ASCII has a meaning in these files, so the rest of UTF-16 need not be decoded. */
static int narrow_utf16(char *text, int bytes, int low) {
    for (int64_t i = 0; i < bytes / 2; i++)
        text[i] = (char)(text[2 * i + 1 - low] ? '?' : text[2 * i + low]);
    return bytes / 2;
}

static rg_status fill_from_stream(rg_text_input *input) {
    char *free_space = input->buffer + input->held;
    int bytes = gzread(input->stream, free_space, (unsigned)input->step);
    RG_TRY(check_stream(input));
    input->finished = bytes < input->step;
    input->held += input->utf16 ? narrow_utf16(free_space, bytes, input->utf16 - 1) : bytes;
    return RG_OK;
}

static rg_status fill_from_file(rg_text_input *input) {
    int64_t bytes = rg_least(input->step, input->end - input->position);
    char *free_space = input->buffer + input->held;
    int parts = bytes > SHORT_STEP ? input->threads : 1;
    bool failed = false;
#pragma omp parallel for num_threads(parts) reduction(|| : failed)
    for (int part = 0; part < parts; part++) {
        int64_t first = bytes * part / parts, count = bytes * (part + 1) / parts - first;
        failed |=
            rg_read_at(input->file, free_space + first, count, input->position + first) != RG_OK;
    }
    /* Messages belong to threads, so this one has to see the failure for itself. */
    if (failed)
        RG_TRY(rg_read_at(input->file, free_space, bytes, input->position));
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
                   "a line is over the limit of %d MiB, so this is not Matrix Market text",
                   LONGEST_LINE >> 20);
}

/* For one more step, a line end that the file may lack, and the padding. */
static rg_status make_room(rg_text_input *input) {
    int64_t step = input->stream ? input->step : rg_least(input->step, input->size);
    int64_t needed = input->held + step + 1 + RG_DECIMAL_PADDING;
    if (needed <= input->capacity)
        return RG_OK;
    RG_TRY(rg_host_resize(needed + needed / 4, 1, &input->buffer, "the text being read"));
    input->capacity = needed + needed / 4;
    return RG_OK;
}

rg_status rg_text_next(rg_text_input *input, rg_lines *lines) {
    input->held -= input->given;
    if (input->given > 0)
        memmove(input->buffer, input->buffer + input->given, (size_t)input->held);
    input->given = 0;
    while (input->given == 0 && !input->finished) {
        int64_t carried = input->held;
        if (carried >= LONGEST_LINE)
            return refuse_long_line();
        RG_TRY(make_room(input));
        RG_TRY(input->stream ? fill_from_stream(input) : fill_from_file(input));
        if (!input->started)
            input->foreign = rg_foreign_content(input->buffer, input->held);
        input->started = true;
        input->given = whole_lines(input, carried);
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
        RG_TRY(rg_read_at(input->file, window, bytes, from));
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
    input->started = true;
}
