/* Works out from an edge list's first lines how it is written. */
#ifndef RG_IO_EDGES_DIALECT_H
#define RG_IO_EDGES_DIALECT_H

#include "io/edges/line.h"
#include "io/text/share.h"

typedef struct rg_edge_preamble {
    rg_dialect dialect;
    /* If the first line could be the sizes of Matrix Market that lacks its banner, the entries that
     * it declares; else -1. */
    int64_t declared;
    int64_t first_line; /* counting from 1 */
} rg_edge_preamble;

/* Local, on rank 0. Passes the leading comments and any header. */
rg_status rg_edges_read_preamble(rg_text_share *text, rg_edge_preamble *preamble);

/* The error for Matrix Market without its banner. */
rg_status rg_refuse_sizes(const rg_edge_preamble *preamble);

#endif
