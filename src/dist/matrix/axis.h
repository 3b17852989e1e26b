/* What the rows or the columns of a matrix stand for: their names, their places before a
 * reordering, or both. An axis that has neither is NULL, and costs nothing. */
#ifndef RG_DIST_MATRIX_AXIS_H
#define RG_DIST_MATRIX_AXIS_H

#include "dist/matrix/names.h"

/* It never changes once it is made, so matrices share it. It is on the host, and spread evenly
 * over the ranks whatever the matrix's row blocks. */
typedef struct rg_axis {
    int references;
    int64_t first, count; /* this rank's share */
    rg_names names;
    int64_t *order; /* the original place of each; NULL if they are in their original order */

    /* Alike on every rank, so that axes are compared without a message. */
    int64_t length, name_bytes;
    bool named;
    bool numbered; /* the names are only the original places, as AnnData's defaults are */
    uint64_t list_hash, set_hash; /* of the names in their order, and in any order */
    uint64_t order_hash;
} rg_axis;

typedef struct rg_axes {
    rg_axis *rows, *cols;
} rg_axes;

static inline bool rg_axis_named(const rg_axis *axis) {
    return axis && axis->named;
}

static inline bool rg_axis_ordered(const rg_axis *axis) {
    return axis && axis->order;
}

/* Local. All of these accept NULL axes. Those that return axes add a reference. */
rg_axis *rg_axis_keep(rg_axis *axis);
void rg_axis_release(rg_axis *axis);
rg_axes rg_axes_keep(rg_axis *rows, rg_axis *cols);
/* Leaves them NULL. */
void rg_axes_release(rg_axes *axes);

/* The rest are collective, agree on any `status` first, and end in an agreement. */

/* Makes an axis of each rank's `count` items, in rank order; the counts may be any. `names` and
 * `order` are each NULL on all ranks or on none, and are copied. `order` is a permutation. */
rg_status rg_axis_make(rg_team *team, rg_status status, int64_t count, const rg_names *names,
                       const int64_t *order, rg_axis **axis);

/* Gets the names and the original places of `count` items: those listed in `picks` or, if that is
 * NULL, those from `first` on. `names` and `order` are each NULL on all ranks or on none, and are
 * to be released even on failure. An axis without names leaves `names` empty. */
rg_status rg_axis_get(rg_team *team, rg_status status, const rg_axis *axis, const int64_t *picks,
                      int64_t first, int64_t count, rg_names *names, int64_t **order);

/* Plans to send each listed item, or each from `first` on, to the rank whose even share of `length`
 * items has it. */
rg_status rg_deal_to_owners(rg_team *team, rg_status status, int64_t length, const int64_t *picks,
                            int64_t first, int64_t count, rg_deal *deal);

#endif
