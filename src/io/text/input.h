/* Reads text a buffer of whole lines at a time: plain, gzip, UTF-16, or from a pipe. */
#ifndef RG_IO_TEXT_INPUT_H
#define RG_IO_TEXT_INPUT_H

#include "core/status.h"
#include "io/text/scan.h"

#include <zlib.h>

typedef struct rg_text_input {
    int file;
    gzFile stream; /* NULL if the file's bytes are the text, so that any range can be read */
    int utf16;     /* 0, or 1 + the place of the low byte in a code unit */
    int threads;
    int64_t size;          /* of the file; -1 for a pipe */
    int64_t position, end; /* what remains to be read, if there is no stream */
    bool started;          /* the first bytes have been checked for another kind of file */
    const char *foreign;   /* the explanation if they look like one */
    bool finished;         /* the last lines have been handed out */
    char *buffer;
    int64_t capacity;
    int64_t step;        /* bytes to read at a time */
    int64_t given, held; /* bytes of the buffer that were handed out, and that are filled */
} rg_text_input;

/* Close the input whatever the status. */
rg_status rg_text_open(const char *file, int threads, rg_text_input *input);
void rg_text_close(rg_text_input *input);

/* Sets lines->at and lines->end to the next lines, and input->finished with the last, after
 * which it must not be called. */
rg_status rg_text_next(rg_text_input *input, rg_lines *lines);

/* The rest is for an input without a stream. */

/* Where in the file a line from the latest rg_text_next starts. */
int64_t rg_text_offset(const rg_text_input *input, const char *line);
/* Moves `offset`, which is above 0, forward to the start of a line or the end of the file. */
rg_status rg_text_align(const rg_text_input *input, int64_t *offset);
/* Reads [begin, end) from now on. Both are aligned. */
void rg_text_select(rg_text_input *input, int64_t begin, int64_t end);

#endif
