/* A backend's operations for element-wise work on blocks.
 *
 * Arrays are in backend memory. A block that is given may be a view. */
#ifndef RG_CORE_VALUES_H
#define RG_CORE_VALUES_H

#include "core/reduction.h"

RG_BEGIN_C

typedef struct rg_merge_side {
    rg_csr block;
    const int32_t *new_columns; /* if set, ascending: the result's column for each of the block's */
    bool has_factor;            /* each value is first multiplied by `factor`, in the semiring */
    rg_scalar factor;
} rg_merge_side;

/* The semiring's sum of two blocks of as many rows, on the union of their patterns, or with
 * `intersects` their product, where both have an entry. */
typedef struct rg_merge {
    rg_merge_side a, b;
    int64_t cols; /* of the result */
    rg_type type;
    rg_semiring semiring;
    bool intersects;
} rg_merge;

/* Entry (i, j) is multiplied by rows[i], and then by cols[j - first_column]. Either may be NULL. */
typedef struct rg_scaling {
    rg_type type; /* of the factors */
    void *rows, *cols;
    int64_t first_column;
    bool divides; /* by rows[i] instead, unless that is 0 */
    bool sizes;   /* x becomes x / (rows[i] + cols[j] - x) instead; for real types */
} rg_scaling;

typedef struct rg_value_ops {
    /* Allocates `c`, even on failure. Its workspace is under a byte for each entry of b. */
    rg_status (*merge)(rg_backend *backend, const rg_merge *merge, rg_csr *c);

    /* Writes a result for each row, whose bits depend on that row alone. Its workspace is at most
     * 8 bytes a row and one for every 8 entries. */
    rg_status (*reduce)(rg_backend *backend, rg_type type, rg_reduction reduction,
                        const rg_csr *block, rg_type result_type, void *results);

    /* These two work in place. */
    rg_status (*scale)(rg_backend *backend, rg_type type, const rg_scaling *scaling,
                       const rg_csr *block);
    rg_status (*raise)(rg_backend *backend, rg_type type, double exponent, const rg_csr *block);

    /* numbers[i] = i, as a vector's offsets are. */
    rg_status (*count_up)(rg_backend *backend, int64_t *numbers, int64_t count);
} rg_value_ops;

/* What the backends do for one entry. */

RG_SCALAR_FUNCTION int32_t rg_merge_column(const rg_merge_side *side, int64_t at) {
    int32_t column = side->block.columns[at];
    return side->new_columns ? side->new_columns[column] : column;
}

RG_SCALAR_FUNCTION rg_scalar rg_merge_value(rg_type type, rg_operator multiply,
                                            const rg_merge_side *side, int64_t at) {
    rg_scalar x = rg_load(type, side->block.values, at);
    return side->has_factor ? rg_apply(type, multiply, side->factor, x) : x;
}

RG_SCALAR_FUNCTION void rg_scale_entry(rg_type type, const rg_scaling *scaling, const rg_csr *block,
                                       int64_t row, int64_t at) {
    rg_scalar x = rg_load(type, block->values, at);
    if (scaling->sizes) {
        int64_t place = block->columns[at] - scaling->first_column;
        x.real /= rg_load(scaling->type, scaling->rows, row).real +
                  rg_load(scaling->type, scaling->cols, place).real - x.real;
        rg_store(type, block->values, at, x);
        return;
    }
    if (scaling->rows) {
        rg_scalar factor = rg_load(scaling->type, scaling->rows, row);
        if (!scaling->divides)
            x = rg_times(type, x, factor);
        else if (factor.real != 0 || factor.imaginary != 0)
            x = rg_divide(type, x, factor);
    }
    if (scaling->cols) {
        int64_t place = block->columns[at] - scaling->first_column;
        x = rg_times(type, x, rg_load(scaling->type, scaling->cols, place));
    }
    rg_store(type, block->values, at, x);
}

RG_END_C

#endif
