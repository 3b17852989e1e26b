/* Turns each row's bin into lists of rows and pieces, and tells the host their sizes. */
#include "gpu/spgemm/launches.cuh"
#include "gpu/spgemm/shares.cuh"

namespace rg {
namespace {

struct Lists {
    uint32_t in_total[BINS], in_round[BINS], start[BINS];
};

/* A warp's rows stay together and in order, which keeps neighbours near each other in the cache. */
__device__ void list_round(const Args &args, int64_t first, int64_t end, Lists &lists,
                           int32_t *list) {
    int32_t rows[ROWS_A_THREAD];
    int bins[ROWS_A_THREAD];
    uint32_t places[ROWS_A_THREAD];
#pragma unroll
    for (int turn = 0; turn < ROWS_A_THREAD; turn++) {
        int64_t at = first + turn * SHARE_THREADS + threadIdx.x;
        rows[turn] = at < end && args.order ? args.order[at] : int32_t(at);
        bins[turn] = at < end ? args.bins[rows[turn]] : bin_of(NONE);
    }
#pragma unroll
    for (int turn = 0; turn < ROWS_A_THREAD; turn++) {
        unsigned alike = __match_any_sync(ALL_LANES, bins[turn]);
        int before = Warp::votes_before(alike);
        uint32_t place = before == 0 ? atomicAdd(&lists.in_round[bins[turn]], __popc(alike)) : 0;
        places[turn] = Warp::from_lane(place, __ffs(int(alike)) - 1) + before;
    }
    __syncthreads();
    if (threadIdx.x < BINS && threadIdx.x != bin_of(NONE) && lists.in_round[threadIdx.x] > 0) {
        uint32_t place = atomicAdd(&args.tally->listed[threadIdx.x], lists.in_round[threadIdx.x]);
#pragma unroll 8
        for (unsigned bin = 0; bin < threadIdx.x; bin++)
            place += lists.in_total[bin];
        lists.start[threadIdx.x] = place;
        lists.in_round[threadIdx.x] = 0;
    }
    __syncthreads();
#pragma unroll
    for (int turn = 0; turn < ROWS_A_THREAD; turn++) {
        if (bins[turn] != bin_of(NONE))
            list[lists.start[bins[turn]] + places[turn]] = rows[turn];
    }
}

__device__ void list_share(const Args &args, int32_t *list) {
    __shared__ Lists lists;
    bool has_every_row = false;
    if (threadIdx.x < BINS) {
        lists.in_total[threadIdx.x] = args.tally->rows[threadIdx.x];
        lists.in_round[threadIdx.x] = 0;
        has_every_row = !args.order && lists.in_total[threadIdx.x] == uint32_t(args.rows);
    }
    if (__syncthreads_or(has_every_row))
        return;
    Share share(args);
    for (int64_t first = share.begin; first < share.end; first += ROWS_A_ROUND)
        list_round(args, first, share.end, lists, list);
}

__global__ void __launch_bounds__(SHARE_THREADS)
    settle_rows(const Args args, int32_t *list, bool scans, Letter letter) {
    const Tally &tally = *args.tally;
    if (blockIdx.x == 0 && letter.box)
        post(args.tally, letter);
    if (scans && (!tally.rows_repeat || tally.rows[bin_of(STENCIL)] == uint32_t(args.rows)))
        scan_share(args);
    if (list && tally.rows_deferred == 0 && !tally.rows_repeat) /* else some have no bin yet */
        list_share(args, list);
}

/* The whole warp calls it. */
__device__ uint32_t reserve(unsigned long long *used, int words) {
    return Warp::from_lane(uint32_t(Warp::lane() == 0 ? atomicAdd(used, words) : 0), 0);
}

/* Reserves and clears a row's united bitmap. */
__device__ uint32_t reserve_united(const Args &args, int words) {
    uint32_t at = reserve(&args.tally->united_words, words);
    for (int word = Warp::lane(); word < words; word += WARP)
        args.united[at + word] = 0;
    return at;
}

__global__ void cut_rows(const Args args, SplitKind kind, RowList rows) {
    int32_t row = rows[blockIdx.x];
    RowShape shape = shape_of(args, row, args.products[row], args.spans[row]);
    Span span = args.spans[row];
    int64_t words = words_for(shape.width);
    int pieces = pieces_of(args.geometry, shape, kind);
    int first = Warp::lane() == 0 ? int(atomicAdd(&args.tally->pieces[kind], pieces)) : 0;
    first = Warp::from_lane(first, 0);
    Piece piece = {row, first,     pieces, span, 0, shape.entries, shape.products / pieces,
                   0,   NOT_SAVED, false};
    if (kind == SPLIT_ENTRIES)
        piece.saved_at = reserve_united(args, int(words));
    if (kind == SPLIT_GLOBAL)
        piece.saved_at = reserve(&args.tally->global_words, int(words));

    /* Cuts fall between words, so the pieces' bitmaps are no larger than the row's. */
    auto column_cut = [&](int at) {
        return span.low + int32_t(min(words * at / pieces * WORD_BITS, int64_t(shape.width)));
    };
    auto entry_cut = [&](int64_t at) { return int32_t(shape.entries * at / pieces); };
    for (int at = Warp::lane(); at < pieces; at += WARP) {
        if (kind >= SPLIT_ENTRIES) {
            piece.first_entry = entry_cut(at);
            piece.entries = entry_cut(at + 1) - piece.first_entry;
        } else {
            piece.span = {column_cut(at), column_cut(at + 1)};
        }
        args.pieces[kind][first + at] = piece;
    }
}

/* What a thread has for the tally. */
struct Totals {
    unsigned long long entries_left_out, group_products, rows_selected;
};

__device__ int choose_fill_bin(const Args &args, int32_t row, int counted_in, int kept,
                               Totals &totals) {
    Family counted_by = family_of(counted_in);
    if (counted_by <= STENCIL || counted_by >= RANGES)
        return counted_in;
    if (counted_by == UNCOUNTED)
        args.whole_lengths[row] = int32_t(args.products[row]);
    int length = args.whole_lengths && counted_by != COPY ? args.whole_lengths[row] : kept;
    if (counted_by == COPY || (counted_by == MERGE && kept == length))
        return length == 0 ? bin_of(NONE) : counted_in;

    RowShape shape = shape_of(args, row, args.products[row], args.spans[row]);
    int bin = counted_by == UNCOUNTED ? uncounted_fill_bin(args.geometry, shape)
                                      : fill_bin(args.geometry, shape, length, counted_by);
    bool by_bitmap = family_of(bin) == BITMAP;
    if (by_bitmap && args.saved && counted_by != BITMAP)
        args.saved_at[row] = NOT_SAVED;
    if (by_bitmap && length > args.geometry.bitmap_capacity(size_of(bin), words_for(shape.width)))
        atomicAdd(&args.tally->rows_filled_in_windows, 1);
    if (family_of(bin) == SORT || family_of(bin) == HASH)
        totals.group_products += shape.products;
    if (kept == length)
        return bin;
    totals.rows_selected++;
    totals.entries_left_out += length - kept;
    return by_bitmap ? max(bin, bin_of(BITMAP, SMALLEST_SELECTING_BLOCK)) : bin;
}

__device__ int counted_length(const Args &args, int64_t row) {
    return int(args.lengths ? args.lengths[row] : args.c_offsets[row + 1] - args.c_offsets[row]);
}

__global__ void __launch_bounds__(SHARE_THREADS) total_rows(const Args args) {
    Share share(args);
    int64_t entries = 0;
#pragma unroll 4
    for (int64_t row = share.begin + threadIdx.x; row < share.end; row += SHARE_THREADS)
        entries += args.row_class && !is_wanted(args, row) ? 0 : args.lengths[row];
    total_share(args, entries);
}

__global__ void __launch_bounds__(SHARE_THREADS) rebin_rows(const Args args) {
    __shared__ uint32_t in_block[BINS];
    __shared__ Totals of_block;
    Share share(args);
    Totals own = {};
    int64_t entries = 0;
    if (threadIdx.x < BINS)
        in_block[threadIdx.x] = 0;
    if (threadIdx.x == 0)
        of_block = {};
    __syncthreads();
    for (int64_t row = share.begin + threadIdx.x; row < share.end; row += SHARE_THREADS) {
        int kept = is_wanted(args, row) ? counted_length(args, row) : 0;
        int bin = choose_fill_bin(args, int32_t(row), args.bins[row], kept, own);
        args.bins[row] = uint8_t(bin);
        atomicAdd(&in_block[bin], 1);
        entries += kept;
    }
    add_from_warp(&of_block.entries_left_out, own.entries_left_out);
    add_from_warp(&of_block.group_products, own.group_products);
    add_from_warp(&of_block.rows_selected, own.rows_selected);
    __syncthreads();
    if (threadIdx.x < BINS && in_block[threadIdx.x] > 0)
        atomicAdd(&args.tally->rows[threadIdx.x], in_block[threadIdx.x]);
    if (threadIdx.x == 0) {
        atomicAdd(&args.tally->group_products, of_block.group_products);
        atomicAdd(&args.tally->rows_selected, uint32_t(of_block.rows_selected));
        atomicAdd(&args.tally->entries_left_out, of_block.entries_left_out);
    }
    total_share(args, entries);
}

} // namespace

rg_status list_rows(const rg_gpu *gpu, const Args &args, int32_t *list) {
    return launch(settle_rows, grid_over_shares(args), gpu->stream, args, list, false, Letter{});
}

rg_status post_tally(rg_gpu *gpu, const Args &args, int32_t *list, bool scans) {
    Grid grid = list || scans ? grid_over_shares(args) : Grid{1, SHARE_THREADS};
    RG_TRY(launch(settle_rows, grid, gpu->stream, args, list, scans, next_letter(gpu)));
    return rg_cuda(cudaEventRecord(gpu->tally_posted, gpu->stream), "recording an event");
}

rg_status cut_pieces(const Args &args, SplitKind kind, RowList rows, cudaStream_t stream) {
    return launch(cut_rows, {rows.count, WARP}, stream, args, kind, rows);
}

rg_status total_lengths(const rg_gpu *gpu, const Args &args, bool rebins) {
    return launch(rebins ? rebin_rows : total_rows, grid_over_shares(args), gpu->stream, args);
}

} // namespace rg
