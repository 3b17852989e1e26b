/* What the readers are asked, and what they say of a name. */
#ifndef RG_IO_SOURCE_H
#define RG_IO_SOURCE_H

#include "dist/matrix/axis.h"

/* What a name was read as. */
typedef struct rg_source {
    char format[64]; /* as in rg_contents */
    char path[1024]; /* inside a file that can hold several matrices; else empty */
} rg_source;

/* Zeros give the defaults. */
typedef struct rg_read_options {
    int threads;          /* that each rank may use */
    bool shares_cores;    /* with other work that will soon end, like starting a GPU */
    int64_t budget_bytes; /* if set, refuses at once rows whose offsets alone would exceed it */
    bool skip_zeros;      /* the zeros of a dense matrix are not entries */
    bool largest_edges;   /* an edge list's repeated edges take their largest weight, not the sum */
    rg_source *source;    /* if set, is filled in on every rank */
    rg_axes *axes;        /* if set, starts zeroed and gets the names and original orders */
} rg_read_options;

/* What a matrix name refers to. */
typedef struct rg_contents {
    char format[64]; /* like "Matrix Market", "Binsparse CSR" or "generator"; "HDF5" if ambiguous */
    int count;       /* of the matrices in a file that can hold several; else 0 */
    char **paths;    /* of those matrices */
    char *chosen;    /* the path that rg_read takes; NULL if the name must say, or `count` is 0 */
} rg_contents;

/* These copy a path in its usual form: one slash first and none last. */
rg_status rg_contents_add(rg_contents *contents, const char *path);
rg_status rg_contents_choose(rg_contents *contents, const char *path);

/* The error for a `wanted` path that is not a matrix or, if that is NULL, for a choice that is not
 * clear. It lists the paths. */
rg_status rg_contents_refuse(const rg_contents *contents, const char *wanted);
/* Likewise for another problem. */
rg_status rg_contents_refuse_with(const rg_contents *contents, const char *problem);

void rg_contents_release(rg_contents *contents);

#endif
