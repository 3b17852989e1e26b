/* Finding on the GPU which rows of B a block of A refers to. */
#include "gpu/rows.cuh"

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

namespace rg::rows {
namespace {

constexpr const char *FINDING = "finding the needed rows";
constexpr const char *WHAT = "the list of needed rows";
constexpr int CLASSIFY_BLOCK = 1024;

struct Unite {
    __host__ __device__ rg_boundary operator()(const rg_boundary &x, const rg_boundary &y) const {
        return {x.rows + y.rows, x.entries + y.entries, x.lowest < y.lowest ? x.lowest : y.lowest,
                x.highest > y.highest ? x.highest : y.highest};
    }
};

/* Columns are sorted, so a row's first and last decide. */
__global__ void __launch_bounds__(CLASSIFY_BLOCK)
    classify_rows(rg_csr a, int32_t first, int32_t end, uint8_t *row_class, rg_boundary *parts) {
    using Reduce = cub::BlockReduce<rg_boundary, CLASSIFY_BLOCK>;
    __shared__ Reduce::TempStorage storage;
    rg_boundary part = {0, 0, INT32_MAX, 0};
    for (int64_t i = thread_index(); i < a.rows; i += gridDim.x * CLASSIFY_BLOCK) {
        int64_t begin = a.offsets[i];
        int64_t length = a.offsets[i + 1] - begin;
        int32_t lowest = length > 0 ? a.columns[begin] : 0;
        int32_t highest = length > 0 ? a.columns[begin + length - 1] : 0;
        bool outside = length > 0 && (lowest < first || highest >= end);
        row_class[i] = outside ? RG_BOUNDARY : RG_INTERIOR;
        if (outside)
            part = Unite{}(part, {1, length, lowest, highest});
    }
    part = Reduce(storage).Reduce(part, Unite{});
    if (threadIdx.x == 0)
        parts[blockIdx.x] = part;
}

struct BoundaryRow {
    const int64_t *offsets;
    const uint8_t *row_class;
    __device__ Span operator()(int64_t i) const {
        if (row_class && row_class[i] != RG_BOUNDARY)
            return {0, 0, 0};
        return {offsets[i], offsets[i + 1], 0};
    }
};

/* Calls act(span) with the whole block, for each of its tiles of rows that has boundary entries.
 * Most have none, so each lane of a row looks at another tile and the loads overlap. A block's
 * tiles lie far apart, since boundary rows come in runs. */
template <typename Act>
__device__ void for_boundary_tiles(int64_t count, BoundaryRow rows, Act act) {
    int64_t tile = blockIdx.x + static_cast<int64_t>(threadIdx.x % LANES_A_ROW) * gridDim.x;
    int64_t row = tile * ROWS_A_BLOCK + threadIdx.x / LANES_A_ROW;
    Span seen = row < count ? rows(row) : Span{0, 0, 0};
#pragma unroll 1
    for (int lane = 0; lane < LANES_A_ROW; lane++) {
        Span span = {Group<LANES_A_ROW>::from_lane(seen.begin, lane),
                     Group<LANES_A_ROW>::from_lane(seen.end, lane), 0};
        if (__syncthreads_or(span.begin < span.end))
            act(span);
    }
}

/* The grid for for_boundary_tiles. A block takes one tile or, once the GPU is full, up to
 * LANES_A_ROW. */
Grid tile_grid(rg_backend *backend, int64_t rows) {
    int64_t tiles = divide_up<int64_t>(rows, ROWS_A_BLOCK);
    int64_t resident = rg_gpu_of(backend)->multiprocessors * (1024 / BLOCK);
    return {std::max(divide_up<int64_t>(tiles, LANES_A_ROW), std::min(tiles, resident)), BLOCK};
}

/* A bit for each column from `lowest` on, and for each word how many lower columns are marked. */
struct Bitmap {
    uint32_t *words;
    int64_t *before;
    int64_t word_count;
    int32_t lowest;

    /* How many marked columns are below this one. */
    __device__ int64_t operator()(int64_t column) const {
        int64_t place = column > lowest ? column - lowest : 0;
        if (place / 32 >= word_count)
            return before[word_count];
        return before[place / 32] + __popc(words[place / 32] & ((1U << place % 32) - 1));
    }
};

struct SortedList {
    const int32_t *columns;
    const unsigned long long *count;
    __device__ int64_t operator()(int64_t column) const {
        return rg_columns_below(columns, static_cast<int64_t>(*count), column);
    }
};

/* Neighbouring rows mark the same few words, and atomics on one word take turns. So a block
 * collects its marks in shared memory, where the first word to ask for a slot keeps it. */
struct Mark {
    static constexpr uint32_t VACANT = UINT32_MAX;
    const int32_t *columns;
    Bitmap bitmap;
    uint32_t *tenants, *marks;

