/* One 32-bit numbering for the columns of a wide matrix, whose ranks each have their own. */
#ifndef RG_DIST_MATRIX_COLUMNS_H
#define RG_DIST_MATRIX_COLUMNS_H

#include "dist/comm/transport.h"
#include "dist/matrix/matrix.h"

/* The global columns that some ranks use. All on the host. */
typedef struct rg_column_union {
    int64_t *global; /* ascending */
    int64_t count;
    /* Rank r's block column j is global[places[owner_starts[r] + j]]. */
    int64_t *owner_starts;
    int32_t *places;
    bool translates; /* or else the only rank's block is numbered like this already */
} rg_column_union;

/* Collective. Unites `extra` with the columns that `matrix` uses on this rank and on those with
 * wanted[rank] set, or on all if `wanted` is NULL. Release the union even on failure. */
rg_status rg_unite_columns(rg_transport *host, const rg_matrix *matrix, const int64_t *wanted,
                           const int64_t *extra, int64_t extra_count, rg_column_union *set);

/* Makes a host matrix a narrow one, whose columns are those of a union that has all it uses. */
void rg_adopt_columns(rg_matrix *matrix, const rg_column_union *set);

void rg_column_union_release(rg_column_union *set);

#endif
