/* Turns each row's bin into lists of rows and pieces, and tells the host their sizes. */
#include "gpu/spgemm/launches.cuh"

#include <atomic>
#include <chrono>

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

/* The ticket follows the tally, so the host need not wait for the end of the kernel. */
__device__ void post(const Tally *tally, Letter letter) {
    for (unsigned word = threadIdx.x; word < sizeof(Tally) / sizeof(uint32_t); word += THREADS)
        reinterpret_cast<uint32_t *>(&letter.box->tally)[word] =
            reinterpret_cast<const uint32_t *>(tally)[word];
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence_system();
        letter.box->posted = letter.ticket;
    }
}

__global__ void post_alone(const Tally *tally, Letter letter) {
    post(tally, letter);
}

/* A warp's rows stay together and in order, which keeps neighbours near each other in the cache. */
__global__ void __launch_bounds__(THREADS)
    scatter_rows(const Args args, int32_t *list, Letter letter) {
    __shared__ uint32_t in_total[BINS], in_block[BINS], start[BINS];
    if (blockIdx.x == 0 && letter.box)
        post(args.tally, letter);
    if (args.tally->rows_deferred > 0 || args.tally->rows_repeat)
        return; /* not every row has its bin yet */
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
    Piece piece = {row, first,    pieces, span, 0, shape.entries, shape.products / pieces,
                   0,   NOT_SAVED};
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

/* The rows that top-k cuts, and the entries that they lose. */
struct Cuts {
    uint32_t rows;
    unsigned long long entries;
};

__device__ int choose_fill_bin(const Args &args, int32_t row, int counted_in, Cuts &cuts) {
    Family counted_by = family_of(counted_in);
    if (counted_by <= STENCIL || counted_by >= RANGES ||
        (counted_by <= MERGE && args.selection.k == 0 && !args.mask_offsets))
        return counted_in;
    if (counted_by == COPY && args.whole_lengths)
        args.whole_lengths[row] = int32_t(args.products[row]);
    int length = args.whole_lengths ? args.whole_lengths[row]
                                    : int(args.c_offsets[row + 1] - args.c_offsets[row]);
    int kept =
        args.lengths ? kept_of(args, length) : int(args.c_offsets[row + 1] - args.c_offsets[row]);
    if (counted_by <= MERGE && kept == length)
        return length == 0 ? bin_of(NONE) : counted_in;

    RowShape shape = shape_of(args, row, args.products[row], args.spans[row]);
    int bin = fill_bin(args.geometry, shape, length, counted_by);
    bool by_bitmap = family_of(bin) == BITMAP;
    if (by_bitmap && args.saved && counted_by != BITMAP)
        args.saved_at[row] = NOT_SAVED;
    if (by_bitmap && length > args.geometry.bitmap_capacity(size_of(bin), words_for(shape.width)))
        atomicAdd(&args.tally->rows_filled_in_windows, 1);
    if (kept == length)
        return bin;
    cuts.rows++;
    cuts.entries += length - kept;
    return by_bitmap ? max(bin, bin_of(BITMAP, SMALLEST_SELECTING_BLOCK)) : bin;
}

__global__ void __launch_bounds__(THREADS) rebin_rows(const Args args) {
    __shared__ uint32_t in_block[BINS];
    Cuts cuts = {};
    if (threadIdx.x < BINS)
        in_block[threadIdx.x] = 0;
    __syncthreads();
    for (int64_t row = thread_index(); row < args.rows; row += int64_t(gridDim.x) * THREADS) {
        int bin = choose_fill_bin(args, int32_t(row), args.bins[row], cuts);
        args.bins[row] = uint8_t(bin);
        atomicAdd(&in_block[bin], 1);
    }
    __syncthreads();
    if (threadIdx.x < BINS && in_block[threadIdx.x] > 0)
        atomicAdd(&args.tally->rows[threadIdx.x], in_block[threadIdx.x]);
    if (args.selection.k == 0)
        return;
    cuts = {Warp::sum(cuts.rows), Warp::sum(cuts.entries)};
    if (Warp::lane() == 0 && cuts.rows > 0) {
        atomicAdd(&args.tally->rows_selected, cuts.rows);
        atomicAdd(&args.tally->entries_left_out, cuts.entries);
    }
}

} // namespace

rg_status list_rows(const Args &args, int32_t *list, Letter letter, cudaStream_t stream) {
    if (!list)
        return launch(post_alone, {1, THREADS}, stream, args.tally, letter);
    return launch(scatter_rows, grid_over_rows(args), stream, args, list, letter);
}

rg_status post_tally(rg_gpu *gpu, const Args &args, int32_t *list, cudaStream_t stream) {
    auto *box = static_cast<Mailbox *>(gpu->tally_mailbox);
    do
        box->awaited++;
    while (box->awaited == box->posted); /* a new mailbox may hold anything */
    RG_TRY(list_rows(args, list, {box, box->awaited}, stream));
    return rg_cuda(cudaEventRecord(gpu->tally_posted, stream), "recording an event");
}

/* Watching the mailbox is some microseconds quicker than the event, which reports failures and
 * waits as the application has told CUDA to. */
rg_status await_tally(rg_gpu *gpu, Tally &tally) {
    using Clock = std::chrono::steady_clock;
    const auto *box = static_cast<const Mailbox *>(gpu->tally_mailbox);
    Clock::time_point until = Clock::now() + std::chrono::microseconds(200);
    while (box->posted != box->awaited && Clock::now() < until)
        continue;
    if (box->posted != box->awaited)
        RG_TRY(rg_cuda(cudaEventSynchronize(gpu->tally_posted), "analysing the rows"));
    std::atomic_thread_fence(std::memory_order_acquire);
    tally = box->tally;
    return RG_OK;
}

rg_status cut_pieces(const Args &args, SplitKind kind, RowList rows, cudaStream_t stream) {
    return launch(cut_rows, {rows.count, WARP}, stream, args, kind, rows);
}

rg_status choose_fill_bins(const rg_gpu *gpu, const Args &args, cudaStream_t stream) {
    return launch(rebin_rows, striding_grid(gpu, args.rows, THREADS), stream, args);
}

} // namespace rg
