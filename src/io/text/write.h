/* Writes a matrix as lines of text, compressed if the writer says so. */
#ifndef RG_IO_TEXT_WRITE_H
#define RG_IO_TEXT_WRITE_H

#include "io/output/encoder.h"

/* Sets `text`, which is to be freed, to the first lines. writer->nnz is known. */
typedef rg_status rg_header_printer(const rg_writer *writer, char **text);
/* Prints the line of an entry of a chunk, given its global row, and returns the line's end. */
typedef char *rg_line_printer(const rg_writer *writer, const rg_chunk *chunk, int64_t row,
                              int64_t entry, char *text);

/* The three steps of an encoder. No line has over `line_bytes`. */
rg_status rg_text_begin(rg_writer *writer, rg_header_printer *header);
rg_status rg_text_append(rg_writer *writer, const rg_chunk *chunk, rg_line_printer *line,
                         int64_t line_bytes);
rg_status rg_text_finish(rg_writer *writer, rg_header_printer *header);

/* Prints each part of a value after a separator; nothing for RG_BOOL. */
char *rg_print_value(char *text, char separator, rg_type type, const void *values, int64_t entry);

#endif
