/* Turns entries that any rank may have read into a distributed matrix. */
#ifndef RG_DIST_MATRIX_BUILDER_H
#define RG_DIST_MATRIX_BUILDER_H

#include "dist/comm/transport.h"
#include "dist/matrix/row_block.h"

typedef struct rg_builder {
    rg_team *team;
    int threads;
    const char *source; /* the file, for warnings; the reader may set it */
    rg_row_block block; /* its entries are in order of arrival until the end */
    int sides;          /* the triangles that this rank has read entries of */
    rg_transport *transport;
    rg_entries outgoing;
    rg_layout layout;
    int64_t *sent, *received; /* for each rank */
} rg_builder;

/* Collective. `expected` is a number of stored entries that the source is known to be able to
 * hold, or 0. Call rg_builder_finish whatever the status. */
rg_status rg_builder_open(rg_team *team, const rg_shape *shape, int64_t expected, int threads,
                          rg_builder *builder);

/* Collective. Agrees on `status`, expands the symmetry of these batches of valid entries, sends
 * each entry to the owner of its row and empties the batches. `more` says whether this rank has
 * more to add, and becomes whether any has. */
rg_status rg_builder_add(rg_builder *builder, rg_status status, rg_entries *batches, int count,
                         bool *more);

/* Collective. Agrees on `status`, makes the matrix and releases the builder. */
rg_status rg_builder_finish(rg_builder *builder, rg_status status, rg_matrix *matrix);

#endif
