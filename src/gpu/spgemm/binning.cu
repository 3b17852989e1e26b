/* Turns each row's bin into lists of rows and pieces. */
#include "gpu/spgemm/launches.cuh"

namespace rg {
namespace {

constexpr int THREADS = 256;
constexpr int ROWS_A_THREAD = 4;

Grid grid_over_rows(const Args &args) {
    return {divide_up<int64_t>(args.rows, THREADS * ROWS_A_THREAD), THREADS};
}

__device__ int64_t own_row(int turn) {
    return (int64_t(blockIdx.x) * ROWS_A_THREAD + turn) * THREADS + threadIdx.x;
}

/* A warp's rows stay together and in order, which keeps neighbours near each other in the cache. */
__global__ void __launch_bounds__(THREADS)
    scatter_rows(const Args args, int32_t *list, Tally *posted) {
    __shared__ uint32_t in_total[BINS], in_block[BINS], start[BINS];
    if (blockIdx.x == 0) {
        for (unsigned word = threadIdx.x; word < sizeof(Tally) / sizeof(uint32_t); word += THREADS)
            reinterpret_cast<uint32_t *>(posted)[word] =
                reinterpret_cast<const uint32_t *>(args.tally)[word];
    }
    bool has_every_row = false;
    if (threadIdx.x < BINS) {
        in_total[threadIdx.x] = args.tally->rows[threadIdx.x];
        in_block[threadIdx.x] = 0;
        has_every_row = !args.order && in_total[threadIdx.x] == uint32_t(args.rows);
    }
    if (__syncthreads_or(has_every_row))
        return;

    int32_t rows[ROWS_A_THREAD];
    int bins[ROWS_A_THREAD];
    uint32_t places[ROWS_A_THREAD];
#pragma unroll
    for (int turn = 0; turn < ROWS_A_THREAD; turn++) {
        bool exists = own_row(turn) < args.rows;
        rows[turn] = exists && args.order ? args.order[own_row(turn)] : int32_t(own_row(turn));
        bins[turn] = exists ? args.bins[rows[turn]] : bin_of(NONE);
    }
#pragma unroll
    for (int turn = 0; turn < ROWS_A_THREAD; turn++) {
        unsigned alike = __match_any_sync(ALL_LANES, bins[turn]);
        int before = Warp::votes_before(alike);
        uint32_t first = before == 0 ? atomicAdd(&in_block[bins[turn]], __popc(alike)) : 0;
        places[turn] = Warp::from_lane(first, __ffs(int(alike)) - 1) + before;
    }
    __syncthreads();
    if (threadIdx.x < BINS && in_block[threadIdx.x] > 0) {
        uint32_t first = atomicAdd(&args.tally->listed[threadIdx.x], in_block[threadIdx.x]);
        for (unsigned bin = 0; bin < threadIdx.x; bin++)
            first += in_total[bin];
        start[threadIdx.x] = first;
    }
    __syncthreads();
#pragma unroll
    for (int turn = 0; turn < ROWS_A_THREAD; turn++) {
        if (bins[turn] != bin_of(NONE))
            list[start[bins[turn]] + places[turn]] = rows[turn];
    }
}

/* Reserves and clears a row's united bitmap. The whole warp calls it. */
__device__ uint32_t reserve_united(const Args &args, int words) {
    auto at = uint32_t(Warp::lane() == 0 ? atomicAdd(&args.tally->united_words, words) : 0);
    at = Warp::from_lane(at, 0);
    for (int word = Warp::lane(); word < words; word += WARP)
        args.united[at + word] = 0;
    return at;
}

__global__ void cut_rows(const Args args, SplitKind kind, RowList rows) {
    int32_t row = rows[blockIdx.x];
    RowShape shape = shape_of(args, row, args.products[row], args.spans[row]);
    Span span = args.spans[row];
    int64_t words = words_for(shape.width);
    int pieces = choose_split(args.geometry, shape).pieces;
    int first = Warp::lane() == 0 ? int(atomicAdd(&args.tally->pieces[kind], pieces)) : 0;
    first = Warp::from_lane(first, 0);
    Piece piece = {row, first, span, 0, shape.entries, shape.products / pieces, 0, NOT_SAVED};
    if (kind == SPLIT_ENTRIES)
        piece.saved_at = reserve_united(args, int(words));

    /* Cuts fall between words, so the pieces' bitmaps are no larger than the row's. */
    auto column_cut = [&](int at) {
        return span.low + int32_t(min(words * at / pieces * WORD_BITS, int64_t(shape.width)));
    };
    auto entry_cut = [&](int64_t at) { return int32_t(shape.entries * at / pieces); };
    for (int at = Warp::lane(); at < pieces; at += WARP) {
        if (kind == SPLIT_ENTRIES) {
            piece.first_entry = entry_cut(at);
            piece.entries = entry_cut(at + 1) - piece.first_entry;
        } else {
            piece.span = {column_cut(at), column_cut(at + 1)};
        }
        args.pieces[kind][first + at] = piece;
    }
}

/* Leaves room in C for the row's largest entries alone. */
__device__ void select_in_block(const Args &args, int32_t row, int length) {
    if (args.lengths)
        args.lengths[row] = args.top_k;
    atomicAdd(&args.tally->entries_left_out, length - args.top_k);
    atomicAdd(&args.tally->rows_selected, 1);
}

__device__ int choose_fill_bin(const Args &args, int32_t row, int counted_in) {
    int length =
        int(args.lengths ? args.lengths[row] : args.c_offsets[row + 1] - args.c_offsets[row]);
    if (family_of(counted_in) < HASH)
        return length == 0 ? bin_of(NONE) : counted_in;
    bool counted_by_block = family_of(counted_in) == BITMAP || family_of(counted_in) == TREE;
    if (args.top_k > 0 && counted_by_block)
        length = args.whole_lengths[row];
    else if (args.top_k > 0)
        args.whole_lengths[row] = length;

    RowShape shape = shape_of(args, row, args.products[row], args.spans[row]);
    int bin = fill_bin(args.geometry, shape, counted_in, length);
    bool by_bitmap = family_of(bin) == BITMAP;
    if (by_bitmap && args.saved && family_of(counted_in) != BITMAP)
        args.saved_at[row] = NOT_SAVED;
    if (by_bitmap && length > args.geometry.bitmap_capacity(size_of(bin), words_for(shape.width))) {
        atomicAdd(&args.tally->rows_filled_in_windows, 1);
        return bin;
    }

    /* A later fill of fewer rows must select in the same ones. So short rows never do: their span,
     * and so their bin, can depend on which rows are measured with them. */
    if (args.top_k == 0 || length <= args.top_k || !counted_by_block ||
        shape.products <= MOST_PRODUCTS_FOR_COUNT_HASH || family_of(bin) < BITMAP)
        return bin;
    select_in_block(args, row, length);
    return max(bin, bin_of(family_of(bin), SMALLEST_SELECTING_BLOCK));
}

__global__ void __launch_bounds__(THREADS) rebin_rows(const Args args) {
    __shared__ uint32_t in_block[BINS];
    if (threadIdx.x < BINS)
        in_block[threadIdx.x] = 0;
    __syncthreads();
    for (int turn = 0; turn < ROWS_A_THREAD && own_row(turn) < args.rows; turn++) {
        int32_t row = int32_t(own_row(turn));
        int bin = args.bins[row];
        if (bin != bin_of(NONE))
            args.bins[row] = uint8_t(bin = choose_fill_bin(args, row, bin));
        atomicAdd(&in_block[bin], 1);
    }
    __syncthreads();
    if (threadIdx.x < BINS && in_block[threadIdx.x] > 0)
        atomicAdd(&args.tally->rows[threadIdx.x], in_block[threadIdx.x]);
}

} // namespace

rg_status list_rows(const rg_gpu *gpu, const Args &args, int32_t *list, Tally *posted) {
    return launch(scatter_rows, grid_over_rows(args), gpu->stream, args, list, posted);
}

rg_status cut_pieces(const Args &args, SplitKind kind, RowList rows, cudaStream_t stream) {
    return launch(cut_rows, {rows.count, WARP}, stream, args, kind, rows);
}

rg_status choose_fill_bins(const rg_gpu *gpu, const Args &args) {
    return launch(rebin_rows, grid_over_rows(args), gpu->stream, args);
}

} // namespace rg
