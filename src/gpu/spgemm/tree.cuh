/* Long rows spread thinly over many columns: a tree of bitmaps. A set bit stands for one word of
 * the next level, at that bit's rank, so the work follows the entries and not the span. */
#ifndef RG_GPU_SPGEMM_TREE_CUH
#define RG_GPU_SPGEMM_TREE_CUH

#include "gpu/spgemm/largest.cuh"

namespace rg {

/* Holds one window of the task's columns at a time. When a level overflows, the highest columns
 * are deferred to the next window, so any row makes progress. */
template <class S>
class Tree {
  public:
    __device__ Tree(const Args &args, const Task &task, TreeShape shape, SharedArena &arena)
        : args(args), task(task), shape(shape), window(task.span), state(arena.state()),
          stride(shape.top_words + (shape.levels - 1) * shape.capacity),
          words(arena.take<uint32_t>(2 * stride)) {}

    /* Marks the window's columns, and returns how many the leaves hold. */
    __device__ int build(BlockWalk<S> &walk, bool rank_leaves) {
        if (threadIdx.x == 0)
            state.least_deferred = window.high;
        int count = shape.top_words;
        for (int depth = 0; depth < shape.levels; depth++) {
            uint32_t *bits = level(depth);
            count = depth == 0 ? count : min(count, shape.capacity);
            fill_shared(bits, count, 0U);
            __syncthreads();
            walk.each_column([&](const Bundle<S> &bundle) {
                Ranks found = descend(bundle, depth);
#pragma unroll
                for (int i = 0; i < BUNDLE; i++) {
                    if (found.of[i] != NO_RANK)
                        atomicOr(&bits[found.of[i]], 1U << bit_of(bundle.columns[i], depth));
                }
            });
            __syncthreads();
            count = rank_level(bits, count, rank_leaves || depth < shape.levels - 1);
        }
        return count;
    }

    /* The columns' sorted places in the window, after `build` and a barrier. */
    __device__ Ranks ranks_of(const Bundle<S> &bundle) const {
        return descend(bundle, shape.levels);
    }

    /* Moves on, after a barrier. Returns false when the task is complete. */
    __device__ bool advance(BlockWalk<S> &walk) {
        int32_t reached = state.least_deferred;
        if (reached == task.span.high)
            return false;
        int64_t next_width = 2 * int64_t(reached - window.low);
        window = {reached, int32_t(min(reached + next_width, int64_t(task.span.high)))};
        walk.clip(window);
        __syncthreads();
        return true;
    }

  private:
    const Args &args;
    const Task &task;
    TreeShape shape;
    Span window;
    BlockState &state;
    int stride; /* from a word to the number of bits set before it in its level */
    uint32_t *words;

    __device__ uint32_t *level(int depth) const {
        return words + (depth == 0 ? 0 : shape.top_words + (depth - 1) * shape.capacity);
    }

    __device__ int bit_of(int32_t column, int depth) const {
        return (uint32_t(column - window.low) >> LEVEL_SHIFT * (shape.levels - 1 - depth)) %
               WORD_BITS;
    }

    /* Returns how many bits are set. */
    __device__ int rank_level(uint32_t *bits, int count, bool keep_ranks) const {
        Run run = own_run(count);
        uint32_t own = 0;
        for (int at = run.begin; at < run.end; at++)
            own += __popc(bits[at]);
        BlockSum sum = block_sum(own, state.rank_sums());
        uint32_t before = sum.inclusive - own;
        for (int at = run.begin; keep_ranks && at < run.end; at++) {
            bits[at + stride] = before;
            before += __popc(bits[at]);
        }
        return int(sum.total);
    }

    /* Each column's word at `depth`, or NO_RANK if it is masked or deferred. */
    __device__ Ranks descend(Bundle<S> bundle, int depth) const {
        bundle.apply_mask(args, task.row);
        Ranks found;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            uint32_t top = uint32_t(bundle.columns[i] - window.low) >> LEVEL_SHIFT * shape.levels;
            found.of[i] = bundle.has(i) ? int(top) : NO_RANK;
        }
#pragma unroll 1
        for (int above = 0; above < depth; above++) {
            const uint32_t *bits = level(above);
            int highest = NO_RANK;
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                int word = max(found.of[i], 0);
                uint32_t earlier = bits[word] & bits_below(bit_of(bundle.columns[i], above));
                int rank = int(bits[word + stride]) + __popc(earlier);
                found.of[i] = found.of[i] == NO_RANK ? NO_RANK : rank;
                highest = max(highest, found.of[i]);
            }
            if (highest >= shape.capacity)
                defer_overflow(bundle, found);
        }
        return found;
    }

    __device__ void defer_overflow(const Bundle<S> &bundle, Ranks &found) const {
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (found.of[i] >= shape.capacity) {
                atomicMin(&state.least_deferred, bundle.columns[i]);
                found.of[i] = NO_RANK;
            }
        }
    }
};

template <class S>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS) count_by_tree(const Args args, TaskList list) {
    Task task(args, list);
    if (task.piece && task.piece->ranked)
        return;
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, LEAST_TO_PAD_FOR_TREE);
    Tree<S> tree(args, task, args.geometry.tree_shape(list.size, task.width(), false), arena);
    uint32_t length = 0;
    int windows = 0;
    do {
        length += tree.build(walk, false);
        windows++;
    } while (tree.advance(walk));
    if (threadIdx.x == 0) {
        task.record_length(args, length);
        if (windows > 1)
            atomicAdd(&args.tally->rows_counted_in_windows, 1);
    }
}

template <class S, bool IN_ORDER>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS) fill_by_tree(const Args args, TaskList list) {
    Task task(args, list);
    if (task.piece && task.piece->ranked)
        return;
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, LEAST_TO_PAD_FOR_TREE);
    TreeShape shape = args.geometry.tree_shape(list.size, task.width(), true);
    auto *values = arena.take<typename S::Value>(S::has_values ? shape.capacity : 0);
    auto *columns = arena.take<int32_t>(shape.capacity);
    Tree<S> tree(args, task, shape, arena);
    int64_t to = task.c_begin(args, list);

    /* Every term of a column writes it, so the store is atomic. */
    auto place = [&](const Bundle<S> &bundle) {
        Ranks ranks = tree.ranks_of(bundle);
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (ranks.of[i] != NO_RANK)
                atomicExch(&columns[ranks.of[i]], bundle.columns[i]);
        }
        return ranks;
    };
    int kept = 0;
    do {
        int count = min(tree.build(walk, true), shape.capacity);
        if constexpr (S::has_values) {
            BlockSums<S, IN_ORDER> sums(args, task, walk, values, count, shape.capacity);
            __syncthreads();
            sums.add_products(place);
            __syncthreads();
            if (task.selects(args)) {
                kept = keep_largest(args, sums.totals(), count, to, kept,
                                    [&](int rank) { return columns[rank]; });
                continue;
            }
            for (int at = threadIdx.x; at < count; at += blockDim.x)
                S::store(args.c_values, to + at, sums.total(at));
        } else {
            __syncthreads();
            walk.each_column(place);
            __syncthreads();
        }
        for (int at = threadIdx.x; at < count; at += blockDim.x)
            args.c_columns[to + at] = columns[at];
        to += count;
    } while (tree.advance(walk));
}

} // namespace rg

#endif
