/* What the writer and its formats share. */
#ifndef RG_IO_OUTPUT_ENCODER_H
#define RG_IO_OUTPUT_ENCODER_H

#include "dist/matrix/axis.h"
#include "dist/matrix/entries.h"
#include "dist/matrix/sink.h"
#include "io/output/output.h"

#include <jansson.h>

typedef enum rg_format {
    RG_FORMAT_AUTO, /* by the path's ending */
    RG_FORMAT_BINSPARSE,
    RG_FORMAT_MTX, /* compressed if the path ends in .gz */
    RG_FORMAT_ANNDATA,
    RG_FORMAT_EDGES, /* compressed like RG_FORMAT_MTX */
    RG_FORMAT_NPZ,
    RG_FORMAT_PETSC,
    RG_FORMAT_CLUSTERS, /* a line for each row; compressed like RG_FORMAT_MTX */
} rg_format;

enum { RG_SECTIONS = RG_WRITTEN_EXTENTS, RG_WRITER_BUFFER_BYTES = 1 << 20 };

/* A run of bytes that one rank contributes to the file. It goes straight into the draft if its
 * place is known from the start, and else waits in a spool. */
typedef struct rg_section {
    int extent;       /* its number among the output's extents */
    int spool;        /* -1 without one */
    int64_t position; /* of the next byte, in the spool or the draft */
    int64_t checksum; /* of the spool, if the output is to be verified */
} rg_section;

typedef struct rg_writer rg_writer;

typedef struct rg_encoder {
    /* Collective. Between them they make and fill the draft;
     * the ranks have yet to agree on what they return. */
    rg_status (*begin)(rg_writer *writer);
    rg_status (*finish)(rg_writer *writer);
    /* Local. */
    rg_status (*append)(rg_writer *writer, const rg_chunk *chunk);
    bool holds_names, holds_order; /* of rows and columns */
} rg_encoder;

struct rg_writer {
    rg_sink sink;
    rg_team *team;
    const rg_encoder *encoder;
    rg_format format;
    bool gzip, long_version;
    int threads;
    json_t *provenance;
    char name[PATH_MAX]; /* as the user gave it */
    char file[PATH_MAX]; /* that without `inside` */
    char inside[1024];   /* the matrix's path in an existing AnnData file; empty for a whole file */
    rg_output output;

    rg_shape shape;
    rg_axes axes;
    int64_t first_row, local_rows;
    int64_t promised;        /* this rank's entries; -1 if they are not known in advance */
    int64_t nnz_before, nnz; /* of the lower ranks and of all, once they are known */
    int64_t rows_done, nnz_done;
    bool begun;
    rg_section sections[RG_SECTIONS];
    char *buffer; /* RG_WRITER_BUFFER_BYTES */

    /* For edge lists and clusters. The fields are the names as written; none stand for numbers. */
    char separator;
    rg_names row_fields, column_fields;
    int64_t line_bytes;
};

/* Starts each section at its place in the draft or, if the entries are not counted yet, in a spool.
 */
rg_status rg_sections_start(rg_writer *writer, const int64_t places[RG_SECTIONS]);
rg_status rg_section_write(rg_writer *writer, rg_section *section, const void *data, int64_t bytes);

/* Takes the whole of a spool, a buffer at a time, and writes it to `section`. */
typedef rg_status rg_section_sink(rg_writer *writer, rg_section *section, const void *data,
                                  int64_t bytes);
/* Passes a section's spool through `put` to `position` in the draft, and closes the spool. */
rg_status rg_section_unspool(rg_writer *writer, rg_section *section, int64_t position,
                             rg_section_sink *put);

#endif
