/* The launches that make up a multiply, in the order that they run. */
#ifndef RG_GPU_SPGEMM_LAUNCHES_CUH
#define RG_GPU_SPGEMM_LAUNCHES_CUH

#include "gpu/launch.cuh"
#include "gpu/spgemm/args.cuh"
#include "gpu/spgemm/mailbox.cuh"

namespace rg {

/* For a SPLIT bin, `rows.count` is the number of pieces. */
using BinLauncher = rg_status (*)(const Args &args, int bin, RowList rows, cudaStream_t stream);

/* For a kernel whose threads stride over `items`. */
inline Grid striding_grid(const rg_gpu *gpu, int64_t items, int threads) {
    constexpr int64_t blocks_a_multiprocessor = 16;
    return {min(divide_up<int64_t>(items, threads), blocks_a_multiprocessor * gpu->multiprocessors),
            threads};
}

/* Sets args.b_length if B's rows may all be equally long, and the tally's b_is_uneven if not so. */
rg_status guess_even_rows(const rg_gpu *gpu, const rg_spgemm *spgemm, Args &args);

/* Sets the tally's rows_repeat if, in a sample, most of the work is in shifted copies of rows. */
bool is_worth_sampling(const rg_gpu *gpu, const rg_spgemm *spgemm, double products);
rg_status sample_for_stencils(const rg_gpu *gpu, const Args &args);

/* Counts the rows that have a stencil, and gives them its bin. Allocates args.stencils.table. */
rg_status find_stencils(rg_gpu *gpu, const rg_spgemm *spgemm, Args &args);

/* Finds each row's products, span and counting bin, and adds them to the tally. It does nothing if
 * the rows were `sampled` and repeat, and may leave rows for the second call. */
rg_status measure_rows(const rg_gpu *gpu, const Args &args, int64_t a_entries, bool sampled);
rg_status measure_deferred_rows(const rg_gpu *gpu, const Args &args, int64_t a_entries);

/* Counts every row from B as a matrix of bits. Allocates args.bits.cells. */
bool suits_dense(const rg_gpu *gpu, const rg_spgemm *spgemm, const Args &args, const Tally &tally);
rg_status count_dense(rg_gpu *gpu, const rg_spgemm *spgemm, Args &args);

/* Fills a dense product from the sums of the tensor cores, in bands of rows. `c_bytes` are sure to
 * be taken by C, and raise the workspace that is allowed. */
bool suits_tensor_cores(const rg_gpu *gpu, const rg_spgemm *spgemm, const Args &args,
                        int64_t c_bytes);
rg_status fill_by_tensor_cores(rg_gpu *gpu, const rg_spgemm *spgemm, Args args, BinLauncher filler);

/* B's columns, numbered without the gaps of those that hold no entry. */
struct Renumbering {
    int32_t *originals; /* by new number; one allocation with `columns` */
    const int32_t *columns;
    int32_t cols;
};

/* Leaves `renumbering` empty unless it pays. */
rg_status renumber_columns(rg_gpu *gpu, const rg_spgemm *spgemm, const Tally &tally,
                           Renumbering &renumbering);
rg_status restore_columns(const rg_gpu *gpu, const Args &args, int64_t entries,
                          const Renumbering &renumbering);

/* Whether B overflows the cache, and the rows are long enough to repay a sort. If even B's
 * offsets overflow it, that is known first, and measuring gains too. */
bool is_worth_ordering(const rg_gpu *gpu, const rg_spgemm *spgemm, double products);
bool is_worth_ordering_first(const rg_gpu *gpu, const rg_spgemm *spgemm);
rg_status order_rows(rg_gpu *gpu, const Args &args, int32_t *order);

/* Groups the rows by bin in `list`. */
rg_status list_rows(const rg_gpu *gpu, const Args &args, int32_t *list);

/* Posts the tally first, and takes a NULL `list`. If it `scans`, and the tally has every row's
 * length, it also makes the lengths offsets. */
rg_status post_tally(rg_gpu *gpu, const Args &args, int32_t *list, bool scans);

/* The same, and awaits it. */
inline rg_status read_tally(rg_gpu *gpu, const Args &args, int32_t *list, bool scans,
                            Tally &tally) {
    RG_TRY(post_tally(gpu, args, list, scans));
    return await_tally(gpu, tally);
}

rg_status cut_pieces(const Args &args, SplitKind kind, RowList rows, cudaStream_t stream);

rg_status count_rows(const Args &args, int bin, RowList rows, cudaStream_t stream);

/* Adds up the rows' lengths in the tally. If it `rebins`, it also replaces each row's
 * counting bin by its filling bin. */
rg_status total_lengths(const rg_gpu *gpu, const Args &args, bool rebins);

/* Room for the rows that a count fills ahead. */
struct Ahead {
    void *values; /* one allocation with `columns`; NULL if no rows are filled ahead */
    int32_t *columns;
    int32_t entries;
};

/* These leave `ahead` empty unless it pays. The second tries a sample of the rows. */
rg_status allocate_within_mask(rg_gpu *gpu, const rg_spgemm *spgemm, const Tally &tally,
                               Ahead &ahead);
rg_status allocate_for_one_pass(rg_gpu *gpu, const rg_spgemm *spgemm, const Args &args,
                                RowList rows, Ahead &ahead);
bool is_worth_trying_one_pass(const rg_gpu *gpu, const Args &args, const Tally &tally,
                              RowList rows);
rg_status copy_filled_ahead(rg_gpu *gpu, const Args &args, const Ahead &ahead);

/* Sets args.places for the rows that groups sort or hash, if there is room. C has its columns. */
rg_status find_places(rg_gpu *gpu, const rg_spgemm *spgemm, int64_t products, int64_t c_bytes,
                      RowList rows, Args &args);

/* Each type has a fill_*.cu of its own, so that they build in parallel. */
#define RG_DECLARE_FILLER(identifier, ...) BinLauncher filler_for_##identifier(rg_semiring);
RG_TYPES(RG_DECLARE_FILLER)
#undef RG_DECLARE_FILLER

rg_status unify_nans(const rg_gpu *gpu, const Args &args, int64_t entries, rg_type type);

} // namespace rg

#endif
