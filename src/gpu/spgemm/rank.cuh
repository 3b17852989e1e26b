/* Long rows in which few products share a column: a block holds the terms in registers, and ranks
 * their columns through bitmaps of ever finer ranges. Each level has bits only for the ranges that
 * the one before found in use, so the work does not follow the span. */
#ifndef RG_GPU_SPGEMM_RANK_CUH
#define RG_GPU_SPGEMM_RANK_CUH

#include "gpu/spgemm/largest.cuh"

namespace rg {

template <class S>
class HeldTerms {
  public:
    int32_t columns[HELD_TERMS]; /* NO_COLUMN where there is no term */
    typename S::Value terms[HELD_TERMS];
    uint32_t
        ranks[HELD_TERMS]; /* until the last level, a range's rank above the column's low bits */
    uint32_t products;     /* only a piece can have more than the block holds */
    uint32_t repeats = 0;  /* bit i: another term marked the column of term i first */

    __device__ HeldTerms(const Args &args, const Task &task, SharedArena &arena)
        : width(task.width()), state(arena.state()) {
        BlockWalk<S> walk(args, task, arena, NEVER_PAD);
        words = reinterpret_cast<uint32_t *>(arena.next);
        before = reinterpret_cast<uint16_t *>(words + LEVEL_WORDS * blockDim.x);
        if (task.entries <= int(blockDim.x))
            load(walk);
        else
            load_through_shared(walk, arena);
        MaskRow mask(args, task.row);
#pragma unroll
        for (int i = 0; i < HELD_TERMS; i++) {
            columns[i] = mask.rejects(args, columns[i]) ? NO_COLUMN : columns[i];
            ranks[i] = columns[i] - task.span.low;
        }
    }

    /* Returns the row's length. With RANKS, a barrier must precede other use of the space. */
    template <bool RANKS>
    __device__ int rank() {
        int shift = first_shift();
        int count = words_for(((width - 1) >> shift) + 1);
#pragma unroll 1
        for (;;) {
            int quads = divide_up(count, 4);
            fill_shared(reinterpret_cast<uint4 *>(words), quads, make_uint4(0, 0, 0, 0));
            __syncthreads();
            mark(shift);
            __syncthreads();
            int marked = count_marks(quads, RANKS || shift > 0);
            if (!RANKS && shift == 0)
                return marked;
            __syncthreads();
            compress(shift);
            if (shift == 0)
                return marked;
            int step = min(shift, LEVEL_SHIFT);
            shift -= step;
            count = words_for(marked << step);
            __syncthreads();
        }
    }

  private:
    int32_t width;
    BlockState &state;
    uint32_t *words;
    uint16_t *before; /* how many bits are set in earlier words */

    __device__ void load(BlockWalk<S> &walk) {
#pragma unroll
        for (int first = 0; first < HELD_TERMS; first += BUNDLE) {
            auto stretch = walk.stretch(first / BUNDLE);
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                columns[first + i] = stretch.columns[i];
                terms[first + i] = stretch.term(i);
            }
        }
        products = walk.products_in_chunk();
    }

