/* B's pattern as 64-column bit masks. Where columns cluster, it finds C's pattern in a fraction
 * of the steps. */
#ifndef RG_CPU_PACKED_H
#define RG_CPU_PACKED_H

#include "cpu/accumulate.h"

typedef struct rg_packed {
    int64_t *offsets; /* NULL if B is not packed */
    int32_t *words;   /* column / 64 */
    uint64_t *masks;
    int64_t bytes;
    double density; /* the mean number of columns in a mask, over the rows of B that A names */
} rg_packed;

/* Takes at most half of spgemm->spare_bytes. */
rg_status rg_pack_if_it_pays(rg_backend *backend, const rg_spgemm *spgemm, int64_t products,
                             rg_packed *packed);
void rg_packed_release(rg_backend *backend, rg_packed *packed);

/* As rg_accumulator's add_and_mark and add_and_list, without the sums. The row spans `words`. */
void rg_packed_mark(const rg_packed *packed, const rg_terms *terms, const rg_window *window,
                    int64_t words);
int64_t rg_packed_list(const rg_packed *packed, const rg_terms *terms, const rg_window *window);

#endif
