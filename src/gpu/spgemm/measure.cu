/* Gathers each row's statistics. A few lanes take a short row, a warp a long one, and the block a
 * giant one, so that no row holds up the rest. */
#include "gpu/spgemm/launches.cuh"

namespace rg {
namespace {

constexpr int THREADS = 256;
constexpr int ENTRIES_AHEAD = 4;
constexpr int MOST_ENTRIES_FOR_A_WARP = 1024;

struct Measure {
    unsigned long long products;
    int longest; /* row of B */
    int32_t low, high;
};

struct Shared {
    Measure measures[THREADS];
    int for_warps[THREADS], for_block[THREADS];
    int for_warps_count, for_block_count;
    uint32_t rows_in_bin[BINS];
    unsigned long long products, least_entries, bitmap_words;
};

/* Adds ENTRIES_AHEAD entries of A, `stride` apart, with their loads in flight together. */
__device__ void add_entries(const Args &args, int64_t at, int64_t end, int stride, bool with_span,
                            Measure &measure) {
    int32_t b_rows[ENTRIES_AHEAD];
    int64_t starts[ENTRIES_AHEAD];
    int lengths[ENTRIES_AHEAD];
#pragma unroll
    for (int i = 0; i < ENTRIES_AHEAD; i++)
        b_rows[i] = at + i * stride < end ? args.a_columns[at + i * stride] : -1;
#pragma unroll
    for (int i = 0; i < ENTRIES_AHEAD; i++) {
        starts[i] = b_rows[i] < 0 ? 0 : args.b_offsets[b_rows[i]];
        lengths[i] = b_rows[i] < 0 ? 0 : int(args.b_offsets[b_rows[i] + 1] - starts[i]);
    }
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
__device__ Measure measure_with_span(const Args &args, int32_t row, int first, int stride) {
    Measure measure = {0, 0, INT32_MAX, 0};
    int64_t at = args.a_offsets[row] + first;
    int64_t end = args.a_offsets[row + 1];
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
    for (at += stride; at < end; at += ENTRIES_AHEAD * stride)
        add(end);
    measure.products = Warp::sum(measure.products);
    measure.longest = Warp::largest(measure.longest);
    return measure;
}

template <int LANES>
__device__ void measure_short_rows(const Args &args, int64_t first_row, int rows, Shared &shared) {
    using Lanes = Group<LANES>;
    for (int first = 0; first < rows; first += THREADS / LANES) {
        int local = first + threadIdx.x / LANES;
        bool wanted = local < rows && is_wanted(args, first_row + local);
        int64_t begin = wanted ? args.a_offsets[first_row + local] : 0;
        int64_t end = wanted ? args.a_offsets[first_row + local + 1] : 0;
        bool is_short = end - begin <= (LANES == 1 ? 24 : 64);
        Measure measure = {0, 0, 0, args.geometry.cols};
        for (int64_t at = begin + Lanes::lane(); is_short && at < end; at += ENTRIES_AHEAD * LANES)
            add_entries(args, at, end, LANES, false, measure);
        measure.products = Lanes::sum(measure.products);
        measure.longest = Lanes::largest(measure.longest);
        if (!wanted || Lanes::lane() != 0)
            continue;
        if (end - begin > MOST_ENTRIES_FOR_A_WARP) {
            shared.for_block[atomicAdd(&shared.for_block_count, 1)] = local;
            measure = {0, 0, INT32_MAX, 0};
        } else if (!is_short || measure.products > MOST_PRODUCTS_FOR_COUNT_HASH) {
            shared.for_warps[atomicAdd(&shared.for_warps_count, 1)] = local;
        }
        shared.measures[local] = measure;
    }
}

__device__ void measure_long_rows(const Args &args, int64_t first_row, Shared &shared) {
    int warp = threadIdx.x / WARP;
    for (int i = warp; i < shared.for_warps_count; i += THREADS / WARP) {
        int local = shared.for_warps[i];
        Measure measure = measure_with_span(args, int32_t(first_row + local), 0, WARP);
        if (Warp::lane() == 0)
            shared.measures[local] = measure;
    }
    for (int i = 0; i < shared.for_block_count; i++) {
        int local = shared.for_block[i];
        Measure share = measure_with_span(args, int32_t(first_row + local), warp * WARP, THREADS);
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
    return offsets[0] < offsets[1] && offsets[1] < offsets[2] &&
           abs(args.a_columns[offsets[0]] - args.a_columns[offsets[1]]) <= nearby;
}

__device__ bool is_regular(const Args &args, int32_t row) {
    return starts_near_next(args, row) || starts_near_next(args, row - 1);
}

/* Records a row's statistics, and returns its bin. */
__device__ int record_row(const Args &args, int32_t row, const Measure &measure) {
    auto products = uint32_t(min(measure.products, (unsigned long long)UINT32_MAX));
    RowShape shape = shape_of(args, row, products, {measure.low, measure.high});
    int bin = count_bin(args.geometry, shape, is_regular(args, row));
    Family family = family_of(bin);
    if (family >= HASH) {
        args.products[row] = shape.products;
        args.spans[row] = {measure.low, measure.high};
    }
    if (family == SPLIT)
        atomicAdd(&args.tally->pieces[size_of(bin)], choose_split(args.geometry, shape).pieces);
    if (bin == bin_of(SPLIT, SPLIT_ENTRIES))
        atomicAdd(&args.tally->united_words, words_for(shape.width));
    if (args.lengths && (family <= COPY || family == SPLIT))
        args.lengths[row] = family == COPY ? shape.products : 0;
    return bin;
}

__device__ void add_from_warp(unsigned long long *total, unsigned long long own) {
    own = Warp::sum(own);
    if (Warp::lane() == 0 && own > 0)
        atomicAdd(total, own);
}

template <int LANES>
__global__ void __launch_bounds__(THREADS) measure_tiles(const Args args, int tile_rows) {
    __shared__ Shared shared;
    unsigned long long products = 0;
    unsigned long long least_entries = 0;
    unsigned long long bitmap_words = 0;
    if (threadIdx.x < BINS)
        shared.rows_in_bin[threadIdx.x] = 0;
    if (threadIdx.x == 0) {
        shared.for_warps_count = shared.for_block_count = 0;
        shared.products = shared.least_entries = shared.bitmap_words = 0;
    }
    __syncthreads();

    for (int64_t first_row = int64_t(blockIdx.x) * tile_rows; first_row < args.rows;
         first_row += int64_t(gridDim.x) * tile_rows) {
        measure_short_rows<LANES>(args, first_row, tile_rows, shared);
        __syncthreads();
        measure_long_rows(args, first_row, shared);
        __syncthreads();

        int64_t row = first_row + threadIdx.x;
        int bin = int(threadIdx.x) < tile_rows && row < args.rows ? bin_of(NONE) : -1;
        if (bin >= 0 && is_wanted(args, row)) {
            Measure measure = shared.measures[threadIdx.x];
            bin = record_row(args, int32_t(row), measure);
            products += measure.products;
            least_entries += measure.longest;
            if (family_of(bin) == BITMAP || bin == bin_of(SPLIT, SPLIT_BITMAP))
                bitmap_words += words_for(measure.high - measure.low);
        }
        if (bin >= 0) {
            args.bins[row] = uint8_t(bin);
            atomicAdd(&shared.rows_in_bin[bin], 1);
        }
        if (threadIdx.x == 0)
            shared.for_warps_count = shared.for_block_count = 0;
        __syncthreads();
    }

    add_from_warp(&shared.products, products);
    add_from_warp(&shared.least_entries, least_entries);
    add_from_warp(&shared.bitmap_words, bitmap_words);
    __syncthreads();
    if (threadIdx.x < BINS && shared.rows_in_bin[threadIdx.x] > 0)
        atomicAdd(&args.tally->rows[threadIdx.x], shared.rows_in_bin[threadIdx.x]);
    if (threadIdx.x == 0) {
        atomicAdd(&args.tally->products, shared.products);
        atomicAdd(&args.tally->least_entries, shared.least_entries);
        atomicAdd(&args.tally->bitmap_words, shared.bitmap_words);
    }
}

} // namespace

rg_status measure_rows(const rg_gpu *gpu, const Args &args, int64_t a_entries) {
    constexpr int blocks_per_multiprocessor = 16;
    int64_t most_blocks = int64_t(blocks_per_multiprocessor) * gpu->multiprocessors;
    int64_t mean_entries = a_entries / args.rows;
    int lanes = mean_entries <= 7 ? 1 : mean_entries <= 20 ? 4 : 8;
    auto kernel = lanes == 1 ? measure_tiles<1> : lanes == 4 ? measure_tiles<4> : measure_tiles<8>;

    /* Few rows make small tiles, so that they still reach every multiprocessor. */
    int tile_rows = THREADS;
    while (tile_rows > 1 && args.rows / tile_rows < 4 * gpu->multiprocessors)
        tile_rows /= 2;
    int64_t tiles = divide_up<int64_t>(args.rows, tile_rows);
    return launch(kernel, {tiles < most_blocks ? tiles : most_blocks, THREADS}, gpu->stream, args,
                  tile_rows);
}

} // namespace rg
