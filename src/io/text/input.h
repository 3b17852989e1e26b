/* Reads text a buffer of whole lines at a time: plain, packed, UTF-16, or from a pipe. */
#ifndef RG_IO_TEXT_INPUT_H
#define RG_IO_TEXT_INPUT_H

#include "io/packed/layer.h"
#include "io/text/scan.h"

/* Enough of the start of a text to tell its format from. */
enum { RG_SAMPLE_BYTES = 1 << 16 };

typedef struct rg_text_input {
    rg_layer *stream;
    bool plain;             /* the file's bytes are the text, so that any range can be read */
    struct rg_utf16 *utf16; /* NULL unless the text is UTF-16, which is handed out as UTF-8 */
    int threads;
    int64_t size;          /* of the file; -1 for a pipe */
    int64_t position, end; /* what remains to be read, if it is plain */
    const char *foreign;   /* the explanation, if the first bytes look like another kind of file */
    bool finished;         /* the last lines have been handed out */
    char *buffer;
    int64_t capacity;
    int64_t step;        /* bytes to read at a time */
    int64_t given, held; /* bytes of the buffer that were handed out, and that are filled */
} rg_text_input;

/* `member` is that of an archive, or NULL. Close the input whatever the status. */
rg_status rg_text_open(const char *file, const char *member, int threads, rg_text_input *input);
void rg_text_close(rg_text_input *input);

/* Reads on until `lines`, which start zeroed or are what is left of the last call's, have at least
 * `bytes`, or the input is finished. That may move them. */
rg_status rg_text_gather(rg_text_input *input, int64_t bytes, rg_lines *lines);

/* The rest is for a plain input. */

/* Where in the file a line from the latest rg_text_gather starts. */
int64_t rg_text_offset(const rg_text_input *input, const char *line);
/* Moves `offset`, which is above 0, forward to the start of a line or the end of the file. */
rg_status rg_text_align(const rg_text_input *input, int64_t *offset);
/* Reads [begin, end) from now on. Both are aligned. The lines start zeroed again. */
void rg_text_select(rg_text_input *input, int64_t begin, int64_t end);

#endif