    /* For a row of several chunks, whose terms would not fall evenly on the threads. */
    __device__ void load_through_shared(BlockWalk<S> &walk, SharedArena arena) {
        auto staged = Entries<typename S::Value>::in(arena.next, HELD_TERMS * blockDim.x);
        products = walk.each_packed([&](const Bundle<S> &bundle, uint32_t number) {
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                if (bundle.has(i) && number + i * WARP < HELD_TERMS * blockDim.x)
                    staged.put(number + i * WARP, bundle.columns[i], bundle.term(i));
            }
        });
        __syncthreads();
#pragma unroll
        for (int i = 0; i < HELD_TERMS; i++) {
            uint32_t at = i * blockDim.x + threadIdx.x;
            columns[i] = at < products ? staged.columns[at] : NO_COLUMN;
            terms[i] = S::has_values ? staged.values[at] : typename S::Value{};
        }
        __syncthreads();
    }

    /* The fewest levels, with the first no larger than that needs or than half of its space. */
    __device__ int first_shift() const {
        int least = size_for(words_for(width), LEVEL_WORDS * blockDim.x);
        return least % LEVEL_SHIFT == 0 ? least : least + 1;
    }

    __device__ void mark(int shift) {
        repeats = 0;
#pragma unroll
        for (int i = 0; i < HELD_TERMS; i++) {
            uint32_t range = ranks[i] >> shift, bit = 1U << range % WORD_BITS;
            if (columns[i] != NO_COLUMN && (atomicOr(&words[range / WORD_BITS], bit) & bit) != 0)
                repeats |= 1U << i;
        }
    }

    __device__ int count_marks(int quads, bool keeps_ranks) {
        const uint4 *quad_array = reinterpret_cast<const uint4 *>(words);
        Run run = own_run(quads);
        uint32_t own = 0;
#pragma unroll 1
        for (int at = run.begin; at < run.end; at++) {
            uint4 quad = quad_array[at];
            own += __popc(quad.x) + __popc(quad.y) + __popc(quad.z) + __popc(quad.w);
        }
        BlockSum sum = block_sum(own, state.rank_sums());
        uint32_t first = sum.inclusive - own;
#pragma unroll 1
        for (int at = run.begin; keeps_ranks && at < run.end; at++) {
            uint4 quad = quad_array[at];
            uint32_t second = first + __popc(quad.x), third = second + __popc(quad.y);
            uint32_t fourth = third + __popc(quad.z);
            reinterpret_cast<uint2 *>(before)[at] = {first | second << 16, third | fourth << 16};
            first = fourth + __popc(quad.w);
        }
        return int(sum.total);
    }

    __device__ void compress(int shift) {
#pragma unroll
        for (int i = 0; i < HELD_TERMS; i++) {
            if (columns[i] == NO_COLUMN)
                continue;
            uint32_t range = ranks[i] >> shift, word = range / WORD_BITS;
            uint32_t rank = before[word] + __popc(words[word] & bits_below(range % WORD_BITS));
            ranks[i] = rank << shift | (ranks[i] & bits_below(shift));
        }
    }
};

template <class S>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS, MOST_COUNTING_BLOCKS)
    count_by_rank(const Args args, TaskList list) {
    Task task(args, list);
    SharedArena arena;
    HeldTerms<S> held(args, task, arena);
    if (held.products > HELD_TERMS * blockDim.x)
        return;
    int length = held.template rank<false>();
    if (threadIdx.x == 0 && task.piece)
        task.piece->ranked = suits_ranking(args.geometry, held.products, length);
    if (threadIdx.x == 0 && (!task.piece || task.piece->ranked))
        task.record_length(args, length);
}

template <class S>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS) fill_by_rank(const Args args, TaskList list) {
    Task task(args, list);
    if (task.piece && !task.piece->ranked)
        return;
    int64_t to = task.c_begin(args, list);
    SharedArena arena;
    HeldTerms<S> held(args, task, arena);
    int length = held.template rank<true>();
    auto *values = arena.take<typename S::Value>(S::has_values ? HELD_TERMS * blockDim.x : 0);
    auto *columns = arena.take<int32_t>(length);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < HELD_TERMS; i++) {
        if (held.columns[i] != NO_COLUMN && (held.repeats >> i & 1) == 0) {
            columns[held.ranks[i]] = held.columns[i];
            S::store(values, held.ranks[i], held.terms[i]);
        }
    }
    __syncthreads();
    if constexpr (S::has_values) {
#pragma unroll
        for (int i = 0; i < HELD_TERMS; i++) {
            if (held.repeats >> i & 1)
                S::add_atomically(&values[held.ranks[i]], held.terms[i]);
        }
        __syncthreads();
        if (task.selects(args)) {
            keep_largest(args, values, length, to, 0, [&](int rank) { return columns[rank]; });
            return;
        }
    }
    for (int at = threadIdx.x; at < length; at += blockDim.x) {
        if (!args.columns_known)
            stream_out(args.c_columns + to + at, columns[at]);
        if constexpr (S::has_values)
            stream_out(static_cast<typename S::Value *>(args.c_values) + to + at, values[at]);
    }
}

} // namespace rg

#endif
