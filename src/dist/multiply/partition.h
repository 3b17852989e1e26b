/* Choosing where the rows of the first operand, and so of the result, are cut among the ranks. */
#ifndef RG_DIST_MULTIPLY_PARTITION_H
#define RG_DIST_MULTIPLY_PARTITION_H

#include "dist/comm/transport.h"
#include "dist/matrix/matrix.h"

typedef enum rg_partition {
    RG_PARTITION_AUTO, /* FLOPS if it pays */
    RG_PARTITION_ROWS,
    RG_PARTITION_NNZ,
    RG_PARTITION_FLOPS,
    RG_PARTITION_GIVEN,      /* as the first operand has them; a transpose has them evenly */
    RG_PARTITION_LOCAL_ROWS, /* each rank says how many it takes */
} rg_partition;

/* Whether a partition by weight moves rows, given the busiest rank's weight and that of all. */
bool rg_partition_moves(rg_partition partition, int64_t busiest, int64_t total, int ranks);

/* Sets each of the layout's inner starts to how many of some consecutive rows lie before it.
 * `totals` has rows + 1 running sums of their weights; `before` is that of the rows above them. */
void rg_cut_by_weight(const int64_t *totals, int64_t rows, int64_t before, int64_t total,
                      rg_layout *layout);

/* Collective. Allocates `totals` in the transport's backend, and writes there the running sums of
 * the scalar products in this rank's rows of a * b. */
rg_status rg_weigh_rows(rg_transport *transport, const rg_matrix *a, const rg_matrix *b,
                        int64_t **totals);

/* Collective. Allocates the layout for a * b, even on failure, and turns AUTO into what it chose.
 * AUTO moves nothing if any rank is `crowded`. The partition is not GIVEN or LOCAL_ROWS. */
rg_status rg_choose_layout(rg_transport *transport, const rg_matrix *a, const rg_matrix *b,
                           bool crowded, rg_partition *partition, rg_layout *layout);

/* Collective. Allocates the layout, even on failure, in which each rank has its `local_rows`. They
 * must add up to `rows`. */
rg_status rg_layout_of_local_rows(rg_team *team, int64_t local_rows, int64_t rows,
                                  rg_layout *layout);

#endif
