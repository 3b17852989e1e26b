/* Numbering the columns that blocks use, and giving one numbering to a wide matrix, whose ranks
 * each have their own. */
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

/* Makes a wide matrix a narrow one, whose columns are those of a union that has all it uses. */
rg_status rg_adopt_columns(const rg_team *team, rg_matrix *matrix, const rg_column_union *set);

void rg_column_union_release(rg_column_union *set);

/* Replaces `count` columns in `home` by their items in `map`, which is on the host. */
rg_status rg_map_columns(const rg_team *team, rg_backend *home, int32_t *columns, int64_t count,
                         const int32_t *map, int64_t map_count);

/* The global numbers of a wide block's columns, on the host. */
typedef struct rg_labels {
    int64_t *global;
    int64_t count;
} rg_labels;

/* Appends to `labels` the columns that some rows use, plus first_column, and replaces each by its
 * place there. The rows are a view that starts at first_entry. */
rg_status rg_label_columns(const rg_team *team, rg_backend *home, const rg_csr *rows,
                           int64_t first_entry, int64_t first_column, rg_labels *labels);

/* The columns that a block uses, as rows of some layout. */
typedef struct rg_used_columns {
    int32_t *list; /* in order, modulo 2^32, which leaves a row's place in its block known */
    int64_t *cuts; /* on the host: rank r owns those from cuts[r] up to cuts[r + 1] */
    rg_csr block;  /* the matrix's, with places in the list for columns */
    int32_t *places;
} rg_used_columns;

/* Local. Works in the transport's backend, which must be able to read the matrix. Release `used`,
 * which starts zeroed, even on failure. */
rg_status rg_find_used_columns(const rg_transport *transport, const rg_matrix *matrix,
                               const rg_layout *layout, rg_used_columns *used);
void rg_used_columns_release(rg_backend *backend, rg_used_columns *used);

#endif
