/* The launches that make up a multiply, in the order that they run. */
#ifndef RG_GPU_SPGEMM_LAUNCHES_CUH
#define RG_GPU_SPGEMM_LAUNCHES_CUH

#include "gpu/launch.cuh"
#include "gpu/spgemm/args.cuh"

namespace rg {

/* Whether B overflows the cache, and the rows are long enough to repay a sort. */
bool is_worth_ordering(const rg_gpu *gpu, const rg_spgemm *spgemm, double products);
rg_status order_rows(rg_gpu *gpu, const Args &args, int32_t *order);

/* Finds each row's products, span and counting bin, and adds them to the tally. */
rg_status measure_rows(const rg_gpu *gpu, const Args &args, int64_t a_entries);

/* Groups the rows by bin in `list`, and copies the tally to `posted`, in host memory. */
rg_status list_rows(const rg_gpu *gpu, const Args &args, int32_t *list, Tally *posted);

rg_status cut_pieces(const Args &args, SplitKind kind, RowList rows, cudaStream_t stream);

/* For a SPLIT bin, `rows.count` is the number of pieces. */
using BinLauncher = rg_status (*)(const Args &args, int bin, RowList rows, cudaStream_t stream);

rg_status count_rows(const Args &args, int bin, RowList rows, cudaStream_t stream);

/* Replaces each row's counting bin by its filling bin, in a tally of its own. */
rg_status choose_fill_bins(const rg_gpu *gpu, const Args &args);

/* Each fill_*.cu compiles one type, so that they build in parallel. */
#define RG_DECLARE_FILLER(identifier, ...) BinLauncher filler_for_##identifier(rg_semiring);
RG_TYPES(RG_DECLARE_FILLER)
#undef RG_DECLARE_FILLER

rg_status unify_nans(rg_gpu *gpu, const Args &args, rg_type type);

} // namespace rg

#endif
