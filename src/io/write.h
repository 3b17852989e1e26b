/* Writing distributed matrices. docs/output.md describes the formats. */
#ifndef RG_IO_WRITE_H
#define RG_IO_WRITE_H

#include "io/output/encoder.h"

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

/* Collective. Checks that `path` can be written, and leaves an existing file untouched.
 * FILE:/obsp/NAME and the like add the matrix to an AnnData file. */
rg_status rg_writer_open(rg_team *team, const char *path, const rg_write_options *options,
                         rg_writer **result);
/* Collective, for a writer that adds to a file: one with `inside` set. Refuses a shape that does
 * not fit there, and gives the file's axes, to be released even on failure. */
rg_status rg_writer_required_axes(rg_writer *writer, int64_t rows, int64_t cols, rg_axes *axes);
/* Local, before the first row. Warns of what the format cannot hold. */
void rg_writer_set_axes(rg_writer *writer, const rg_axes *axes);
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
