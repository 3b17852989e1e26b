/* The row statistics from which each row's method and the size of the workspace are chosen. */
#ifndef RG_CPU_ANALYSIS_H
#define RG_CPU_ANALYSIS_H

#include "cpu/packed.h"

typedef struct rg_extent {
    int32_t first, last;    /* the least and greatest column among the row's products */
    unsigned products : 31; /* saturates; 0 also for a row of another class */
    bool repeats : 1;       /* the pattern is that of the row before, moved to `first` */
} rg_extent;

enum { RG_NOT_SAVED = -1 };

/* A wider window than this is slower than a hash table. */
enum { RG_WIDEST_WINDOW = 1 << 22 };

struct rg_analysis {
    rg_extent *extents;
    int64_t products;
    int64_t fresh_products; /* in rows that do not repeat */
    int64_t worth_saving;   /* the sum of rg_worth_saving over those */
    int64_t most_products;  /* these three are over the rows that are not plain copies */
    int64_t widest;
    int64_t widest_in_window;
    bool scattered; /* successive rows of A name rows of B that are unlikely to be cached */
    rg_packed packed;

    /* A count saves the columns of rows with many products for each, so that a fill need not find
     * them again. NULL if it does not. */
    int32_t *saved_at; /* where each row's are in saved_columns, or RG_NOT_SAVED */
    int32_t *saved_columns;
    int64_t saved_room;
};

rg_status rg_cpu_analyse(rg_backend *backend, const rg_spgemm *spgemm, rg_analysis **analysis);
/* Allocates the room for saved columns, if they pay and spare bytes allow. */
rg_status rg_cpu_prepare_saving(rg_backend *backend, const rg_spgemm *spgemm,
                                rg_analysis *analysis);
void rg_cpu_forget(rg_backend *backend, rg_analysis *analysis);

/* The width of the window that the row needs. */
RG_INLINE int64_t rg_extent_width(rg_extent extent) {
    return (int64_t)(extent.last / 64 - extent.first / 64 + 1) * 64;
}

/* The most columns that a row may have for them to be saved. One that spreads its products thinly
 * is unlikely to have so few. */
RG_INLINE int64_t rg_worth_saving(rg_extent extent) {
    enum { PRODUCTS_A_COLUMN = 4, COLUMNS_A_PRODUCT = 32 };
    int64_t width = rg_extent_width(extent), products = extent.products;
    return width > COLUMNS_A_PRODUCT * products ? 0 : rg_least(products / PRODUCTS_A_COLUMN, width);
}

RG_INLINE bool rg_row_is_copy(const rg_spgemm *spgemm, int64_t row) {
    return spgemm->a.offsets[row + 1] - spgemm->a.offsets[row] == 1 && !spgemm->mask.offsets;
}

#endif
