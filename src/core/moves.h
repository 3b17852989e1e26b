/* A backend's operations for transposing, converting and repartitioning blocks.
 *
 * Arrays are in memory that the backend can read, and blocks are whole, not views. */
#ifndef RG_CORE_MOVES_H
#define RG_CORE_MOVES_H

#include "core/rows.h"

RG_BEGIN_C

/* What converting some values ran into. */
typedef struct rg_conversion {
    int64_t first_refused; /* INT64_MAX if none was */
    unsigned flaws;        /* the rg_flaw bits of all the values; see core/convert.h */
} rg_conversion;

typedef struct rg_move_ops {
    /* Allocates `t`, even on failure, and makes it the transpose of `a`, whose row i becomes column
     * first_row + i. Unless `order` is NULL, allocates it too, and writes there which entry of `a`
     * each one was. */
    rg_status (*transpose)(rg_backend *backend, rg_type type, const rg_csr *a, int32_t first_row,
                           rg_csr *t, int64_t **order);

    /* Copies the listed rows, whose offsets start at 0, end to end into the to->nnz entries of
     * `to`. It shares out entries rather than rows, so a few rows may hold them all. `order`, which
     * may be NULL, gets which entry of `from` each one was. */
    rg_status (*arrange)(rg_backend *backend, rg_type type, const rg_csr *from,
                         const rg_row_list *list, const rg_csr *to, int64_t *order);

    /* As rg_convert_value for each value. `found` is on the host. */
    rg_status (*convert)(rg_backend *backend, rg_type to_type, void *to, rg_type from_type,
                         const void *from, int64_t count, rg_conversion *found);

    /* indices[i] = map[indices[i]] + amount, modulo 2^32. A NULL map changes nothing. */
    rg_status (*relabel)(rg_backend *backend, int32_t *indices, int64_t count, const int32_t *map,
                         int64_t amount);

    /* to[i] = first + i. */
    rg_status (*sequence)(rg_backend *backend, int64_t *to, int64_t count, int64_t first);
} rg_move_ops;

/* CPU backends can read each other's memory. */
static inline bool rg_can_read(const rg_backend *backend, const rg_backend *home) {
    return backend->on_device == home->on_device;
}

/* The row that holds an entry, given that it is one of `count` rows from `first` on. */
RG_ANYWHERE static inline int32_t rg_row_of_entry(const int64_t *offsets, int32_t first,
                                                  int32_t count, int64_t entry) {
    for (int32_t half = count / 2; half > 0; count -= half, half = count / 2)
        first += offsets[first + half] <= entry ? half : 0;
    return first;
}

RG_END_C

#endif
