/* Matrix Market: parsing text in memory, reading a file and writing one. */
#ifndef RG_IO_MTX_MTX_H
#define RG_IO_MTX_MTX_H

#include "io/output/encoder.h"
#include "io/source.h"
#include "io/text/share.h"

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

/* What the values so far had that deserves a warning. */
typedef struct rg_mtx_oddities {
    bool fractions;     /* among integers; the values are then RG_F64 */
    bool missing_marks; /* 1e308, which R writes for NA and Inf */
} rg_mtx_oddities;

/* Appends the entries of all the lines. Those of an array have no positions yet. */
rg_status rg_mtx_parse_entries(rg_lines *lines, const rg_mtx_header *header, rg_entries *entries,
                               rg_mtx_oddities *oddities);

/* Turns integer values into RG_F64. */
void rg_mtx_make_real(rg_type type, rg_entries *entries);

/* Gives positions to an array's entries, the first of which has `before` others before it in the
 * file. All must be among the header's `stored`. */
void rg_mtx_place_entries(const rg_mtx_header *header, int64_t before, bool skip_zeros,
                          rg_entries *entries);

/* Collective. Reads a text that was just opened, and finishes it. */
rg_status rg_mtx_read(rg_text_share *text, const rg_read_options *options, rg_matrix *matrix);

extern const rg_encoder rg_mtx_encoder;

#endif