    __device__ void operator()(int64_t e, int64_t) const {
        uint32_t place = columns[e] - bitmap.lowest;
        uint32_t word = place / 32;
        uint32_t bit = 1U << place % 32;
        uint32_t tenant = atomicCAS(tenants + word % BLOCK, VACANT, word);
        if (tenant == VACANT || tenant == word)
            atomicOr(marks + word % BLOCK, bit);
        else
            publish(word, bit);
    }

    __device__ void publish(uint32_t word, uint32_t bits) const {
        if (bits & ~__ldcg(bitmap.words + word))
            atomicOr(bitmap.words + word, bits);
    }
};

__global__ void __launch_bounds__(BLOCK) mark_columns(rg_csr a, BoundaryRow rows, Bitmap bitmap) {
    __shared__ uint32_t tenants[BLOCK];
    __shared__ uint32_t marks[BLOCK];
    Mark mark = {a.columns, bitmap, tenants, marks};
    for_boundary_tiles(a.rows, rows, [&](Span span) {
        tenants[threadIdx.x] = Mark::VACANT;
        marks[threadIdx.x] = 0;
        __syncthreads();
        visit_spans(span, mark);
        __syncthreads();
        if (marks[threadIdx.x])
            mark.publish(tenants[threadIdx.x], marks[threadIdx.x]);
    });
}

struct MarksIn {
    const uint32_t *words;
    __device__ int64_t operator()(int64_t w) const { return __popc(words[w]); }
};

__global__ void count_marks(Bitmap bitmap) {
    if (thread_index() < bitmap.word_count)
        bitmap.before[thread_index()] = __popc(bitmap.words[thread_index()]);
}

/* Lists the marked columns, a thread a word. Fills in bitmap.before unless it is `summed`. */
__global__ void __launch_bounds__(PREFIX_BLOCK)
    list_marks(Bitmap bitmap, bool summed, int32_t *needed) {
    int64_t w = thread_index();
    uint32_t bits = w < bitmap.word_count ? bitmap.words[w] : 0;
    int64_t before = 0;
    if (!summed) {
        before = sum_before(__popc(bits), MarksIn{bitmap.words});
        if (w <= bitmap.word_count)
            bitmap.before[w] = before;
    } else if (bits) {
        before = bitmap.before[w];
    }
    /* The warp lists one word at a time, so that its stores are adjacent. */
    int lane = Warp::lane();
    for (uint32_t holders = Warp::ballot(bits != 0); holders; holders &= holders - 1) {
        int holder = __ffs(holders) - 1;
        uint32_t held = Warp::from_lane(bits, holder);
        int32_t first = Warp::from_lane(static_cast<int32_t>(before), holder);
        if (held >> lane & 1)
            needed[first + Warp::votes_before(held)] =
                static_cast<int32_t>(bitmap.lowest + 32 * (w - lane + holder) + lane);
    }
}

struct Collect {
    const int32_t *columns;
    int32_t *list;
    unsigned long long *count;
    __device__ void operator()(int64_t e, int64_t) const { list[atomicAdd(count, 1)] = columns[e]; }
};

template <typename Rank>
struct Locate {
    const int32_t *columns;
    int32_t *positions;
    Rank rank;
    __device__ void operator()(int64_t e, int64_t) const {
        positions[e] = static_cast<int32_t>(rank(columns[e]));
    }
};

/* The last block also answers some cuts, which saves a launch. */
template <typename Rank>
__global__ void __launch_bounds__(BLOCK)
    locate_columns(int64_t count, BoundaryRow rows, Locate<Rank> locate, int64_t *cuts,
                   int cut_count) {
    for_boundary_tiles(count, rows, [&](Span span) { visit_spans(span, locate); });
    if (blockIdx.x == gridDim.x - 1 && static_cast<int>(threadIdx.x) < cut_count)
        cuts[threadIdx.x] = locate.rank(cuts[threadIdx.x]);
}

struct Renumbering {
    rg_backend *backend;
    const rg_csr *a;
    BoundaryRow rows;
    const rg_boundary *boundary;
    int32_t *positions;
    int32_t **needed;
    int64_t *cuts;
    int cut_count;

