/* The options, parsed. */
#ifndef RG_API_OPTIONS_H
#define RG_API_OPTIONS_H

#include "api/status.h"
#include "dist/comm/team.h"

enum { RG_AUTO = -1, RG_MAX_OPTIONS = 48 };

typedef enum rg_backend_kind { RG_USE_GPU, RG_USE_CUSPARSE, RG_USE_CPU } rg_backend_kind;
typedef enum rg_transport_kind { RG_USE_NCCL, RG_USE_MPI, RG_USE_MPI_CUDA } rg_transport_kind;

/* A choice is its place in the option's list of values, not counting "auto", which is RG_AUTO. */
struct rowgemm_options {
    int backend;   /* rg_backend_kind */
    int transport; /* rg_transport_kind */
    int device;    /* RG_AUTO if not set, like threads and memory */
    int threads;
    int64_t memory;
    double timeout;
    int local_rows; /* RG_AUTO if not set */

    /* From here on, ranks must have the same values. Above, only the first two, which are compared
     * when a context is made. One that changes a product's entries needs a line in checkpoint.c. */
    int partition; /* rows, nnz, flops */
    int algorithm; /* rg_algorithm */
    int type;      /* rg_type */
    int semiring;  /* rg_semiring */
    bool transpose_a, transpose_b, complement, reproducible, verify;
    double drop;     /* negative if not set */
    int top_k;       /* 0 if not set */
    int keep;        /* rg_keep */
    double at_least; /* -INFINITY if not set */
    int part;        /* rg_part */
    bool no_diagonal;
    double power;  /* 1 if not set */
    int normalize; /* rg_reduction */
    int align;     /* RG_AUTO, or else by position */

    bool skip_zeros;
    int repeated_edges; /* sum, max */
    /* Only checked and compared here: src/apps reads their texts, and has their defaults. */
    int metric, select, recover, recover_percent;
    double inflation, cutoff, negligible;
    int format; /* binsparse, mtx, anndata, edges, npz, petsc, clusters */
    int binsparse_version;
    bool checkpoint; /* whether a folder is named */
    double checkpoint_every;

    char *texts[RG_MAX_OPTIONS]; /* as they were set, in the order of the table */
};

/* `options`, or the defaults if it is NULL. */
const rowgemm_options *rg_options_or_defaults(const rowgemm_options *options);

/* Has the next agreement compare the options that ranks must give alike. */
void rg_require_same_options(rg_team *team, const rowgemm_options *options);

/* The caller destroys the copy, even after a failure. */
rg_status rg_options_copy(const rowgemm_options *options, rowgemm_options **copy);

#endif
