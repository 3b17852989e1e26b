/* A sink that makes a host matrix of rows whose entries were counted in advance. */
#ifndef RG_DIST_MATRIX_COLLECTOR_H
#define RG_DIST_MATRIX_COLLECTOR_H

#include "dist/matrix/sink.h"

typedef struct rg_collector {
    rg_sink sink;
    rg_team *team;
    rg_type type;
    int64_t cols;
    rg_csr block; /* the rows so far, with their columns in the next */
    int64_t *global_columns;
} rg_collector;

rg_collector rg_collector_for(rg_team *team);

/* Collective; always the last call. Makes the matrix if `status`, which the ranks have agreed on,
 * is RG_OK. */
rg_status rg_collector_finish(rg_collector *collector, rg_status status, rg_matrix *matrix);

#endif
