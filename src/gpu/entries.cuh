/* Work that gives each entry of a block a thread, so that its cost does not depend on how long or
 * uneven the rows are. */
#ifndef RG_GPU_ENTRIES_CUH
#define RG_GPU_ENTRIES_CUH

#include "gpu/rows.cuh"

namespace rg::entries {

using rows::BLOCK;
using rows::Scratch;

constexpr int STEPS = 8, TILE = STEPS * BLOCK;

template <class Visit>
__global__ void __launch_bounds__(BLOCK) visit_indices(int64_t count, Visit visit) {
    if (thread_index() < count)
        visit(thread_index());
}

template <class Visit>
rg_status for_each_index(rg_backend *backend, int64_t count, Visit visit) {
    return rows::spawn(backend, count, visit_indices<Visit>, count, visit);
}

/* The last row in [low, high] that starts at or before entry `at`. */
__device__ inline int row_of(const int64_t *offsets, int low, int high, int64_t at) {
    while (low < high) {
        const int middle = high - (high - low) / 2;
        if (offsets[middle] <= at)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* As row_of over all rows, by a whole warp, which narrows the range 32 times in each step. */
__device__ inline int row_by_warp(const rg_csr &block, int64_t at) {
    int64_t low = 0;
    for (int64_t count = block.rows; count > 1;) {
        const int64_t step = divide_up<int64_t>(count, WARP), own = step * Warp::lane();
        const int before = __popc(Warp::ballot(own < count && block.offsets[low + own] <= at)) - 1;
        low += step * before;
        count = min(step, count - step * before);
    }
    return int(low);
}

/* A bit for each entry of a block, and a running count that says how many are set before any. */
struct Marks {
    unsigned *bits;
    int64_t *counts; /* one for each word of bits */

    /* `index` counts from the block's first entry, and may be that of its end. */
    __device__ int64_t before(int64_t index) const {
        const int bit = int(index % WARP);
        return counts[index / WARP] + (bit ? __popc(bits[index / WARP] & bits_below(bit)) : 0);
    }
    __device__ bool has(int64_t index) const { return bits[index / WARP] >> index % WARP & 1; }
};

struct Entry {
    int64_t index; /* from the block's first entry */
    int64_t at;    /* in its arrays */
    int row;       /* 0 unless it was asked for */
};

/* If `visit` returns a bool, that goes to the marks. */
template <class Visit>
__global__ void __launch_bounds__(BLOCK)
    visit_tile(rg_csr block, bool finds_rows, Marks marks, Visit visit) {
    __shared__ int bounds[2];
    const int64_t first = block.offsets[0], start = int64_t(blockIdx.x) * TILE;
    if (finds_rows && threadIdx.x < 2 * WARP) {
        const int64_t index = threadIdx.x < WARP ? start : min(start + TILE, block.nnz) - 1;
        const int row = row_by_warp(block, first + index);
        if (Warp::lane() == 0)
            bounds[threadIdx.x / WARP] = row;
    }
    __syncthreads();
    int row = finds_rows ? bounds[0] : 0;
    const int last_row = finds_rows ? bounds[1] : 0;
#pragma unroll 2
    for (int step = 0; step < STEPS; step++) {
        const int64_t index = start + step * BLOCK + threadIdx.x;
        const bool present = index < block.nnz;
        row = present ? row_of(block.offsets, row, last_row, first + index) : row;
        const Entry entry{index, first + index, row};
        if constexpr (std::is_void_v<decltype(visit(entry))>) {
            if (present)
                visit(entry);
        } else {
            const unsigned word = Warp::ballot(present && visit(entry));
            if (present && Warp::lane() == 0) {
                marks.bits[index / WARP] = word;
                marks.counts[index / WARP] = __popc(word);
            }
        }
    }
}

template <class Visit>
rg_status for_each(rg_backend *backend, const rg_csr &block, bool finds_rows, Visit visit,
                   Marks marks = {}) {
    return launch(visit_tile<Visit>, {divide_up<int64_t>(block.nnz, TILE), BLOCK},
                  rows::stream_of(backend), block, finds_rows, marks, visit);
}

/* The entries of a block that pass a test. */
class Marking {
  public:
    explicit Marking(rg_backend *owner) : backend(owner), memory(owner) {}

    template <class Test>
    rg_status mark(const rg_csr &block, bool finds_rows, Test test) {
        const int64_t words = divide_up<int64_t>(block.nnz, WARP);
        RG_TRY(memory.allocate(words + 1 + divide_up<int64_t>(words, 2), "marking entries"));
        marks = {reinterpret_cast<unsigned *>(memory.data + words + 1), memory.data};
        RG_TRY(for_each(backend, block, finds_rows, test, marks));
        return backend->rows->scan(backend, marks.counts, words, &total);
    }

    Marks marks{};
    int64_t total = 0;

  private:
    rg_backend *backend;
    Scratch<int64_t> memory;
};

/* Long rows, cut into pieces that can be worked on side by side. */
struct Pieces {
    rg_csr block;
    int64_t longest_whole, length;
    int for_whole_row; /* the pieces that a row counts for if it is not cut: 0 or 1 */
    int64_t *firsts;   /* each row's first piece, and then their number */
    int64_t count;

    __device__ int row(int64_t piece) const {
        return row_of(firsts, 0, int(block.rows - 1), piece);
    }
    __device__ int64_t begin(int row, int64_t piece) const {
        return block.offsets[row] + (piece - firsts[row]) * length;
    }
};

struct CountPieces {
    Pieces pieces;
    __device__ void operator()(int64_t row) const {
        const int64_t length = pieces.block.offsets[row + 1] - pieces.block.offsets[row];
        pieces.firsts[row] =
            length > pieces.longest_whole ? divide_up(length, pieces.length) : pieces.for_whole_row;
    }
};

/* Sets the last two fields. */
inline rg_status cut_rows(rg_backend *backend, Pieces &pieces, Scratch<int64_t> &memory) {
    RG_TRY(memory.allocate(pieces.block.rows + 1, "the pieces of long rows"));
    pieces.firsts = memory.data;
    RG_TRY(for_each_index(backend, pieces.block.rows, CountPieces{pieces}));
    return backend->rows->scan(backend, pieces.firsts, pieces.block.rows, &pieces.count);
}

} // namespace rg::entries

#endif
