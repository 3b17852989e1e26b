/* Giant rows with long results: blocks share out the entries of A, and mark the columns in one
 * bitmap in global memory. Its ranks then send each term to its place in C. Atomics on one address
 * are serial there, so shared memory catches the columns that come up again and again. */
#ifndef RG_GPU_SPGEMM_GLOBAL_MAP_CUH
#define RG_GPU_SPGEMM_GLOBAL_MAP_CUH

#include "gpu/spgemm/block_sums.cuh"

namespace rg {

constexpr int GLOBAL_THREADS = block_threads(GLOBAL_BLOCK);
constexpr int GLOBAL_WALK_BYTES = BLOCK_STATE_BYTES + GLOBAL_THREADS * 40;

/* Each word has 32 columns in x, and in y the number of columns before them. */
struct GlobalMap {
    uint2 *words;
    int32_t low;
    Run share; /* of the words, for this piece */

    __device__ GlobalMap(const Args &args, const Task &task)
        : words(args.global_words + task.piece->saved_at), low(task.span.low) {
        int64_t count = words_for(task.width());
        int at = int(blockIdx.x) - task.piece->first_piece, pieces = task.piece->pieces;
        share = {int(count * at / pieces), int(count * (at + 1) / pieces)};
    }

    __device__ uint2 &word_of(int32_t column) const {
        return words[uint32_t(column - low) / WORD_BITS];
    }
    __device__ int bit_of(int32_t column) const { return uint32_t(column - low) % WORD_BITS; }

    /* Given the column's word, after ranking. A column that the mask rejects has no bit. */
    __device__ int rank_of(int32_t column, uint2 word) const {
        return word.x >> bit_of(column) & 1
                   ? int(word.y) + __popc(word.x & bits_below(bit_of(column)))
                   : NO_RANK;
    }
};

/* Warps hash differently, so that popular columns do not meet in all of them. */
template <uint32_t SLOTS>
__device__ uint32_t slot_in_warp(int32_t column) {
    uint32_t multiplier = GOLDEN_RATIO * (2 * uint32_t(thread_index() / WARP) + 1);
    return uint32_t(column) * multiplier / (UINT32_MAX / SLOTS + 1);
}

constexpr int RECENT_COLUMNS = 512; /* for each warp */

template <class S>
__global__ void __launch_bounds__(GLOBAL_THREADS) mark_globally(const Args args, TaskList list) {
    Task task(args, list);
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, NEVER_PAD);
    GlobalMap map(args, task);
    int32_t *recent = arena.take<int32_t>(RECENT_COLUMNS * block_warps());
    fill_shared(recent, RECENT_COLUMNS * block_warps(), NO_COLUMN);
    recent += threadIdx.x / WARP * RECENT_COLUMNS;
    __syncthreads();
    uint32_t products = walk.each_packed([&](Bundle<S> bundle, uint32_t) {
        bundle.apply_mask(args, task.row);
        uint32_t missing[BUNDLE] = {};
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            int32_t column = bundle.columns[i];
            if (bundle.has(i) &&
                atomicExch(&recent[slot_in_warp<RECENT_COLUMNS>(column)], column) != column)
                missing[i] = ~__ldcg(&map.word_of(column).x) & 1U << map.bit_of(column);
        }
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (missing[i] != 0)
                atomicOr(&map.word_of(bundle.columns[i]).x, missing[i]);
        }
    });
    if (args.geometry.in_order && threadIdx.x == 0) {
        task.piece->products = products;
        atomicAdd(&args.tally->ordered_products, products);
    }
}

template <class S>
__global__ void __launch_bounds__(GLOBAL_THREADS)
    count_global_marks(const Args args, TaskList list) {
    __shared__ uint32_t warp_sums[WARP];
    Task task(args, list);
    GlobalMap map(args, task);
    uint32_t own = 0;
    for (int at = map.share.begin + threadIdx.x; at < map.share.end; at += GLOBAL_THREADS)
        own += __popc(map.words[at].x);
    uint32_t length = block_sum(own, warp_sums).total;
    if (threadIdx.x == 0)
        task.record_length(args, length);
}

