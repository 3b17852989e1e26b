/* Gathers each row's statistics. A few lanes take a short row, a warp a long one, and the block a
 * longer one. A block with far more than its share defers its long rows to the whole device. */
#include "gpu/spgemm/launches.cuh"

namespace rg {
namespace {

constexpr int THREADS = 256;
constexpr int FEW_AHEAD = 4, MANY_AHEAD = 8;
constexpr int MOST_ENTRIES_FOR_A_GROUP = 64;
constexpr int MOST_ENTRIES_FOR_A_WARP = 1024;
constexpr uint8_t DEFERRED = UINT8_MAX; /* in place of a bin */

struct Measure {
    unsigned long long products;
    int longest; /* row of B */
    int32_t low, high;
};

/* What a thread has for the tally. */
struct Totals {
    unsigned long long products, least_entries, bitmap_words, tree_work;
    uint32_t most_entries;
};

struct Shared {
    Measure measures[THREADS];
    int for_warps[THREADS], for_block[THREADS];
    int for_warps_count, for_block_count;
    uint32_t rows_in_bin[BINS];
    Totals totals;
};

__device__ bool keeps_bin(const Args &args, int64_t row) {
    return args.keeps_bins &&
           (args.bins[row] == bin_of(STENCIL) || args.bins[row] == bin_of(ONE_PASS));
}

/* The row at a place in the order of measuring; past the last, one that is not wanted. */
__device__ int64_t row_at(const Args &args, int64_t place) {
    return args.order && place < args.rows ? args.order[place] : place;
}

/* Adds ENTRIES_AHEAD entries of A, `stride` apart, with their loads in flight together. */
template <int ENTRIES_AHEAD = FEW_AHEAD>
__device__ void add_entries(const Args &args, int64_t at, int64_t end, int stride, bool with_span,
                            Measure &measure) {
    int32_t b_rows[ENTRIES_AHEAD];
    int64_t starts[ENTRIES_AHEAD];
    int lengths[ENTRIES_AHEAD];
#pragma unroll
    for (int i = 0; i < ENTRIES_AHEAD; i++)
        b_rows[i] = at + i * stride < end ? args.a_columns[at + i * stride] : -1;
    /* The test is outside the loop, since a branch there would keep the loads apart. */
    auto find_rows = [&](auto find) {
#pragma unroll
        for (int i = 0; i < ENTRIES_AHEAD; i++) {
            starts[i] = b_rows[i] < 0 ? 0 : find(b_rows[i]);
            lengths[i] = b_rows[i] < 0 ? 0 : int(find(b_rows[i] + int64_t(1)) - starts[i]);
        }
    };
    if (args.b_length > 0)
        find_rows([&](int64_t row) { return (row - args.b_first_row) * args.b_length; });
    else
        find_rows([&](int64_t row) { return args.b_offsets[row]; });
    Span spans[ENTRIES_AHEAD];
#pragma unroll
    for (int i = 0; i < ENTRIES_AHEAD; i++) {
        bool wanted = with_span && lengths[i] > 0;
        spans[i].low = wanted ? args.b_columns[starts[i]] : INT32_MAX;
        spans[i].high = wanted ? args.b_columns[starts[i] + lengths[i] - 1] : -1;
    }
#pragma unroll
    for (int i = 0; i < ENTRIES_AHEAD; i++) {
        measure.products += lengths[i];
        measure.longest = max(measure.longest, lengths[i]);
        measure.low = min(measure.low, spans[i].low);
        measure.high = max(measure.high, spans[i].high + 1);
    }
}

/* Finding a span costs two more loads an entry. That stops once the span is over half of all the
 * columns, since using them all is then nearly as good. Each warp gets the measure of its share. */
__device__ Measure measure_with_span(const Args &args, int64_t at, int64_t end, int stride) {
    Measure measure = {0, 0, INT32_MAX, 0};
    bool with_span = true;
    auto add = [&](int64_t until) {
        add_entries(args, at + Warp::lane(), until, stride, with_span, measure);
        if (!with_span)
            return;
        measure.low = Warp::smallest(measure.low);
        measure.high = Warp::largest(measure.high);
        if (measure.high - measure.low > args.geometry.cols / 2) {
            measure.low = 0;
            measure.high = args.geometry.cols;
            with_span = false;
        }
    };
    add(min(end, at + WARP));
    for (at += stride; at < end && (with_span || end - at <= FEW_AHEAD * stride);
         at += FEW_AHEAD * stride)
        add(end);
    for (; at < end; at += MANY_AHEAD * stride)
        add_entries<MANY_AHEAD>(args, at + Warp::lane(), end, stride, false, measure);
    measure.products = Warp::sum(measure.products);
    measure.longest = Warp::largest(measure.longest);
    return measure;
}

/* The span of a short row of A with many products. The whole warp calls it. */
template <int LANES>
__device__ Span span_of_short_row(const Args &args, int64_t at, int64_t end) {
    Measure own = {0, 0, INT32_MAX, 0};
    int32_t half = args.geometry.cols / 2;
    for (at += Group<LANES>::lane(); at < end && own.high - own.low <= half;
         at += FEW_AHEAD * LANES)
        add_entries(args, at, end, LANES, true, own);
    Span span = {Group<LANES>::smallest(own.low), Group<LANES>::largest(own.high)};
    return span.high - span.low > half ? Span{0, args.geometry.cols} : span;
}

template <int LANES>
__device__ void measure_short_rows(const Args &args, int64_t first_row, int rows, bool defers,
                                   Shared &shared) {
    using Lanes = Group<LANES>;
    for (int first = 0; first < rows; first += THREADS / LANES) {
        int local = first + threadIdx.x / LANES;
        int64_t row = row_at(args, first_row + local);
        bool wanted = local < rows && is_wanted(args, row) && !keeps_bin(args, row);
        int64_t begin = wanted ? args.a_offsets[row] : 0;
        int64_t end = wanted ? args.a_offsets[row + 1] : 0;
        bool is_short = end - begin <= (LANES == 1 ? 24 : MOST_ENTRIES_FOR_A_GROUP);
        Measure measure = {0, 0, 0, args.geometry.cols};
        for (int64_t at = begin + Lanes::lane(); is_short && at < end; at += FEW_AHEAD * LANES)
            add_entries(args, at, end, LANES, false, measure);
        measure.products = Lanes::sum(measure.products);
        measure.longest = Lanes::largest(measure.longest);
        bool needs_span = measure.products > MOST_PRODUCTS_FOR_COUNT_HASH;
        if (__any_sync(ALL_LANES, needs_span)) {
            Span span = span_of_short_row<LANES>(args, begin, needs_span ? end : begin);
            measure.low = needs_span ? span.low : measure.low;
            measure.high = needs_span ? span.high : measure.high;
        }
        if (!wanted || Lanes::lane() != 0 || (defers && end - begin > MOST_ENTRIES_FOR_A_GROUP))
            continue;
        if (end - begin > MOST_ENTRIES_FOR_A_WARP) {
            shared.for_block[atomicAdd(&shared.for_block_count, 1)] = local;
            measure = {0, 0, INT32_MAX, 0};
        } else if (!is_short) {
            shared.for_warps[atomicAdd(&shared.for_warps_count, 1)] = local;
        }
        shared.measures[local] = measure;
    }
}

__device__ void measure_long_rows(const Args &args, int64_t first_row, Shared &shared) {
    int warp = threadIdx.x / WARP;
    for (int i = warp; i < shared.for_warps_count; i += THREADS / WARP) {
        int local = shared.for_warps[i];
        const int64_t *offsets = args.a_offsets + row_at(args, first_row + local);
        Measure measure = measure_with_span(args, offsets[0], offsets[1], WARP);
        if (Warp::lane() == 0)
            shared.measures[local] = measure;
    }
    for (int i = 0; i < shared.for_block_count; i++) {
        int local = shared.for_block[i];
        const int64_t *offsets = args.a_offsets + row_at(args, first_row + local);
        Measure share = measure_with_span(args, offsets[0] + warp * WARP, offsets[1], THREADS);
        if (Warp::lane() == 0) {
            Measure &measure = shared.measures[local];
            atomicAdd(&measure.products, share.products);
            atomicMax(&measure.longest, share.longest);
            atomicMin(&measure.low, share.low);
            atomicMax(&measure.high, share.high);
        }
    }
}

__device__ bool starts_near_next(const Args &args, int32_t row) {
    constexpr int nearby = 4;
    if (row < 0 || !is_wanted(args, row + 1) || !is_wanted(args, row))
        return false;
    const int64_t *offsets = args.a_offsets + row;
    int64_t own = offsets[1] - offsets[0], next = offsets[2] - offsets[1];
    return own > 0 && next > 0 && abs(own - next) <= 1 &&
           abs(args.a_columns[offsets[0]] - args.a_columns[offsets[1]]) <= nearby;
}

__device__ bool is_regular(const Args &args, int32_t row) {
    return starts_near_next(args, row) || starts_near_next(args, row - 1);
}

/* The row's pieces are charged as words too. */
__device__ bool reserve_global(const Args &args, const RowShape &row) {
    uint32_t words = words_for(row.width) +
                     pieces_of(args.geometry, row, SPLIT_GLOBAL) * (sizeof(Piece) / sizeof(uint2));
    if (atomicAdd(&args.tally->global_words_asked, words) + words > args.geometry.global_words)
        return false;
    atomicAdd(&args.tally->global_words, words_for(row.width));
    return true;
}

/* Records a row's statistics, and returns its bin. */
__device__ int record_row(const Args &args, int32_t row, const Measure &measure, Totals &totals) {
    auto products = uint32_t(min(measure.products, (unsigned long long)UINT32_MAX));
    RowShape shape = shape_of(args, row, products, {measure.low, measure.high});
    int bin = count_bin(args.geometry, shape, is_regular(args, row),
                        [&] { return reserve_global(args, shape); });
    if (needs_no_count(args.geometry, shape, measure.longest, family_of(bin)))
        bin = bin_of(UNCOUNTED);
    Family family = family_of(bin);
    if (family >= HASH || args.selection.k > 0) {
        args.products[row] = shape.products;
        args.spans[row] = {measure.low, measure.high};
    }
    if (family == SPLIT) {
        int pieces = pieces_of(args.geometry, shape, SplitKind(size_of(bin)));
        atomicAdd(&args.tally->pieces[size_of(bin)], pieces);
        if (size_of(bin) == SPLIT_ENTRIES)
            atomicAdd(&args.tally->united_words, words_for(shape.width));
        if (size_of(bin) == SPLIT_TREE)
            totals.tree_work += (unsigned long long)pieces * shape.entries;
    }
    if (args.lengths && family <= COPY)
        args.lengths[row] = family == NONE ? 0 : kept_of(args, int(products));
    if (args.lengths && (family == RANGES || family == SPLIT))
        args.lengths[row] = family == RANGES ? shape.kept : 0;

    totals.least_entries += measure.longest;
    totals.most_entries = max(totals.most_entries, uint32_t(shape.entries));
    if (family == BITMAP || bin == bin_of(SPLIT, SPLIT_BITMAP))
        totals.bitmap_words += words_for(shape.width);
    if (family == TREE || bin == bin_of(SPLIT, SPLIT_TREE))
        totals.tree_work += family == TREE ? products : products / 4; /* most pieces are ranked */
    return bin;
}

__device__ void start_totals(Shared &shared) {
    if (threadIdx.x < BINS)
        shared.rows_in_bin[threadIdx.x] = 0;
    if (threadIdx.x == 0) {
        shared.for_warps_count = shared.for_block_count = 0;
        shared.totals = {};
    }
    __syncthreads();
}

__device__ void finish_totals(Tally *tally, const Totals &own, Shared &shared) {
    Totals &block = shared.totals;
    add_from_warp(&block.products, own.products);
    add_from_warp(&block.least_entries, own.least_entries);
    add_from_warp(&block.bitmap_words, own.bitmap_words);
    add_from_warp(&block.tree_work, own.tree_work);
    uint32_t most_entries = Warp::largest(own.most_entries);
    if (Warp::lane() == 0)
        atomicMax(&block.most_entries, most_entries);
    __syncthreads();
    if (threadIdx.x < BINS && shared.rows_in_bin[threadIdx.x] > 0)
        atomicAdd(&tally->rows[threadIdx.x], shared.rows_in_bin[threadIdx.x]);
    if (threadIdx.x == 0) {
        atomicAdd(&tally->products, block.products);
        atomicAdd(&tally->least_entries, block.least_entries);
        atomicMax(&tally->most_entries, block.most_entries);
        if (block.bitmap_words > 0)
            atomicAdd(&tally->bitmap_words, block.bitmap_words);
        if (block.tree_work > 0)
            atomicAdd(&tally->tree_work, block.tree_work);
    }
}

/* Returns the row's bin, or DEFERRED. */
__device__ int settle_row(const Args &args, int32_t row, bool defers, const Measure &measure,
                          Totals &totals) {
    if (!is_wanted(args, row))
        return bin_of(NONE);
    if (keeps_bin(args, row))
        return args.bins[row];
    if (defers && args.a_offsets[row + 1] - args.a_offsets[row] > MOST_ENTRIES_FOR_A_GROUP) {
        args.products[row] = 0;
        args.spans[row] = {INT32_MAX, 0};
        atomicAdd(&args.tally->rows_deferred, 1);
        return DEFERRED;
    }
    totals.products += measure.products;
    return record_row(args, row, measure, totals);
}

/* For the whole block. Ordered rows are not neighbours in A, so only a giant one shows. */
__device__ bool is_overloaded(const Args &args, int64_t first, int64_t end, int64_t most_entries) {
    if (!args.order)
        return args.a_offsets[end] - args.a_offsets[first] > most_entries;
    const int64_t *own = args.a_offsets + args.order[min(first + threadIdx.x, end - 1)];
    return __syncthreads_or(own[1] - own[0] > most_entries / 4);
}

template <int LANES>
__global__ void __launch_bounds__(THREADS, MOST_RESIDENT_THREADS * 5 / 8 / THREADS)
    measure_tiles(Args args, int tile_rows, int64_t most_tile_entries, bool sampled) {
    __shared__ Shared shared;
    if (sampled && args.tally->rows_repeat)
        return;
    if (args.b_length > 0 && args.tally->b_is_uneven)
        args.b_length = 0;
    Totals totals = {};
    start_totals(shared);
    for (int64_t first_row = int64_t(blockIdx.x) * tile_rows; first_row < args.rows;
         first_row += int64_t(gridDim.x) * tile_rows) {
        int64_t end_row = min(first_row + tile_rows, int64_t(args.rows));
        bool defers =
            most_tile_entries > 0 && is_overloaded(args, first_row, end_row, most_tile_entries);
        measure_short_rows<LANES>(args, first_row, tile_rows, defers, shared);
        __syncthreads();
        measure_long_rows(args, first_row, shared);
        __syncthreads();

        if (first_row + threadIdx.x < end_row) {
            int64_t row = row_at(args, first_row + threadIdx.x);
            int bin = settle_row(args, int32_t(row), defers, shared.measures[threadIdx.x], totals);
            args.bins[row] = uint8_t(bin);
            if (bin != DEFERRED)
                atomicAdd(&shared.rows_in_bin[bin], 1);
        }
        if (threadIdx.x == 0)
            shared.for_warps_count = shared.for_block_count = 0;
        __syncthreads();
    }
    finish_totals(args.tally, totals, shared);
}

/* For one thread. A sum that wraps is set to the limit, from which any later sum wraps too. */
__device__ void add_share(const Args &args, int64_t row, const Measure &share) {
    auto products = uint32_t(min(share.products, (unsigned long long)UINT32_MAX));
    if (atomicAdd(&args.products[row], products) + products < products)
        atomicExch(&args.products[row], UINT32_MAX);
    atomicMin(&args.spans[row].low, share.low);
    atomicMax(&args.spans[row].high, share.high);
}

/* A warp takes consecutive entries of A, and measures those in deferred rows. */
__global__ void __launch_bounds__(THREADS) measure_shares(const Args args) {
    __shared__ Shared shared;
    Totals totals = {};
    start_totals(shared);
    const int64_t *offsets = args.a_offsets;
    int64_t begin = offsets[0] + thread_index() / WARP * MOST_ENTRIES_FOR_A_WARP;
    int64_t end = min(begin + MOST_ENTRIES_FOR_A_WARP, offsets[args.rows]);
    for (int64_t first = row_of_entry(offsets, args.rows, begin);
         begin < end && first < args.rows && offsets[first] < end; first += WARP) {
        int64_t own = first + Warp::lane();
        unsigned deferred =
            Warp::ballot(own < args.rows && offsets[own] < end && args.bins[own] == DEFERRED);
        for (; deferred != 0; deferred &= deferred - 1) {
            int64_t row = first + __ffs(int(deferred)) - 1;
            Measure share =
                measure_with_span(args, max(begin, offsets[row]), min(end, offsets[row + 1]), WARP);
            if (Warp::lane() == 0) {
                add_share(args, row, share);
                totals.products += share.products;
            }
        }
    }
    finish_totals(args.tally, totals, shared);
}

__global__ void __launch_bounds__(THREADS) record_deferred(const Args args) {
    __shared__ Shared shared;
    Totals totals = {};
    start_totals(shared);
    for (int64_t row = thread_index(); row < args.rows; row += int64_t(gridDim.x) * THREADS) {
        if (args.bins[row] != DEFERRED)
            continue;
        Measure measure = {args.products[row], 0, args.spans[row].low, args.spans[row].high};
        int bin = record_row(args, int32_t(row), measure, totals);
        args.bins[row] = uint8_t(bin);
        atomicAdd(&shared.rows_in_bin[bin], 1);
    }
    if (thread_index() == 0)
        args.tally->rows_deferred = 0;
    finish_totals(args.tally, totals, shared);
}

__global__ void check_lengths(const Args args, int64_t b_rows) {
    bool uneven = false;
    for (int64_t row = thread_index(); row <= b_rows; row += int64_t(gridDim.x) * THREADS)
        uneven |= args.b_offsets[args.b_first_row + row] != row * args.b_length;
    if (__syncthreads_or(uneven) && threadIdx.x == 0)
        atomicOr(&args.tally->b_is_uneven, 1);
}

} // namespace

rg_status guess_even_rows(const rg_gpu *gpu, const rg_spgemm *spgemm, Args &args) {
    constexpr int64_t least_entries = 8192; /* of A, for each multiprocessor */
    const rg_csr &b = spgemm->b;
    if (b.nnz == 0 || b.nnz % b.rows != 0 ||
        spgemm->a.nnz < max(b.rows, least_entries * gpu->multiprocessors))
        return RG_OK;
    args.b_length = int(b.nnz / b.rows);
    return launch(check_lengths, striding_grid(gpu, b.rows + 1, THREADS), gpu->stream, args,
                  b.rows);
}

rg_status measure_rows(const rg_gpu *gpu, const Args &args, int64_t a_entries, bool sampled) {
    int64_t mean_entries = a_entries / args.rows;
    int lanes = mean_entries <= 7 ? 1 : mean_entries <= 20 ? 4 : 8;
    auto kernel = lanes == 1 ? measure_tiles<1> : lanes == 4 ? measure_tiles<4> : measure_tiles<8>;

    /* Few rows make small tiles, so that they still reach every multiprocessor. */
    int tile_rows = THREADS, tiles_each = mean_entries > MOST_ENTRIES_FOR_A_GROUP ? 4 : 2;
    while (tile_rows > 1 && args.rows / tile_rows < tiles_each * gpu->multiprocessors)
        tile_rows /= 2;
    /* Deferring costs the host another wait, in which a block measures this many entries. */
    constexpr int64_t least_to_defer = 65536;
    int64_t most_tile_entries = max(least_to_defer, a_entries / (4 * gpu->multiprocessors));
    int64_t tiles = divide_up<int64_t>(args.rows, tile_rows);
    return launch(kernel, striding_grid(gpu, tiles * THREADS, THREADS), gpu->stream, args,
                  tile_rows, a_entries > most_tile_entries ? most_tile_entries : 0, sampled);
}

rg_status measure_deferred_rows(const rg_gpu *gpu, const Args &args, int64_t a_entries) {
    int64_t blocks = divide_up<int64_t>(a_entries, MOST_ENTRIES_FOR_A_WARP * (THREADS / WARP));
    RG_TRY(launch(measure_shares, {blocks, THREADS}, gpu->stream, args));
    return launch(record_deferred, striding_grid(gpu, args.rows, THREADS), gpu->stream, args);
}

} // namespace rg
