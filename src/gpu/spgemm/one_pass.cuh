/* Short rows with many terms to an entry, as in a Galerkin product, are not worth counting. A warp
 * hopes that the row fits its hash table, and fills it ahead (ahead.cu). A row that does not fit
 * keeps its bin, and is counted as usual. */
#ifndef RG_GPU_SPGEMM_ONE_PASS_CUH
#define RG_GPU_SPGEMM_ONE_PASS_CUH

#include "gpu/spgemm/hash.cuh"

namespace rg {

constexpr int ONE_PASS_SIZE = 2;
constexpr int ONE_PASS_ENTRIES = fill_hash_entries(ONE_PASS_SIZE);

/* For a warp. Returns the row's length, or 0 if it is left to the count. */
template <class State>
__device__ int try_one_pass(const Args &args, const OwnedRow &owned, State &state) {
    if (!owned.exists || max(args.products[owned.row], uint32_t(owned.entries)) >
                             most_work_for_a_warp(args.geometry))
        return 0;
    return state.template add_up<ONE_PASS_ENTRIES>(args, owned);
}

template <class S>
__global__ void __launch_bounds__(GROUP_THREADS, blocks_for_registers<S>(GROUP_THREADS, 56))
    fill_in_one_pass(const Args args, RowList list) {
    auto &state = group_state<FillHashState<ONE_PASS_SIZE, S>, WARP>();
    auto room = (unsigned long long)args.room_ahead;
    bool is_full = Warp::from_lane(__ldcg(&args.tally->entries_ahead), 0) >= room;
    OwnedRow owned(args, list, WARP);
    int length = is_full ? 0 : try_one_pass(args, owned, state), kept = kept_of(args, length);
    if (length == 0)
        return;
    unsigned long long to =
        Warp::from_lane(Warp::lane() == 0 ? atomicAdd(&args.tally->entries_ahead, kept) : 0, 0);
    if (to + kept > room)
        return;
    state.write(args, HashOutput<ONE_PASS_SIZE, S>(args, int64_t(to), length));
    if (Warp::lane() == 0) {
        args.bins[owned.row] = bin_of(ONE_PASS);
        args.spans[owned.row].low = int32_t(to);
        args.lengths[owned.row] = kept;
    }
}

template <class S>
rg_status launch_one_pass(const Args &args, RowList list, cudaStream_t stream) {
    return launch(fill_in_one_pass<S>, HashOutput<ONE_PASS_SIZE, S>::grid(args, list), stream, args,
                  list);
}

} // namespace rg

#endif
