/* What the readers are asked, and what they say of a name. */
#ifndef RG_IO_SOURCE_H
#define RG_IO_SOURCE_H

#include "dist/matrix/axis.h"

/* What a name was read as. */
typedef struct rg_source {
    char format[64]; /* as in rg_contents */
    char path[1024]; /* inside an HDF5 file; empty for other names */
} rg_source;

/* Zeros give the defaults. */
typedef struct rg_read_options {
    int threads;          /* that each rank may use */
    bool shares_cores;    /* with other work that will soon end, like starting a GPU */
    int64_t budget_bytes; /* if set, refuses at once rows whose offsets alone would exceed it */
    rg_source *source;    /* if set, is filled in on every rank */
    rg_axes *axes;        /* if set, starts zeroed and gets the names and original orders */
} rg_read_options;

/* What a matrix name refers to. */
typedef struct rg_contents {
    char format[64]; /* like "Matrix Market", "Binsparse CSR" or "generator"; "HDF5" if ambiguous */
    int count;       /* of the matrices in an HDF5 file; 0 for other names */
    char **paths;    /* of those matrices */
    char *chosen;    /* the path that rg_read takes; NULL if the name must say, or not HDF5 */
} rg_contents;

void rg_contents_release(rg_contents *contents);

#endif
