/* What a block works on, a row or a piece of one, and the shared memory that it works in. */
#ifndef RG_GPU_SPGEMM_BLOCK_TASK_CUH
#define RG_GPU_SPGEMM_BLOCK_TASK_CUH

#include "gpu/launch.cuh"
#include "gpu/spgemm/args.cuh"

namespace rg {

/* A launch takes one task a block: pieces if there are any, else rows. */
struct TaskList {
    RowList rows;
    Piece *pieces;
    int size;
    bool shares_columns; /* the pieces of a row divide its entries in A, not its columns */

    Grid grid(int shared_bytes) const {
        return {rows.count, block_threads(size), size_t(shared_bytes)};
    }
};

/* Counting needs few registers, so it can have every thread that the multiprocessor holds. */
constexpr int MOST_COUNTING_BLOCKS = MOST_RESIDENT_THREADS / MAX_BLOCK_THREADS;

struct BlockState {
    union {
        uint32_t sums[2][WARP];
        int32_t best[MOST_SELECTED];
    };
    uint32_t saved_at;
    int32_t least_deferred; /* tree.cuh */
    int candidates;         /* largest.cuh: how many values reach the bar */
    uint64_t bar;

    __device__ uint32_t *walk_sums() { return sums[0]; }
    __device__ uint32_t *rank_sums() { return sums[1]; }
};
static_assert(sizeof(BlockState) <= BLOCK_STATE_BYTES && BLOCK_STATE_BYTES % 16 == 0);

/* Hands out the block's shared memory. Take the most aligned arrays first. */
struct SharedArena {
    char *next = dynamic_shared() + BLOCK_STATE_BYTES;

    __device__ BlockState &state() const {
        return *reinterpret_cast<BlockState *>(dynamic_shared());
    }

    template <class T>
    __device__ T *take(int count) {
        T *array = reinterpret_cast<T *>(next);
        next += count * int(sizeof(T));
        return array;
    }
};

struct Task {
    Piece *piece;
    int32_t row;
    Span span;
    uint32_t products;
    bool clipped; /* rows of B reach outside the span */
    int64_t a_begin;
    int entries;

    __device__ Task(const Args &args, const TaskList &list)
        : piece(list.pieces ? list.pieces + blockIdx.x : nullptr),
          row(piece ? piece->row : list.rows[blockIdx.x]),
          span(piece ? piece->span : args.spans[row]),
          products(piece ? piece->products : args.products[row]),
          clipped(piece && !list.shares_columns),
          a_begin(args.a_offsets[row] + (piece ? piece->first_entry : 0)),
          entries(piece ? piece->entries : int(args.a_offsets[row + 1] - a_begin)) {}

    __device__ int32_t width() const { return span.high - span.low; }

    __device__ uint32_t &saved_at(const Args &args) const {
        return piece ? piece->saved_at : args.saved_at[row];
    }

    /* For one thread. */
    __device__ void record_length(const Args &args, uint32_t length) const {
        if (!piece)
            return rg::record_length(args, row, int(length));
        piece->length = length;
        if (args.lengths)
            atomicAdd(reinterpret_cast<unsigned long long *>(args.lengths + row), length);
    }

    /* Whether C has room for the row's best entries alone. */
    __device__ bool selects(const Args &args) const {
        return args.selection.k > 0 && !piece &&
               args.whole_lengths[row] > args.c_offsets[row + 1] - args.c_offsets[row];
    }

    __device__ int length(const Args &args) const {
        if (args.selection.k > 0 && !piece)
            return args.whole_lengths[row];
        return clipped ? int(piece->length) : int(args.c_offsets[row + 1] - args.c_offsets[row]);
    }

    /* The entries of the row's earlier pieces. The whole warp calls it. */
    __device__ uint32_t entries_before(const TaskList &list) const {
        uint32_t before = 0;
        for (int at = piece->first_piece + Warp::lane(); at < int(blockIdx.x); at += WARP)
            before += list.pieces[at].length;
        return Warp::sum(before);
    }

    /* Where the task's entries go in C. The whole warp calls it. */
    __device__ int64_t c_begin(const Args &args, const TaskList &list) const {
        return args.c_offsets[row] + (clipped ? entries_before(list) : 0);
    }
};

__device__ inline int block_warps() {
    return blockDim.x / WARP;
}

struct Run {
    int begin, end;
};

/* This thread's run of `count` items. An odd length keeps threads in different banks. */
__device__ inline Run own_run(int count) {
    uint32_t length = (count + blockDim.x - 1) >> (__ffs(blockDim.x) - 1) | 1;
    uint32_t begin = min(uint32_t(count), threadIdx.x * length);
    return {int(begin), int(min(uint32_t(count), begin + length))};
}

template <class T>
__device__ void fill_shared(T *array, int count, T value) {
    for (int at = threadIdx.x; at < count; at += blockDim.x)
        array[at] = value;
}

} // namespace rg

#endif
