/* One row of C, and the two general methods of computing it. */
#ifndef RG_CPU_ROW_H
#define RG_CPU_ROW_H

#include "cpu/shortlist.h"
#include "cpu/workspace.h"

/* X(identifier, name in the report) */
#define RG_CPU_PATHS(X)                                                                            \
    X(COPY, "copy")                 /* A's row has one entry */                                    \
    X(LIST, "window-list")          /* the touched words of the bitmap are listed and sorted */    \
    X(SWEEP, "window-sweep")        /* the whole bitmap is read */                                 \
    X(FLAGS, "window-flags")        /* and is made from a byte for each column */                  \
    X(PACKED_LIST, "packed-list")   /* as window-list, from B's packed pattern */                  \
    X(PACKED_SWEEP, "packed-sweep") /* as window-sweep, likewise */                                \
    X(VALUES, "window-values")      /* the columns are known */                                    \
    X(SAVED, "window-saved")        /* since the count saved them */                               \
    X(REPEAT, "repeat")             /* the columns come from the row before */                     \
    X(HASH, "hash")                 /* the row is wider than the window */                         \
    X(SLICES, "hash-slices")        /* and longer than the table */                                \
    X(BEST_SCREEN, "best-screen")   /* for top-k: the window's sums are screened in vectors */     \
    X(BEST_WINDOW, "best-window")   /* or are offered one by one */                                \
    X(BEST_HASH, "best-hash")       /* or come from the table */

#define RG_ENUMERATOR(identifier, name) RG_PATH_##identifier,
typedef enum rg_path { RG_CPU_PATHS(RG_ENUMERATOR) RG_PATH_COUNT } rg_path;
#undef RG_ENUMERATOR

typedef struct rg_row {
    rg_terms terms;
    rg_extent extent;
    const rg_accumulator *accumulator;
    const rg_packed *packed;

    bool masked, complement;
    const int32_t *mask;
    int64_t mask_length;

    /* For a fill. */
    bool columns_known;
    int64_t length, value_bytes;
    int32_t *columns;
    char *values;
} rg_row;

/* One thread's room in rg_analysis's saved_columns. */
typedef struct rg_saver {
    int32_t *columns;
    int64_t next, end;
} rg_saver;

/* For a row that fits the window. The count may save its columns. */
int64_t rg_window_count(const rg_row *row, rg_scratch *scratch, rg_saver *saver);
rg_path rg_window_fill(const rg_row *row, rg_scratch *scratch);

/* For any row. */
int64_t rg_hash_count(const rg_row *row, rg_scratch *scratch);
rg_path rg_hash_fill(const rg_row *row, rg_scratch *scratch);

/* For a row without a mask: these offer its entries to a shortlist, and store none. */
rg_path rg_window_shortlist(const rg_row *row, rg_scratch *scratch, rg_shortlist *list);
rg_path rg_hash_shortlist(const rg_row *row, rg_scratch *scratch, rg_shortlist *list);

enum { RG_OFFERED_AT_ONCE = 256 };

#endif
