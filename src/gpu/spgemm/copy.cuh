/* Rows of A with one entry: a warp scales and copies one row of B. */
#ifndef RG_GPU_SPGEMM_COPY_CUH
#define RG_GPU_SPGEMM_COPY_CUH

#include "gpu/spgemm/best.cuh"

namespace rg {

constexpr int COPY_WARPS = 4;

/* For --top-k, where the row of B is longer than C's. */
template <class S>
__device__ void copy_best_terms(const Args &args, typename S::Value scale, int64_t from, int length,
                                int64_t to) {
    using Value = typename S::Value;
    auto *scratch = reinterpret_cast<prune::Scratch *>(dynamic_shared()) + threadIdx.x / WARP;
    prune::Shortlist best{scratch, args.selection.k};
#pragma unroll 1
    for (int first = Warp::lane(); first - Warp::lane() < length; first += prune::held) {
        Value values[prune::held_per_lane];
#pragma unroll
        for (int i = 0; i < prune::held_per_lane; i++)
            values[i] = S::load(args.b_values, from + min(first + i * WARP, length - 1));
#pragma unroll
        for (int i = 0; i < prune::held_per_lane; i++)
            best.offer(key_of(args.selection, S::multiply(scale, values[i])), first + i * WARP,
                       first + i * WARP < length);
    }
    best.trim();
    __syncwarp();
    for (int at = Warp::lane(); at < args.selection.k; at += WARP) {
        int64_t source = from + scratch->list.places[at];
        args.c_columns[to + at] = args.b_columns[source];
        S::store(args.c_values, to + at, S::multiply(scale, S::load(args.b_values, source)));
    }
}

template <class S>
__global__ void __launch_bounds__(COPY_WARPS *WARP, blocks_for_registers<S>(COPY_WARPS *WARP, 40))
    fill_by_copy(const Args args, RowList list) {
    constexpr int STEPS_AHEAD = 4;
    OwnedRow owned(args, list, WARP);
    if (!owned.exists)
        return;
    typename S::Value scale = S::load(args.a_values, owned.a_begin);
    int64_t from = args.b_offsets[args.a_columns[owned.a_begin]];
    int64_t to = args.c_offsets[owned.row];
    int length = int(args.c_offsets[owned.row + 1] - to);
    if constexpr (S::has_values) {
        int whole = args.selection.k > 0 ? int(args.products[owned.row]) : length;
        if (whole > length)
            return copy_best_terms<S>(args, scale, from, whole, to);
    }
    for (int step = Warp::lane(); step < length; step += STEPS_AHEAD * WARP) {
        int32_t columns[STEPS_AHEAD] = {};
        typename S::Value values[STEPS_AHEAD] = {};
#pragma unroll
        for (int i = 0; i < STEPS_AHEAD; i++) {
            if (step + i * WARP < length) {
                columns[i] = args.b_columns[from + step + i * WARP];
                values[i] = S::load(args.b_values, from + step + i * WARP);
            }
        }
#pragma unroll
        for (int i = 0; i < STEPS_AHEAD; i++) {
            if (step + i * WARP < length)
                entries_of_c<typename S::Value>(args, to).put(step + i * WARP, columns[i],
                                                              S::multiply(scale, values[i]));
        }
    }
}

template <class S>
rg_status launch_fill_by_copy(const Args &args, RowList list, cudaStream_t stream) {
    Grid grid = {divide_up<int64_t>(list.count, COPY_WARPS), COPY_WARPS * WARP,
                 args.selection.k > 0 ? COPY_WARPS * sizeof(prune::Scratch) : 0};
    return launch(fill_by_copy<S>, grid, stream, args, list);
}

} // namespace rg

#endif
