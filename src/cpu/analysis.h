/* The row statistics from which each row's method and the size of the workspace are chosen. */
#ifndef RG_CPU_ANALYSIS_H
#define RG_CPU_ANALYSIS_H

#include "cpu/packed.h"

typedef struct rg_extent {
    int32_t first, last;    /* the least and greatest column among the row's products */
    unsigned products : 31; /* saturates; 0 also for a row of another class */
    bool repeats : 1;       /* the pattern is that of the row before, moved to `first` */
} rg_extent;

/* A wider window than this is slower than a hash table. */
enum { RG_WIDEST_WINDOW = 1 << 22 };

struct rg_analysis {
    rg_extent *extents;
    int64_t products;
    int64_t fresh_products; /* in rows that do not repeat */
    int64_t most_products;  /* these three are over the rows that are not plain copies */
    int64_t widest;
    int64_t widest_in_window;
    bool scattered; /* successive rows of A name rows of B that are unlikely to be cached */
    rg_packed packed;
};

rg_status rg_cpu_analyse(rg_backend *backend, const rg_spgemm *spgemm, rg_analysis **analysis);
void rg_cpu_forget(rg_backend *backend, rg_analysis *analysis);

/* The width of the window that the row needs. */
RG_INLINE int64_t rg_extent_width(rg_extent extent) {
    return (int64_t)(extent.last / 64 - extent.first / 64 + 1) * 64;
}

RG_INLINE bool rg_row_is_wanted(const rg_spgemm *spgemm, int64_t row) {
    return !spgemm->row_class || spgemm->row_class[row] == spgemm->wanted_class;
}

RG_INLINE bool rg_row_is_copy(const rg_spgemm *spgemm, int64_t row) {
    return spgemm->a.offsets[row + 1] - spgemm->a.offsets[row] == 1 && !spgemm->mask.offsets;
}

#endif
