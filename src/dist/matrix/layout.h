/* Which rank owns which rows. */
#ifndef RG_DIST_MATRIX_LAYOUT_H
#define RG_DIST_MATRIX_LAYOUT_H

#include "core/arrays.h"
#include "core/status.h"

#include <stdbool.h>

/* Rank r owns rows [starts[r], starts[r + 1]). Every rank holds the whole table, on the host. */
typedef struct rg_layout {
    int ranks;
    int64_t *starts;
} rg_layout;

/* These two allocate `layout`. */
rg_status rg_layout_even(int64_t rows, int ranks, rg_layout *layout);
rg_status rg_layout_copy(const rg_layout *from, rg_layout *layout);
void rg_layout_release(rg_layout *layout);

static inline bool rg_layout_equal(const rg_layout *a, const rg_layout *b) {
    return memcmp(a->starts, b->starts, ((size_t)a->ranks + 1) * sizeof *a->starts) == 0;
}

static inline bool rg_layout_is_even(const rg_layout *layout) {
    for (int rank = 1; rank < layout->ranks; rank++)
        if (layout->starts[rank] !=
            rg_share_start(layout->starts[layout->ranks], layout->ranks, rank))
            return false;
    return true;
}

static inline int64_t rg_layout_rows(const rg_layout *layout, int rank) {
    return layout->starts[rank + 1] - layout->starts[rank];
}

static inline int rg_layout_owner(const rg_layout *layout, int64_t row) {
    return (int)rg_count_below(layout->starts + 1, layout->ranks - 1, row + 1);
}

#endif
