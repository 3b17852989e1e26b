/* Finds rows of C whose pattern is that of the row before: the same, as for several unknowns at one
 * node of a mesh, or one column to the right, as along a line of a grid. */
#ifndef RG_CPU_REPEATS_H
#define RG_CPU_REPEATS_H

#include "core/kernel.h"
#include "cpu/tuning.h"

RG_INLINE bool rg_row_is_wanted(const rg_spgemm *spgemm, int64_t row) {
    return !spgemm->row_class || spgemm->row_class[row] == spgemm->wanted_class;
}

/* Whether `row` is the row before it, moved right by `shift` columns. */
RG_INLINE bool rg_row_follows(const rg_csr *matrix, int64_t row, int32_t shift) {
    const int64_t begin = matrix->offsets[row], length = matrix->offsets[row + 1] - begin;
    if (length != begin - matrix->offsets[row - 1])
        return false;
    for (int64_t at = begin; at < begin + length; at++)
        if (matrix->columns[at] - matrix->columns[at - length] != shift)
            return false;
    return true;
}

/* Allocates a flag for each row of B, set if it follows with a shift of 1. Leaves NULL if a sample
 * of A shows little use for them, or spare bytes are short. */
rg_status rg_flag_shifted_rows(rg_backend *backend, const rg_spgemm *spgemm, bool **shifted);

enum { RG_NO_REPEAT = -1 };

/* How far right of the row before a row of C lies: 0, 1 or RG_NO_REPEAT. */
RG_INLINE int32_t rg_repeat_shift(const rg_spgemm *spgemm, const bool *shifted, int64_t row) {
    const rg_csr *a = &spgemm->a;
    if (rg_row_follows(a, row, 0))
        return 0;
    if (!shifted)
        return RG_NO_REPEAT;
    for (int64_t entry = a->offsets[row]; entry < a->offsets[row + 1]; entry++)
        if (!shifted[a->columns[entry] - spgemm->b_first_row])
            return RG_NO_REPEAT;
    return rg_row_follows(a, row, 1) ? 1 : RG_NO_REPEAT;
}

#endif
