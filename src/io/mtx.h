/* Matrix Market: parsing text in memory, and reading a file. */
#ifndef RG_IO_MTX_H
#define RG_IO_MTX_H

#include "dist/matrix.h"
#include "io/entries.h"
#include "io/io.h"
#include "io/watch.h"

/* Whole lines. The byte before `end` ends a line; RG_DECIMAL_PADDING zeros follow somewhere at or
 * after `end`, with only readable bytes before them. */
typedef struct rg_lines {
    const char *at, *end;
    int64_t passed; /* line ends before `at`; LF, CRLF and CR each count once */
} rg_lines;

typedef struct rg_mtx_header {
    rg_shape shape;
    bool has_banner, complete;
    bool array;        /* values alone, column by column */
    bool vector;       /* the size line and the entries have no column */
    int64_t stored;    /* entries that the file must hold */
    int64_t size_line; /* counting from 1 */
} rg_mtx_header;

/* On failure the parsers leave `lines->passed` at the lines before the bad one, and give the cause
 * alone as the message. */

/* Continues a header, which starts zeroed, until it is complete or the lines run out. */
rg_status rg_mtx_parse_header(rg_lines *lines, rg_mtx_header *header);

/* Appends the entries of all the lines. Those of an array have no positions yet. */
rg_status rg_mtx_parse_entries(rg_lines *lines, const rg_mtx_header *header, rg_entries *entries);

/* Gives positions to an array's entries, the first of which has `before` others before it in the
 * file. All must be among the header's `stored`. */
void rg_mtx_place_entries(const rg_mtx_header *header, int64_t before, rg_entries *entries);

/* Collective. Finishes the watch. */
rg_status rg_mtx_read(rg_team *team, const char *file, const rg_read_options *options,
                      rg_watch *watch, rg_matrix *matrix);

#endif
