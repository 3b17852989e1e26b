/* A backend's operations for checking, sorting and summing CSR arrays that come from outside.
 *
 * Arrays are in backend memory, and findings on the host. */
#ifndef RG_CORE_IMPORT_H
#define RG_CORE_IMPORT_H

#include "core/backend.h"

RG_BEGIN_C

typedef struct rg_indices {
    const void *items;
    int bytes; /* 4 for int32_t, 8 for int64_t */
} rg_indices;

typedef struct rg_offset_findings {
    int64_t first, last;
    int64_t decrease; /* the first row that ends before it starts, or INT64_MAX */
} rg_offset_findings;

typedef struct rg_column_findings {
    int64_t stray; /* the first entry whose column is out of range, or INT64_MAX */
    bool in_order; /* each row's columns ascend and are distinct */
} rg_column_findings;

/* How entries that came unsorted or with duplicates become the stored ones. */
typedef struct rg_given_order {
    rg_backend *home; /* of the arrays; NULL if the entries came in order */
    int64_t given, stored;
    int64_t *sources; /* the given entries, by row and column */
    int64_t *starts;  /* stored + 1 places in `sources`; NULL without duplicates */
} rg_given_order;

typedef struct rg_import_ops {
    /* Each of these two also copies its indices to `to`, unless that is NULL. */
    rg_status (*check_offsets)(rg_backend *backend, rg_indices offsets, int64_t rows, int64_t *to,
                               rg_offset_findings *found);
    /* Of `block`, reads the rows, nnz and offsets. */
    rg_status (*check_columns)(rg_backend *backend, const rg_csr *block, rg_indices columns,
                               int64_t cols, int32_t *to, rg_column_findings *found);

    /* Sorts each row's columns where they lie, and fills `sources` with where each came from. */
    rg_status (*sort)(rg_backend *backend, const rg_csr *block, int64_t *sources);

    /* Of a sorted block: writes 1 for each entry that is the first with its row and column, and
     * else 0. */
    rg_status (*mark_distinct)(rg_backend *backend, const rg_csr *block, int64_t *marks);

    /* Given the scan of those marks, lists the marked entries' places, then nnz, and their columns.
     */
    rg_status (*list_distinct)(rg_backend *backend, const rg_csr *block, const int64_t *ranks,
                               int64_t *starts, int32_t *columns);

    /* Turns given values into stored ones. Duplicates are summed as by rg_sum_duplicates. */
    rg_status (*arrange)(rg_backend *backend, rg_type type, const rg_given_order *order,
                         const void *given, void *stored);
} rg_import_ops;

RG_END_C

#endif
