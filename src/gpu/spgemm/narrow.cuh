/* Giant rows under --reproducible where C has few columns, as in X'X of a tall X. A block spreads a
 * chunk of the row's terms over a dense tile, with a line for each entry of A, and a thread adds up
 * each column. That keeps the order without a sort. */
#ifndef RG_GPU_SPGEMM_NARROW_CUH
#define RG_GPU_SPGEMM_NARROW_CUH

#include "gpu/spgemm/global_map.cuh"

namespace rg {

/* The size of the largest block whose tile fits, with a line for each thread; or NO_SIZE. */
inline int narrow_size(const Geometry &geometry) {
    constexpr int smallest = 2;
    for (int size = LARGEST_BLOCK; size >= smallest; size--) {
        int threads = block_threads(size), bytes = geometry.value_bytes;
        int room = Geometry::free_bytes(geometry.block_bytes(LARGEST_BLOCK), threads, bytes);
        if (geometry.cols <= min(threads, room / threads / bytes))
            return size;
    }
    return NO_SIZE;
}

/* A row waits for each of its entries in turn, but the rows go side by side. The costs are in
 * nanoseconds of one multiprocessor of an H100. Only their ratio matters. */
inline bool suits_narrow(const rg_gpu *gpu, const Geometry &geometry, int64_t rows,
                         int64_t most_entries, int64_t products) {
    constexpr int64_t an_entry = 12, sorting_a_term = 10;
    return narrow_size(geometry) != NO_SIZE &&
           an_entry * most_entries * max(rows, int64_t(gpu->multiprocessors)) <=
               sorting_a_term * products;
}

/* The block of a row's first piece takes the whole row. That piece has entries, as a narrow
 * row has fewer pieces than entries, so its walk is packed. */
template <class S>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS, 1)
    add_narrow_rows(const Args args, TaskList list) {
    Task chunk(args, list);
    if (chunk.piece->first_piece != int(blockIdx.x))
        return;
    SharedArena arena;
    BlockWalk<S> walk(args, chunk, arena, NEVER_PAD);
    int cols = args.geometry.cols, column = threadIdx.x;
    auto *tile = arena.take<typename S::Value>(blockDim.x * cols);
    typename S::Value sum = S::zero();
    for (int64_t end = args.a_offsets[chunk.row + 1]; chunk.a_begin < end;
         chunk.a_begin += blockDim.x) {
        chunk.entries = int(min(end - chunk.a_begin, int64_t(blockDim.x)));
        fill_shared(tile, blockDim.x * cols, S::zero());
        walk.unload(); /* so the walk starts with a barrier */
        walk.each_packed([&](const typename BlockWalk<S>::Stretch &stretch, uint32_t) {
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                if (stretch.has(i))
                    tile[stretch.segments[i] * cols + stretch.columns[i]] = stretch.term(i);
            }
        });
        __syncthreads();
#pragma unroll 64
        for (int line = 0; line < (column < cols ? chunk.entries : 0); line++)
            sum = S::add(sum, tile[line * cols + column]);
        __syncthreads();
    }
    GlobalMap map(args, chunk);
    if (column < chunk.span.low || column >= chunk.span.high)
        return;
    if (int rank = map.rank_of(column, map.word_of(column)); rank != NO_RANK)
        S::store(args.c_values, args.c_offsets[chunk.row] + rank, sum);
}

template <class S>
rg_status launch_add_narrow(const Args &args, TaskList tasks, cudaStream_t stream) {
    tasks.size = narrow_size(args.geometry);
    return launch(add_narrow_rows<S>, tasks.grid(args.geometry.block_bytes(LARGEST_BLOCK)), stream,
                  args, tasks);
}

} // namespace rg

#endif
