/* Rows of A with one entry: a warp scales and copies one row of B. */
#ifndef RG_GPU_SPGEMM_COPY_CUH
#define RG_GPU_SPGEMM_COPY_CUH

#include "gpu/launch.cuh"
#include "gpu/spgemm/args.cuh"

namespace rg {

template <class S>
__global__ void fill_by_copy(const Args args, RowList list) {
    constexpr int STEPS_AHEAD = 4;
    OwnedRow owned(args, list, WARP);
    if (!owned.exists)
        return;
    typename S::Value scale = S::load(args.a_values, owned.a_begin);
    int64_t from = args.b_offsets[args.a_columns[owned.a_begin]];
    int64_t to = args.c_offsets[owned.row];
    int length = int(args.c_offsets[owned.row + 1] - to);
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
            if (step + i * WARP < length) {
                args.c_columns[to + step + i * WARP] = columns[i];
                S::store(args.c_values, to + step + i * WARP, S::multiply(scale, values[i]));
            }
        }
    }
}

template <class S>
rg_status launch_fill_by_copy(const Args &args, RowList list, cudaStream_t stream) {
    constexpr int warps = 4;
    return launch(fill_by_copy<S>, {divide_up<int64_t>(list.count, warps), warps * WARP}, stream,
                  args, list);
}

} // namespace rg

#endif
