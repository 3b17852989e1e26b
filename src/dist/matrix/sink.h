/* Where finished rows go when they are not kept: a file, a check, or both. */
#ifndef RG_DIST_MATRIX_SINK_H
#define RG_DIST_MATRIX_SINK_H

#include "dist/matrix/matrix.h"

/* Global rows [first, end). */
typedef struct rg_span {
    int64_t first, end;
} rg_span;

/* Consecutive rows in host memory, valid during the call that passes them. */
typedef struct rg_chunk {
    int64_t first_row;             /* global */
    rg_csr block;                  /* offsets[0] need not be 0 */
    const int64_t *global_columns; /* as in rg_matrix */
} rg_chunk;

static inline int64_t rg_chunk_column(const rg_chunk *chunk, int64_t entry) {
    int32_t column = chunk->block.columns[entry];
    return chunk->global_columns ? chunk->global_columns[column] : column;
}

typedef struct rg_result_header {
    int64_t rows, cols;
    const rg_layout *layout; /* which rows each rank will append */
    rg_type type;
    int64_t local_nnz; /* what this rank will append; -1 on every rank if not known yet */
} rg_result_header;

typedef struct rg_sink rg_sink;
struct rg_sink {
    /* Collective, once, before any rows. */
    rg_status (*begin)(rg_sink *sink, const rg_result_header *header);
    /* Gets each of the rank's rows once, in order. It may run on another thread, one call at a
     * time, so it must not call MPI. */
    rg_status (*append)(rg_sink *sink, const rg_chunk *chunk);
};

#endif
