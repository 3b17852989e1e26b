/* Rows too long for shared memory, of which top-k keeps a few entries: a block goes through ranges
 * of columns, and keeps the best so far. */
#ifndef RG_GPU_SPGEMM_RANGES_CUH
#define RG_GPU_SPGEMM_RANGES_CUH

#include "gpu/spgemm/column_map.cuh"
#include "gpu/spgemm/largest.cuh"

namespace rg {

/* Picks each range's width from how full the last one was. */
struct RangeWidth {
    int32_t safe; /* even a full range fits */
    int32_t most, next;

    __device__ RangeWidth(const Geometry &geometry, const Task &task) {
        constexpr uint32_t products_to_fill_a_column = 4;
        most = geometry.most_words(LARGEST_BLOCK) * WORD_BITS;
        int words = words_for(geometry.bitmap_capacity(LARGEST_BLOCK, 0));
        safe = min(most, geometry.bitmap_capacity(LARGEST_BLOCK, words));
        next = task.products / products_to_fill_a_column >= uint32_t(task.width()) ? safe : most;
    }

    __device__ void adapt(int32_t width, int length, int capacity) {
        int64_t fitting = int64_t(width) * capacity / max(length, 1) * 7 / 8;
        next = int32_t(min(max(fitting, int64_t(safe)), int64_t(most)));
    }
};

template <class S>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS)
    fill_by_ranges(const Args args, TaskList list) {
    const Task task(args, list);
    SharedArena after_walk;
    BlockWalk<S> walk(args, task, after_walk, 4 * LEAST_TO_PAD_FOR_BITMAP);
    RangeWidth width(args.geometry, task);
    Task range = task;
    int kept = 0;
    for (int32_t low = task.span.low; low < task.span.high; __syncthreads()) {
        range.span = {low, low + min(width.next, task.span.high - low)};
        SharedArena arena = after_walk;
        ColumnMap<WORD_BITS / 2> map(range, arena);
        walk.clip(range.span);
        map.mark_products(args, range, walk);
        __syncthreads();
        int length = map.count(arena.state()).total;
        int capacity = args.geometry.bitmap_capacity(LARGEST_BLOCK, map.words);
        width.adapt(range.width(), length, capacity);
        if (length > capacity)
            continue;
        __syncthreads();
        map.rank(arena.state());
        BlockSums<S, false> sums(args, range, walk, arena.take<typename S::Value>(length), length,
                                 capacity);
        __syncthreads();
        sums.add_products([&](const Bundle<S> &bundle) { return map.ranks_of(bundle); });
        __syncthreads();
        kept = keep_largest(args, sums.totals(), length, args.c_offsets[task.row], kept,
                            [&](int rank) { return map.column_of(rank); });
        low = range.span.high;
    }
}

} // namespace rg

#endif
