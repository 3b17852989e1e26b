/* Makes the matrix of bits that dense.cuh multiplies by, and counts from it. */
#include "gpu/spgemm/dense.cuh"

#include "core/memory.h"
#include "gpu/spgemm/launches.cuh"

namespace rg {
namespace {

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;

/* A thread makes one word. */
__global__ void __launch_bounds__(THREADS) pack_bits(const Args args) {
    constexpr int STEP = 8; /* columns that are loaded together */
    int64_t tile_of_row = thread_index() / TILE_WORDS;
    int64_t tile = tile_of_row / args.bits.rows;
    if (tile >= args.bits.tiles)
        return;
    RowOfB row = row_of_b(args, args.b_first_row + int32_t(tile_of_row - tile * args.bits.rows));
    const int32_t *columns = args.b_columns + row.start;
    auto first = int32_t(tile * TILE_COLUMNS + threadIdx.x % TILE_WORDS * WORD_BITS);
    int before = count_below(columns, row.length, first);
    uint32_t bits = 0;
#pragma unroll 1
    for (int at = before, left = row.length - before; left > 0; at += STEP, left -= STEP) {
        uint32_t position = 0;
#pragma unroll
        for (int i = 0; i < STEP; i++) {
            position = columns[at + min(i, left - 1)] - first;
            bits |= position < WORD_BITS ? 1U << position : 0;
        }
        if (position >= WORD_BITS - 1)
            break;
    }
    args.bits.cells[thread_index()] = {
        bits, uint32_t(row.start - args.b_offsets[args.b_first_row] + before)};
}

/* For a warp. */
__device__ int length_of_tile(const Args &args, int32_t row, int tile) {
    Reach reach(args, row, tile);
    apply_mask(args, row, tile, reach.words);
    int length = 0;
#pragma unroll
    for (uint32_t word : reach.words)
        length += __popc(word);
    return length;
}

/* Some of the block's warps share a row's tiles, and the first of them sums their lengths. */
__global__ void __launch_bounds__(THREADS) count_tiles(const Args args, int warps_a_row) {
    int64_t row = thread_index() / WARP / warps_a_row;
    int warp = threadIdx.x / WARP % warps_a_row;
    int tiles = is_wanted(args, row) ? args.bits.tiles : 0;
    int32_t *starts = args.bits.tile_starts + row * tiles;
    for (int tile = warp; tile < tiles; tile += warps_a_row) {
        int length = length_of_tile(args, int32_t(row), tile);
        if (Warp::lane() == 0)
            starts[tile] = length;
    }
    __syncthreads();
    if (warp > 0 || tiles == 0)
        return;
    int total = 0;
    for (int tile = Warp::lane(); tile - Warp::lane() < tiles; tile += WARP) {
        int length = tile < tiles ? starts[tile] : 0;
        int through = total + Warp::inclusive_sum(length);
        if (tile < tiles)
            starts[tile] = through - length;
        total = Warp::from_lane(through, WARP - 1);
    }
    if (Warp::lane() == 0 && args.lengths)
        args.lengths[row] = total;
}

/* Under top-k, a warp looks only until it has found as many entries as are kept. */
__global__ void __launch_bounds__(THREADS) count_kept(const Args args) {
    int64_t row = thread_index() / WARP;
    if (!is_wanted(args, row))
        return;
    int length = 0;
    for (int tile = 0; tile < args.bits.tiles && length < args.selection.k; tile++)
        length += length_of_tile(args, int32_t(row), tile);
    if (Warp::lane() == 0)
        args.lengths[row] = kept_of(args, length);
}

int64_t tiles_of(const Args &args) {
    return divide_up<int64_t>(args.geometry.cols, TILE_COLUMNS);
}

int64_t cells_of(const rg_spgemm *spgemm, const Args &args) {
    return spgemm->b.rows * tiles_of(args) * TILE_WORDS;
}

int64_t bytes_of(const rg_spgemm *spgemm, const Args &args) {
    int64_t starts = args.selection.k > 0 ? 0 : args.rows * tiles_of(args);
    return cells_of(spgemm, args) * int64_t(sizeof(uint2)) + starts * int64_t(sizeof(int32_t));
}

} // namespace

/* Each entry of A visits every word of its row of B, and one warp takes all of a row's entries. */
bool suits_dense(const rg_gpu *gpu, const rg_spgemm *spgemm, const Args &args, const Tally &tally) {
    constexpr double products_a_word = 6;
    constexpr double products_a_cell = 8, least_products = 32768, products_a_serial_entry = 192;
    constexpr int64_t most_bytes = 192 << 20;
    double products = double(tally.products), tiles = double(tiles_of(args));
    bool walks_all_tiles = args.selection.k > 0 && !suits_tensor_cores(gpu, spgemm, args, 0);
    double serial_entries = tally.most_entries * (walks_all_tiles ? tiles : 1);
    int64_t least_c_bytes = args.selection.k > 0 ? 0 : int64_t(tally.least_entries) * 4;
    return products >= products_a_word * double(spgemm->a.nnz) * tiles * TILE_WORDS &&
           products >= products_a_cell * double(cells_of(spgemm, args)) &&
           products >= gpu->multiprocessors *
                           max(least_products, products_a_serial_entry * serial_entries) &&
           spgemm->b.nnz < UINT32_MAX && args.rows * tiles < INT32_MAX &&
           bytes_of(spgemm, args) <= min(most_bytes + least_c_bytes, spgemm->spare_bytes / 2);
}

rg_status count_dense(rg_gpu *gpu, const rg_spgemm *spgemm, Args &args) {
    BitMatrix &bits = args.bits;
    int64_t cells = cells_of(spgemm, args);
    RG_TRY(rg_alloc(&gpu->backend, bytes_of(spgemm, args), 1, &bits.cells, "B's bits"));
    bits = {bits.cells, reinterpret_cast<int32_t *>(bits.cells + cells), int32_t(spgemm->b.rows),
            int(tiles_of(args))};
    RG_TRY(launch(pack_bits, {divide_up<int64_t>(cells, THREADS), THREADS}, gpu->stream, args));
    if (args.selection.k > 0)
        return launch(count_kept,
                      {args.lengths ? divide_up<int64_t>(args.rows, WARPS) : 0, THREADS},
                      gpu->stream, args);
    int warps_a_row = 1;
    while (warps_a_row < min(bits.tiles, WARPS))
        warps_a_row *= 2;
    return launch(count_tiles, {divide_up<int64_t>(args.rows, WARPS / warps_a_row), THREADS},
                  gpu->stream, args, warps_a_row);
}

} // namespace rg
