/* Long rows that are dense enough in their span: a block marks the columns in a bitmap, whose ranks
 * then send each term straight to its sorted place. Nothing is probed or sorted. */
#ifndef RG_GPU_SPGEMM_BITMAP_CUH
#define RG_GPU_SPGEMM_BITMAP_CUH

#include "gpu/spgemm/column_map.cuh"
#include "gpu/spgemm/largest.cuh"
#include "gpu/spgemm/saved.cuh"

namespace rg {

template <int COLUMNS>
__device__ void count_and_save(const Args &args, const Task &task, const ColumnMap<COLUMNS> &map,
                               BlockState &state) {
    auto [before, length] = map.count(state);
    uint32_t *saved = record_and_reserve(args, task, length, state);
    if (!saved)
        return;
    if (saves_as_list(task, length)) {
        map.list_own_run(reinterpret_cast<int32_t *>(saved) + before);
    } else {
        for (int at = threadIdx.x; at < map.words; at += blockDim.x)
            saved[at] = map.word(at);
    }
}

/* Pieces that share a row's columns unite their bitmaps, and each counts what it was first to set.
 */
template <int COLUMNS>
__device__ void count_in_union(const Args &args, const Task &task, const ColumnMap<COLUMNS> &map,
                               BlockState &state) {
    uint32_t *united = args.united + task.piece->saved_at;
    uint32_t own = 0;
    for (int at = threadIdx.x; at < map.words; at += blockDim.x) {
        if (uint32_t bits = map.word(at))
            own += __popc(bits & ~atomicOr(&united[at], bits));
    }
    uint32_t length = block_sum(own, state.rank_sums()).total;
    if (threadIdx.x == 0)
        task.record_length(args, length);
}

template <class S, int COLUMNS>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS, MOST_COUNTING_BLOCKS)
    count_by_bitmap(const Args args, TaskList list) {
    Task task(args, list);
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, LEAST_TO_PAD_FOR_MARKS);
    ColumnMap<COLUMNS> map(task, arena);
    map.mark_products(args, task, walk);
    __syncthreads();
    if (list.shares_columns)
        count_in_union(args, task, map, arena.state());
    else
        count_and_save(args, task, map, arena.state());
}

/* Pieces that share a row's columns add into C, so the first of them clears it beforehand. */
template <class S>
__global__ void clear_shared_rows(const Args args, TaskList list) {
    const Piece &piece = list.pieces[blockIdx.x];
    if (piece.first_piece != int(blockIdx.x))
        return;
    for (int64_t at = args.c_offsets[piece.row] + threadIdx.x; at < args.c_offsets[piece.row + 1];
         at += blockDim.x)
        S::store(args.c_values, at, S::zero());
}

__device__ inline void copy_columns(int32_t *to, const int32_t *from, int count) {
    for (int at = threadIdx.x; at < count; at += blockDim.x)
        stream_out(to + at, from[at]);
}

/* Writes the columns through shared memory, so that the stores coalesce. */
__device__ inline void write_columns(const ColumnMap<WORD_BITS / 2> &map, int32_t *buffer,
                                     int32_t *columns, int count) {
    __syncthreads();
    map.list_columns(buffer);
    __syncthreads();
    copy_columns(columns, buffer, count);
    __syncthreads();
}

/* Without MAY_SELECT it has no code for top-k, which would take registers from a plain multiply. */
template <class S, bool IN_ORDER, bool MAY_SELECT>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS)
    fill_by_bitmap(const Args args, TaskList list) {
    using Value = typename S::Value;
    Task task(args, list);
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, LEAST_TO_PAD_FOR_BITMAP);
    ColumnMap<WORD_BITS / 2> map(task, arena);
    int capacity = args.geometry.bitmap_capacity(list.size, map.words);
    int64_t begin = task.c_begin(args, list);
    int length = task.length(args);
    KnownColumns known(args, list, task, begin, length);
    bool selects = MAY_SELECT && task.selects(args);
    bool writes_columns = !args.columns_known && !selects &&
                          !(list.shares_columns && task.piece->first_piece != int(blockIdx.x));

    /* A row too long for shared memory is taken in windows of ranks. */
    for (int first = 0, kept = 0; first < length; first += capacity) {
        int count = min(capacity, length - first);
        int64_t to = begin + first;
        if (known.sorted) {
            map.clear();
            __syncthreads();
            map.rank_list(known.sorted + first, count);
            if (writes_columns)
                copy_columns(args.c_columns + to, known.sorted + first, count);
        } else {
            if (known.bitmap && S::has_values) {
                Entry<S> entry = walk.first_entry(); /* so that these loads overlap */
                map.load(known.bitmap);
                walk.start_with(entry);
            } else {
                if (known.bitmap)
                    map.load(known.bitmap);
                else
                    map.mark_products(args, task, walk);
                __syncthreads();
            }
            if (count < length) {
                map.keep_window(first, count, arena.state());
                __syncthreads();
            }
            map.rank(arena.state());
            if (writes_columns)
                write_columns(map, reinterpret_cast<int32_t *>(arena.next), args.c_columns + to,
                              count);
        }
        if constexpr (S::has_values) {
            BlockSums<S, IN_ORDER> sums(args, task, walk, reinterpret_cast<Value *>(arena.next),
                                        count, capacity);
            __syncthreads();
            sums.add_products([&](const Bundle<S> &bundle) { return map.ranks_of(bundle); });
            __syncthreads();
            if (selects) {
                kept = keep_largest(args, sums.totals(), count, begin, kept, [&](int rank) {
                    return known.sorted ? known.sorted[first + rank] : map.column_of(rank);
                });
                if (first + count == length)
                    return;
                walk.unload();
                __syncthreads();
                continue;
            }
            Value *values = static_cast<Value *>(args.c_values) + to;
            if (!IN_ORDER && list.shares_columns) {
                for (int at = threadIdx.x; at < count; at += blockDim.x)
                    S::add_atomically(values + at, sums.total(at));
            } else {
                for (int at = threadIdx.x; at < count; at += blockDim.x)
                    stream_out(values + at, sums.total(at));
            }
        } else {
            __syncthreads();
        }
    }
}

} // namespace rg

#endif
