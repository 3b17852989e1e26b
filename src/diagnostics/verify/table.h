/* A hash table of tallies, and how the verifier moves them between ranks. */
#ifndef RG_DIAGNOSTICS_VERIFY_TABLE_H
#define RG_DIAGNOSTICS_VERIFY_TABLE_H

#include "diagnostics/verify/tally.h"
#include "dist/comm/team.h"

typedef struct rg_cell {
    int64_t row, index;
    rg_tally tally;
} rg_cell;

/* All zeros is an empty table. */
typedef struct rg_table {
    rg_cell *cells; /* in order of arrival */
    int64_t count, capacity;
    uint32_t *slots; /* 2 * capacity of them, each 0 or 1 + a position in `cells` */
} rg_table;

/* NULL if absent. */
const rg_cell *rg_table_find(const rg_table *table, int64_t row, int64_t index);
/* Finds the cell or adds an empty one. It stays in place until the next is added. */
rg_status rg_table_enter(rg_table *table, int64_t row, int64_t index, rg_cell **cell);
/* Orders the cells by row, then index. */
void rg_table_sort(rg_table *table);
void rg_table_clear(rg_table *table);

typedef int (*rg_destination)(const rg_cell *cell, const void *context);

/* Collective; agrees on `status` first. Moves each cell to its rank, adding those that meet. */
rg_status rg_table_route(rg_team *team, rg_status status, const rg_arithmetic *arithmetic,
                         rg_table *table, rg_destination destination, const void *context);

/* Collective. Copies every rank's cells to every rank, row and index exchanged, and sorts them. */
rg_status rg_table_share_transposed(rg_team *team, const rg_table *table, rg_table *shared);

#endif
