/* Reading, generating and writing distributed matrices. docs/formats.md describes the formats. */
#ifndef RG_IO_IO_H
#define RG_IO_IO_H

#include "dist/sink.h"

/* What a name was read as. */
typedef struct rg_source {
    char format[64]; /* as in rg_contents */
    char path[1024]; /* inside an HDF5 file; empty for other names */
} rg_source;

/* Zeros give the defaults. */
typedef struct rg_read_options {
    int threads;          /* that each rank may use */
    int64_t budget_bytes; /* if set, refuses at once rows whose offsets alone would exceed it */
    rg_source *source;    /* if set, is filled in on every rank */
} rg_read_options;

/* Collective. `text` is FILE, FILE:/path/in/hdf5 or gen:NAME,key=value,... The result is on the
 * host, in the type that holds the stored values, with its rows shared evenly. */
rg_status rg_read(rg_team *team, const char *text, rg_read_options options, rg_matrix *matrix);

/* What a matrix name refers to. */
typedef struct rg_contents {
    char format[64]; /* like "Matrix Market", "Binsparse CSR" or "generator"; "HDF5" if ambiguous */
    int count;       /* of the matrices in an HDF5 file; 0 for other names */
    char **paths;    /* of those matrices */
    char *chosen;    /* the path that rg_read takes; NULL if the name must say, or not HDF5 */
} rg_contents;

/* Local, and reads no entries. A file with several matrices and no conventional one is no error
 * here: `count` is then above 1 and `chosen` is NULL. */
rg_status rg_contents_read(const char *text, rg_contents *contents);
void rg_contents_release(rg_contents *contents);

typedef enum rg_format {
    RG_FORMAT_AUTO, /* Matrix Market for .mtx[.gz] and .mm[.gz], AnnData for .h5ad, else Binsparse
                     */
    RG_FORMAT_BINSPARSE,
    RG_FORMAT_MTX, /* compressed if the path ends in .gz */
    RG_FORMAT_ANNDATA,
} rg_format;

/* Zeros give the defaults. The writer copies the strings. It refuses to replace a file that is
 * among the provenance's "operands" or is its "mask". */
typedef struct rg_write_options {
    rg_format format;
    const char *binsparse_version; /* "0.1" (the default) or "0.1.0" */
    const char *creator;           /* like "rowgemm 1.0.0" */
    const char *provenance;        /* a JSON object, like {"command": ..., "operands": [...]} */
    int threads;                   /* for formatting and compressing text */
    bool verify;                   /* read the draft back before it takes the output's place */
} rg_write_options;

typedef struct rg_writer rg_writer;

/* Collective. Checks that `path` can be written, and leaves an existing file untouched. */
rg_status rg_writer_open(rg_team *team, const char *path, const rg_write_options *options,
                         rg_writer **result);
/* Takes one matrix. */
rg_sink *rg_writer_sink(rg_writer *writer);
/* Collective, after every rank has appended all its rows. The file appears whole or not at all. */
rg_status rg_writer_commit(rg_writer *writer);
/* Local, and safe in a signal handler. Removes the unfinished file, in case the process is killed
 * before it can close the writer. */
void rg_writer_abandon(rg_writer *writer);
/* Local; accepts NULL. Always the last call. Without a commit, it removes what was written. */
void rg_writer_close(rg_writer *writer);

/* Collective. All of the above for a matrix that exists. */
rg_status rg_write(rg_team *team, const rg_matrix *matrix, const char *path,
                   const rg_write_options *options);

#endif
