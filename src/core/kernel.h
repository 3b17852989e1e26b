/* A backend's local multiply: count each row's entries, scan (core/rows.h), then fill. */
#ifndef RG_CORE_KERNEL_H
#define RG_CORE_KERNEL_H

#include "core/backend.h"

RG_BEGIN_C

/* What to keep of a block's entries: core/pruning.h. */
typedef struct rg_pruning rg_pruning;

/* All arrays are in backend memory. Row i of C, the mask and row_class goes with row i of A. */
typedef struct rg_spgemm {
    rg_csr a, b;
    int32_t b_first_row; /* A's column k names row k - b_first_row of b */

    /* If set, only rows with row_class[i] == wanted_class are read and written, so that two
     * of these with different B can share one C. */
    const uint8_t *row_class;
    uint8_t wanted_class;

    rg_csr mask; /* in b's columns; none if mask.offsets is NULL */
    bool complement;

    rg_type type;
    rg_semiring semiring;
    bool reproducible; /* add each entry's terms in the order of A's row, rounding alike */

    /* If set, the kernel's `prune` gets C next, with these rules. So a count and a fill may leave
     * out entries that cannot survive, and may leave gaps that `prune` closes. The rules do not yet
     * say where the diagonal is. */
    const rg_pruning *pruning;

    /* The values are in place, and stay as they are for the analysis's life. So a count may compute
     * rows, and leave the fill only to copy them. */
    bool values_final;

    int64_t spare_bytes; /* workspace beyond workspace_bytes that may be taken for speed */
} rg_spgemm;

/* What `count` learnt about the rows; it saves `fill` from learning it again. */
typedef struct rg_analysis rg_analysis;

/* What a count found in all its rows. */
typedef struct rg_totals {
    int64_t entries;
    int64_t left_out;  /* because of `pruning`; it may be a guess */
    bool scanned;      /* the lengths have been made offsets already */
    bool within_top_k; /* no row is longer than the pruning's top_k */
} rg_totals;

typedef struct rg_kernel_ops {
    /* Refuses by name what this kernel cannot do. NULL if it does everything. */
    rg_status (*accepts)(rg_type type, rg_semiring semiring, bool masked, bool reproducible);

    /* Bounds the backend memory that a call needs beyond A, B, the mask and C. */
    int64_t (*workspace_bytes)(const rg_backend *backend, rg_type type, int64_t rows,
                               int64_t products);

    /* Writes the length of each row of C, reading no values unless they are final. `products`
     * receives the number of scalar products. `analysis` may be NULL. */
    rg_status (*count)(rg_backend *backend, const rg_spgemm *product, int64_t *lengths,
                       int64_t *products, rg_analysis **analysis);

    /* Writes the columns and values at c->offsets. `analysis` is from a count of the same rows and
     * patterns, may serve many fills, and may be NULL, as when a range of the counted rows is
     * filled. With `columns_known`, c->columns already holds the result of such a fill. */
    rg_status (*fill)(rg_backend *backend, const rg_spgemm *product, rg_analysis *analysis,
                      bool columns_known, rg_csr *c);

    void (*forget)(rg_backend *backend, rg_analysis *analysis);

    /* Allocates `kept` and copies into it the entries of c that survive. Its workspace is at most
     * 32 bytes a row and 64 KiB. If all survive, it may instead leave kept->offsets NULL. */
    rg_status (*prune)(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept);

    /* May be NULL. If it is not, a count with an analysis and no row_class may also scan, so its
     * `lengths` need room for one more. */
    rg_status (*totals)(rg_backend *backend, const rg_analysis *analysis, rg_totals *totals);

    /* Set for a kernel that cannot know a row's length without multiplying, like cuSPARSE. Its
     * count writes each row's scalar products instead. Its fill allocates c and sets c->nnz. It
     * takes no row_class. */
    bool counts_products;
    /* Its workspace for each counted entry, and the most that a fill takes; 0 for no limit. */
    int64_t entry_workspace_bytes[RG_TYPE_COUNT], max_entries;

    /* Allocates `c`, even on failure, and makes it a^T * b without transposing. The blocks have the
     * same rows, and the result is small enough to hold densely. May be NULL. */
    rg_status (*sum_outer_products)(rg_backend *backend, const rg_spgemm *product, rg_csr *c,
                                    int64_t *products);
} rg_kernel_ops;

/* What the GPU kernels hold for each row between a count and its fills. The CPU's take less. */
enum { RG_KERNEL_BYTES_A_ROW = 17 };

RG_END_C

#endif
