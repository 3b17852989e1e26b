/* Edge lists: lines of two names and an optional weight. */
#ifndef RG_IO_EDGES_EDGES_H
#define RG_IO_EDGES_EDGES_H

#include "io/output/encoder.h"
#include "io/source.h"
#include "io/text/share.h"

/* Whether a file's name, less any ending of compression, ends as an edge list's does. */
bool rg_has_edge_list_ending(const char *name);

/* Local, on rank 0. Whether a text that was just opened under this name is to be read as an edge
 * list. Almost any text could be one, so its name must say so, or it must be in a pipe. */
bool rg_is_edge_list(const rg_text_share *text, const char *name);

/* Collective. Reads a text that was just opened, and finishes it. */
rg_status rg_edges_read(rg_text_share *text, const rg_read_options *options, rg_matrix *matrix);

extern const rg_encoder rg_edges_encoder; /* also of RG_FORMAT_CLUSTERS */

#endif