/* Ranks the piece's words, writes their columns and clears their sums. */
template <class S>
__global__ void __launch_bounds__(GLOBAL_THREADS)
    rank_global_marks(const Args args, TaskList list) {
    __shared__ uint32_t warp_sums[2][WARP];
    Task task(args, list);
    GlobalMap map(args, task);
    int64_t to = args.c_offsets[task.row];
    uint32_t ranked = task.entries_before(list);
    for (uint32_t at = threadIdx.x; S::has_values && at < task.piece->length; at += GLOBAL_THREADS)
        S::store(args.c_values, to + ranked + at, S::zero());
    for (int first = map.share.begin, turn = 0; first < map.share.end;
         first += GLOBAL_THREADS, turn ^= 1) {
        int at = first + threadIdx.x;
        uint32_t bits = at < map.share.end ? map.words[at].x : 0;
        BlockSum sum = block_sum(__popc(bits), warp_sums[turn]);
        uint32_t before = ranked + sum.inclusive - __popc(bits);
        ranked += sum.total;
        if (bits != 0)
            map.words[at].y = before;
        /* A lane writes a sparse word's columns itself, and the warp each fuller word's. */
        bool sparse = __popc(bits) <= 4;
        for (uint32_t left = sparse ? bits : 0, rank = before; left != 0; left &= left - 1)
            args.c_columns[to + rank++] = map.low + at * WORD_BITS + __ffs(int(left)) - 1;
        for (unsigned left = Warp::ballot(!sparse); left != 0; left &= left - 1) {
            int owner = __ffs(int(left)) - 1;
            uint32_t word = Warp::from_lane(bits, owner);
            uint32_t rank = Warp::from_lane(before, owner) + Warp::votes_before(word);
            if (word >> Warp::lane() & 1)
                args.c_columns[to + rank] =
                    map.low + (at - Warp::lane() + owner) * WORD_BITS + Warp::lane();
        }
    }
}

/* A warp's sums of the first columns that it meets, which include the popular ones. */
template <class S>
struct EarlySums {
    static constexpr int SLOTS = 256;
    typename S::Value sums[SLOTS];
    alignas(16) int32_t columns[SLOTS];

    /* Returns false if both of the column's slots are taken. */
    __device__ bool add(int32_t column, typename S::Value term) {
        int slot = 2 * slot_in_warp<SLOTS / 2>(column);
        int2 pair = *reinterpret_cast<const int2 *>(columns + slot);
        if (!claim(slot, pair.x, column) && !claim(++slot, pair.y, column))
            return false;
        S::add_atomically(&sums[slot], term);
        return true;
    }

    __device__ bool claim(int slot, int32_t found, int32_t column) {
        if (found == NO_COLUMN)
            found = atomicCAS(&columns[slot], NO_COLUMN, column);
        return found == NO_COLUMN || found == column;
    }
};

template <class S>
__global__ void __launch_bounds__(GLOBAL_THREADS) add_globally(const Args args, TaskList list) {
    using Value = typename S::Value;
    Task task(args, list);
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, NEVER_PAD);
    GlobalMap map(args, task);
    EarlySums<S> &early = arena.take<EarlySums<S>>(block_warps())[threadIdx.x / WARP];
    Value *values = static_cast<Value *>(args.c_values) + args.c_offsets[task.row];

    auto add_to_c = [&](int32_t column, uint2 word, Value term) {
        if (int rank = map.rank_of(column, word); rank != NO_RANK)
            S::add_atomically(values + rank, term);
    };
    for (int slot = Warp::lane(); slot < early.SLOTS; slot += WARP) {
        early.columns[slot] = NO_COLUMN;
        early.sums[slot] = S::zero();
    }
    __syncwarp();
    walk.each_packed([&](const Bundle<S> &bundle, uint32_t) {
        uint2 words[BUNDLE] = {};
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (bundle.has(i) && !early.add(bundle.columns[i], bundle.term(i)))
                words[i] = map.word_of(bundle.columns[i]);
        }
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            add_to_c(bundle.columns[i], words[i], bundle.term(i));
    });
    __syncwarp();
    for (int slot = Warp::lane(); slot < early.SLOTS; slot += WARP) {
        if (int32_t column = early.columns[slot]; column != NO_COLUMN)
            add_to_c(column, map.word_of(column), early.sums[slot]);
    }
}

template <class S>
rg_status launch_count_globally(const Args &args, const TaskList &tasks, cudaStream_t stream) {
    int bytes = GLOBAL_WALK_BYTES + GLOBAL_THREADS / WARP * RECENT_COLUMNS * sizeof(int32_t);
    RG_TRY(launch(mark_globally<S>, tasks.grid(bytes), stream, args, tasks));
    return launch(count_global_marks<S>, tasks.grid(0), stream, args, tasks);
}

template <class S>
rg_status launch_add_globally(const Args &args, const TaskList &tasks, cudaStream_t stream) {
    int bytes = GLOBAL_WALK_BYTES + GLOBAL_THREADS / WARP * sizeof(EarlySums<S>);
    return launch(add_globally<S>, tasks.grid(bytes), stream, args, tasks);
}

} // namespace rg

#endif
