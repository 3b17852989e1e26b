/* Runs the bins of one phase side by side. */
#ifndef RG_GPU_SPGEMM_SCHEDULE_CUH
#define RG_GPU_SPGEMM_SCHEDULE_CUH

#include "gpu/spgemm/launches.cuh"

namespace rg {

enum Phase { COUNTING, FILLING };

/* The rows of one phase, grouped by bin as list_rows left them. */
struct Bins {
    uint32_t rows[BINS];
    uint32_t pieces[SPLIT_KINDS];
    const int32_t *list;

    /* The rows of bins `first` to `last`. */
    RowList rows_of(const Args &args, int first, int last) const;
};

/* Launches the bins that have rows, from family `least` up. Later work waits for them. A count
 * gives `filler` the rows that it fills ahead. */
rg_status run_bins(rg_gpu *gpu, const Args &args, const Bins &bins, Phase phase, Family least,
                   BinLauncher launcher, BinLauncher filler = nullptr);

} // namespace rg

#endif
