/* Brings the rows and columns of one matrix into the order of those that they meet. */
#ifndef RG_API_ALIGN_H
#define RG_API_ALIGN_H

#include "api/handles.h"

/* An axis, and how messages speak of it. */
typedef struct rg_side {
    rg_axis *axis; /* NULL if it has neither names nor an order */
    int64_t length;
    bool columns;
    const char *owner; /* like "a.h5" or "the mask" */
} rg_side;

typedef struct rg_sides {
    rg_side rows, cols;
} rg_sides;

/* Local. `role` stands in for the name of a matrix that was not read from a file. */
rg_sides rg_sides_of(const rowgemm_matrix *matrix, const char *role);

/* A matrix as a call is to use it. Starts zeroed; release it even on failure. */
typedef struct rg_aligned {
    const rg_matrix *matrix; /* the handle's, or `copy` */
    rg_axes axes;
    rg_matrix copy; /* with the handle's home and row blocks */
} rg_aligned;

/* These are collective only if the axes differ, which all ranks see alike. They then start
 * and end with an agreement. They warn of what they do or find. `options` may be NULL. */

/* Finds the places, as in dist/order/places.h, that make `from` match `to`. Axes of different
 * lengths are left for the caller to refuse. */
rg_status rg_find_places(rg_team *team, const rowgemm_options *options, rg_side from, rg_side to,
                         rg_axis **places);

/* Aligns a matrix's axes with those in `to` that have an owner. */
rg_status rg_align(const rowgemm_matrix *matrix, const char *role, const rowgemm_options *options,
                   rg_sides to, rg_aligned *aligned);

/* Aligns each operand with the one before it, and gives the axes of their product, which are
 * borrowed. Also refuses shapes that do not match. */
rg_status rg_align_chain(int count, rowgemm_matrix *const operands[], const rowgemm_matrix *mask,
                         const rowgemm_options *options, rg_aligned *aligned, rg_sides *product);

/* Permutes a matrix and its axes, and puts the copy in `home`. */
rg_status rg_apply_places(rowgemm_context *context, const rg_matrix *matrix, rg_axes axes,
                          rg_axes places, rg_backend *home, rg_aligned *aligned);

void rg_aligned_release(rg_aligned *aligned);

/* Local. The axes of a matrix that combines the entries of one with those of another. */
rg_axes rg_axes_of_both(rg_axes first, rg_axes aligned);

/* Local, and alike on all ranks. Fails if the options pick entries by their place, and (i, i) does
 * not pair like with like. */
rg_status rg_check_diagonal(const rg_team *team, const rowgemm_options *options, rg_sides sides);
/* Local. For a result that is not in the order that it had, or will have, elsewhere. */
void rg_warn_of_triangle(const rg_team *team, const rowgemm_options *options);

#endif
