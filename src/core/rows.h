/* A backend's operations for finding, packing and assembling rows.
 *
 * Arrays are in backend memory, but for `cuts` and results, which are on the host. */
#ifndef RG_CORE_ROWS_H
#define RG_CORE_ROWS_H

#include "core/arrays.h"
#include "core/backend.h"

RG_BEGIN_C

/* An interior row of A refers only to rows of B that its rank owns. */
typedef enum rg_row_class { RG_INTERIOR, RG_BOUNDARY, RG_CLASS_COUNT } rg_row_class;

/* The boundary rows of a block. Their columns lie in [lowest, highest]. */
typedef struct rg_boundary {
    int64_t rows, entries;
    int32_t lowest, highest;
} rg_boundary;

/* Some rows of a block, each named by its index plus first_row. */
typedef struct rg_row_list {
    int32_t *rows;
    int64_t count;
    int32_t first_row;
    int64_t *offsets; /* count + 1 of them: where the rows lie when put end to end */
} rg_row_list;

typedef struct rg_row_ops {
    /* Turns `count` lengths into count + 1 offsets in place. Waits only if `total` is set. */
    rg_status (*scan)(rg_backend *backend, int64_t *lengths, int64_t count, int64_t *total);

    /* Finds the last position in [1, count] whose offset is at most `bound`, or else 1. */
    rg_status (*search)(rg_backend *backend, const int64_t *offsets, int64_t count, int64_t bound,
                        int64_t *position, int64_t *offset);

    /* to[i] = from[i] + amount. */
    rg_status (*shift)(rg_backend *backend, int64_t *to, const int64_t *from, int64_t count,
                       int64_t amount);

    /* The same into 32 bits, which must hold the results. */
    rg_status (*narrow)(rg_backend *backend, int32_t *to, const int64_t *from, int64_t count,
                        int64_t amount);

    /* to[i] = from[order[i]], for items of 4, 8 or 16 bytes. */
    rg_status (*gather)(rg_backend *backend, void *to, const void *from, const int64_t *order,
                        int64_t count, size_t size);

    /* Writes the number of scalar products in each row of a * b, as for rg_spgemm. */
    rg_status (*weigh)(rg_backend *backend, const rg_csr *a, const rg_csr *b, int32_t b_first_row,
                       int64_t *products);

    /* A row is interior if all its columns are in [first, end). */
    rg_status (*classify)(rg_backend *backend, const rg_csr *a, int32_t first, int32_t end,
                          uint8_t *row_class, rg_boundary *boundary);

    /* Allocates `needed`, even on failure, and lists there in order the distinct columns of the
     * boundary rows, which are all rows if row_class is NULL and have at least one entry. For each
     * of their entries e, positions[e] becomes its column's place in the list. Each cut changes
     * from a column to the number of listed columns below it. */
    rg_status (*renumber)(rg_backend *backend, const rg_csr *a, const uint8_t *row_class,
                          const rg_boundary *boundary, int32_t *positions, int32_t **needed,
                          int64_t *cuts, int cut_count);

    /* Writes the lengths and offsets of the listed rows. Each cut changes from a position in the
     * list to the offset there. */
    rg_status (*measure)(rg_backend *backend, const rg_csr *b, const rg_row_list *list,
                         int64_t *lengths, int64_t *cuts, int cut_count);

    /* Copies the listed rows end to end, to the start of `columns` and `values`. Either may be
     * NULL. */
    rg_status (*pack)(rg_backend *backend, const rg_csr *b, const rg_row_list *list,
                      int32_t *columns, void *values, size_t value_bytes);

    /* Sums rg_pattern_term over a block's offsets, at positions ~i, and its columns, at e. */
    rg_status (*fingerprint)(rg_backend *backend, const rg_csr *block, uint64_t *sum);
} rg_row_ops;

#ifdef __CUDACC__
#define RG_ANYWHERE __host__ __device__
#else
#define RG_ANYWHERE
#endif

/* The SplitMix64 finaliser, so that no simple change of a pattern keeps the sum. */
RG_ANYWHERE static inline uint64_t rg_pattern_term(int64_t position, int64_t value) {
    uint64_t x = (uint64_t)position * UINT64_C(0x9e3779b97f4a7c15) + (uint64_t)value;
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

/* The position that `search` finds. */
RG_ANYWHERE static inline int64_t rg_last_within(const int64_t *offsets, int64_t count,
                                                 int64_t bound) {
    int64_t low = 1;
    while (low < count) {
        int64_t middle = count - (count - low) / 2;
        if (offsets[middle] <= bound)
            low = middle;
        else
            count = middle - 1;
    }
    return low;
}

/* How many of the ascending columns are less than `bound`. */
RG_ANYWHERE static inline int64_t rg_columns_below(const int32_t *columns, int64_t count,
                                                   int64_t bound) {
    if (count == 0)
        return 0;
    const int32_t *at = columns;
    for (int64_t half = count / 2; half > 0; count -= half, half = count / 2)
        at += at[half] < bound ? half : 0;
    return at - columns + (*at < bound);
}

/* The 32-bit words of a bitmap over the boundary's columns; 0 if they would outnumber its entries
 * and the block's rows, when sorting the columns takes less memory. */
static inline int64_t rg_boundary_words(const rg_csr *a, const rg_boundary *boundary) {
    int64_t words = ((int64_t)boundary->highest - boundary->lowest) / 32 + 1;
    return words <= boundary->entries + a->rows ? words : 0;
}

RG_END_C

#endif
