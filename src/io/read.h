/* Reading and generating distributed matrices. docs/formats.md describes the formats. */
#ifndef RG_IO_READ_H
#define RG_IO_READ_H

#include "dist/matrix/matrix.h"
#include "io/source.h"

/* Collective. `text` is FILE, FILE:/path/inside or gen:NAME,key=value,... The result is on the
 * host, in the type that holds the stored values, with its rows shared evenly. */
rg_status rg_read(rg_team *team, const char *text, rg_read_options options, rg_matrix *matrix);

/* Local, and reads no entries. Whether rg_read would make one matrix of both names. */
bool rg_names_match(const char *text, const char *other);

/* Local, and reads no entries. A file in which no matrix is the clear choice is no error here:
 * `count` is then at least 1 and `chosen` is NULL. */
rg_status rg_contents_read(const char *text, rg_contents *contents);

#endif
