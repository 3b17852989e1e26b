/* Counts a long row under a mask that is not complemented. The bitmap starts as the mask, and
 * products strike their columns out, so most need one load and nothing scans the map. */
#ifndef RG_GPU_SPGEMM_WITHIN_MASK_CUH
#define RG_GPU_SPGEMM_WITHIN_MASK_CUH

#include "gpu/spgemm/block_walk.cuh"
#include "gpu/spgemm/saved.cuh"

namespace rg {

template <class S>
__device__ void strike_out(const Task &task, const Bundle<S> &bundle, uint32_t *unseen) {
    uint32_t found[BUNDLE];
#pragma unroll
    for (int i = 0; i < BUNDLE; i++) {
        uint32_t position = bundle.columns[i] - task.span.low;
        found[i] = (bundle.has(i) ? unseen[position / WORD_BITS] : 0) & 1U << position % WORD_BITS;
    }
    if ((found[0] | found[1] | found[2] | found[3]) == 0)
        return;
#pragma unroll
    for (int i = 0; i < BUNDLE; i++) {
        if (found[i] != 0)
            atomicAnd(&unseen[uint32_t(bundle.columns[i] - task.span.low) / WORD_BITS], ~found[i]);
    }
}

template <class S>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS, MOST_COUNTING_BLOCKS)
    count_within_mask(const Args args, TaskList list) {
    Task task(args, list);
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, LEAST_TO_PAD_FOR_BITMAP);
    int quads = divide_up(words_for(task.width()), 4);
    auto *unseen = arena.take<uint32_t>(4 * quads);
    MaskRow mask(args, task.row);
    auto position_of = [&](int at) { return uint32_t(mask.columns[at] - task.span.low); };
    auto in_span = [&](int at) { return position_of(at) < uint32_t(task.width()); };
    auto bit_of = [&](int at) { return 1U << position_of(at) % WORD_BITS; };

    fill_shared(reinterpret_cast<uint4 *>(unseen), quads, make_uint4(0, 0, 0, 0));
    __syncthreads();
    for (uint32_t at = threadIdx.x; at < uint32_t(mask.length); at += blockDim.x) {
        if (in_span(at))
            atomicOr(&unseen[position_of(at) / WORD_BITS], bit_of(at));
    }
    __syncthreads();
    walk.each_column([&](const Bundle<S> &bundle) { strike_out(task, bundle, unseen); });
    __syncthreads();

    auto seen = [&](int at) {
        return in_span(at) && (unseen[position_of(at) / WORD_BITS] & bit_of(at)) == 0;
    };
    Run run = own_run(mask.length);
    uint32_t own = 0;
    for (int at = run.begin; at < run.end; at++)
        own += seen(at) ? 1 : 0;
    BlockSum sum = block_sum(own, arena.state().rank_sums());
    uint32_t *next = record_and_reserve(args, task, int(sum.total), arena.state());
    if (!next)
        return;
    next += sum.inclusive - own;
    for (int at = run.begin; at < run.end; at++) {
        if (seen(at))
            *next++ = mask.columns[at];
    }
}

} // namespace rg

#endif