    template <typename Rank>
    rg_status locate(Rank rank) const {
        int64_t *slots = mailbox_of<int64_t>(backend);
        int some = std::min({cut_count, BLOCK, MAILBOX_SLOTS});
        std::copy_n(cuts, some, slots);
        RG_TRY(launch(locate_columns<Rank>, tile_grid(backend, a->rows), stream_of(backend),
                      a->rows, rows, Locate<Rank>{a->columns, positions, rank}, slots, some));
        RG_TRY(finished(backend, FINDING));
        std::copy_n(slots, some, cuts);
        return map_cuts(backend, cuts + some, cut_count - some, rank, FINDING);
    }

    rg_status by_bitmap(int64_t word_count) const {
        Scratch<int64_t> memory(backend);
        RG_TRY(memory.allocate(word_count + 1 + (word_count + 1) / 2, WHAT));
        Bitmap bitmap = {reinterpret_cast<uint32_t *>(memory.data + word_count + 1), memory.data,
                         word_count, boundary->lowest};
        RG_TRY(backend->memory->zero(backend, bitmap.words, word_count * sizeof(uint32_t)));
        RG_TRY(launch(mark_columns, tile_grid(backend, a->rows), stream_of(backend), *a, rows,
                      bitmap));
        RG_TRY(rg_alloc(backend, std::min(boundary->entries, 32 * word_count), sizeof **needed,
                        needed, WHAT));
        bool summed = word_count > MOST_FOR_PREFIX;
        if (summed) {
            RG_TRY(spawn(backend, word_count, count_marks, bitmap));
            RG_TRY(scan(backend, bitmap.before, word_count, nullptr));
        }
        RG_TRY(launch(list_marks, {divide_up<int64_t>(word_count + 1, PREFIX_BLOCK), PREFIX_BLOCK},
                      stream_of(backend), bitmap, summed, *needed));
        return locate(bitmap);
    }

    rg_status by_sorting() const {
        cudaStream_t stream = stream_of(backend);
        int entries = static_cast<int>(boundary->entries); /* fewer than a bitmap has words */
        Scratch<unsigned long long> count(backend);
        Scratch<int32_t> sorted(backend);
        RG_TRY(count.allocate(1, WHAT));
        RG_TRY(sorted.allocate(entries, WHAT));
        RG_TRY(rg_alloc(backend, entries, sizeof **needed, needed, WHAT));
        RG_TRY(backend->memory->zero(backend, count.data, sizeof *count.data));
        RG_TRY(for_each_entry(backend, a->rows, rows, Collect{a->columns, *needed, count.data}));
        RG_TRY(run_cub(backend, FINDING, [&](void *storage, size_t &bytes) {
            return cub::DeviceRadixSort::SortKeys(storage, bytes, *needed, sorted.data, entries, 0,
                                                  32, stream);
        }));
        RG_TRY(run_cub(backend, FINDING, [&](void *storage, size_t &bytes) {
            return cub::DeviceSelect::Unique(storage, bytes, sorted.data, *needed, count.data,
                                             entries, stream);
        }));
        return locate(SortedList{*needed, count.data});
    }
};

} // namespace

rg_status classify(rg_backend *backend, const rg_csr *a, int32_t first, int32_t end,
                   uint8_t *row_class, rg_boundary *boundary) {
    constexpr int64_t MOST_BLOCKS = RG_GPU_MAILBOX_BYTES / sizeof(rg_boundary);
    rg_boundary *parts = mailbox_of<rg_boundary>(backend);
    int64_t blocks = std::min(divide_up<int64_t>(a->rows, CLASSIFY_BLOCK), MOST_BLOCKS);
    RG_TRY(launch(classify_rows, {blocks, CLASSIFY_BLOCK}, stream_of(backend), *a, first, end,
                  row_class, parts));
    RG_TRY(finished(backend, "classifying rows"));
    *boundary = {0, 0, INT32_MAX, 0};
    for (int64_t i = 0; i < blocks; i++)
        *boundary = Unite{}(*boundary, parts[i]);
    return RG_OK;
}

rg_status renumber(rg_backend *backend, const rg_csr *a, const uint8_t *row_class,
                   const rg_boundary *boundary, int32_t *positions, int32_t **needed, int64_t *cuts,
                   int cut_count) {
    Renumbering args = {backend, a,        {a->offsets, row_class}, boundary, positions, needed,
                        cuts,    cut_count};
    int64_t words = rg_boundary_words(a, boundary);
    return words > 0 ? args.by_bitmap(words) : args.by_sorting();
}

} // namespace rg::rows
