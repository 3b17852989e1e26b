/* Finds the rows that are shifted copies of each other, and makes their stencils (stencil.cuh).
 *
 * Rows have the same shape if their columns differ by a constant. Rows of A have the same stencil
 * if their rows of B, and of the mask, have the same shapes at the same distances. A hash proposes
 * a model for each row, and a comparison with the model decides. */
#include "gpu/spgemm/stencil.cuh"

#include "gpu/rows.cuh"
#include "gpu/spgemm/launches.cuh"
#include "gpu/spgemm/shares.cuh"

namespace rg {
namespace {

constexpr int THREADS = 256;
constexpr int LONGEST_ROW = THREADS; /* of A and of B */
constexpr int MOST_STEPS = 1024;
constexpr int MODELS = 4096;
constexpr int NO_MODEL = -1, EMPTY_SHAPE = -2;
constexpr int64_t STENCIL_WORDS = 4 << 20;

/* An item is a shape and a distance. */
__device__ uint32_t hash_of(int2 item, int position) {
    uint32_t hash = (item.y + GOLDEN_RATIO * (position + 1)) * 0x85ebca6bU + item.x * 0x27d4eb2fU;
    hash = (hash ^ hash >> 15) * 0xc2b2ae35U;
    return hash ^ hash >> 13;
}

/* A slot has a hash above one more than the first row to come with it, or else 0. */
struct Models {
    unsigned long long slots[MODELS];
    uint32_t taken[MODELS];
    uint32_t count, unused;

    /* Returns the hash's slot, or NO_MODEL if the table is too full. A stale 0 in the L1 cache
     * would cost an atomic on an address that every warp wants. */
    __device__ int find(uint32_t hash, int32_t row, int32_t &model) {
        constexpr int most_probes = 16;
#pragma unroll 1
        for (int probe = 0; probe < most_probes; probe++) {
            int slot = (hash + probe) % MODELS;
            unsigned long long own = (unsigned long long)hash << 32 | (uint32_t(row) + 1);
            unsigned long long found = slots[slot];
            found = found ? found : __ldcg(&slots[slot]);
            found = found ? found : atomicCAS(&slots[slot], 0, own);
            if (found == 0)
                taken[atomicAdd(&count, 1)] = slot;
            model = found == 0 ? row : int32_t(uint32_t(found) - 1);
            if (found == 0 || found >> 32 == hash)
                return slot;
        }
        return NO_MODEL;
    }
};

/* A match has a row's origin in `low`, and its shape or stencil in `high`. */
struct Matches {
    const Span *of_b;    /* indexed by A's columns */
    const Span *of_mask; /* NULL without a mask */
};

__device__ int2 item_of(Span match, int32_t origin) {
    return {match.high, match.high == EMPTY_SHAPE ? 0 : match.low - origin};
}

/* A row is a list of items and one more. Its length is 0 if it can have no model. */
struct ShapeOfRow {
    struct Source {
        const int64_t *offsets;
        const int32_t *columns;
    };
    const int32_t *columns = nullptr;
    int length = 0;
    int32_t origin = 0;
    int2 extra = {};
    int fallback = NO_MODEL;

    __device__ ShapeOfRow(const Args &, Source source, int32_t row, bool exists) {
        if (!exists)
            return;
        columns = source.columns + source.offsets[row];
        int entries = int(source.offsets[row + 1] - source.offsets[row]);
        length = entries <= LONGEST_ROW ? entries : 0;
        origin = length > 0 ? columns[0] : 0;
        fallback = entries == 0 ? EMPTY_SHAPE : NO_MODEL;
    }

    __device__ int2 item(int at) const { return {0, columns[at] - origin}; }
};

struct StencilOfRow {
    using Source = Matches;
    const Span *shapes;
    const int32_t *columns = nullptr;
    int length = 0;
    int32_t origin = 0;
    int2 extra = {};
    int fallback = NO_MODEL;

    __device__ StencilOfRow(const Args &args, Matches matches, int32_t row, bool exists)
        : shapes(matches.of_b) {
        if (!exists || !is_wanted(args, row))
            return;
        columns = args.a_columns + args.a_offsets[row];
        int entries = int(args.a_offsets[row + 1] - args.a_offsets[row]);
        length = entries <= LONGEST_ROW ? entries : 0;
        origin = length > 0 ? shapes[columns[0]].low : 0;
        if (matches.of_mask)
            extra = item_of(matches.of_mask[row], origin);
    }

    __device__ int2 item(int at) const { return item_of(shapes[columns[at]], origin); }
};

/* A lane's first items. Repeating the row's last in place of any that it lacks spares branches. */
template <int LANES>
struct FirstItems {
    static constexpr int COUNT = LANES < 8 ? 8 : 4;
    int2 items[COUNT];

    template <class Row>
    __device__ explicit FirstItems(const Row &row) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            items[i] = row.length > 0
                           ? row.item(min(i * LANES + Group<LANES>::lane(), row.length - 1))
                           : int2{};
    }
};

/* Calls visit(position) for the lane's other items. */
template <int LANES, class Row, class Visit>
__device__ void each_later(const Row &row, Visit visit) {
#pragma unroll 2
    for (int at = FirstItems<LANES>::COUNT * LANES + Group<LANES>::lane(); at < row.length;
         at += LANES)
        visit(at);
}

__device__ bool differ(int2 one, int2 other) {
    return ((one.x ^ other.x) | (one.y ^ other.y)) != 0;
}

/* Returns 0 if the row can have no model. The whole warp calls it. */
template <int LANES, class Row>
__device__ uint32_t hash_row(const Row &row, const FirstItems<LANES> &first) {
    using Lanes = Group<LANES>;
    uint32_t hash = row.length;
    bool unusable = row.length == 0;
    auto add = [&](int2 item) {
        hash = (__funnelshift_r(hash, hash, 15) ^ (item.y + item.x * 0x27d4eb2fU)) * GOLDEN_RATIO;
        unusable |= item.x == NO_MODEL;
    };
    add(row.extra);
#pragma unroll
    for (int2 item : first.items)
        add(item);
    each_later<LANES>(row, [&](int at) { add(row.item(at)); });
    hash = Lanes::sum(hash_of({0, int(hash)}, Lanes::lane())) | 1U << 31;
    return Lanes::ballot(unusable) == 0 ? hash : 0;
}

template <class Row, int LANES>
__global__ void __launch_bounds__(THREADS, MOST_RESIDENT_THREADS * 3 / 4 / THREADS)
    match_rows(const Args args, typename Row::Source source, int64_t rows, Models *models,
               Span *matches) {
    int64_t row = thread_index() / LANES;
    Row own(args, source, int32_t(row), row < rows);
    FirstItems<LANES> first(own);
    uint32_t hash = hash_row(own, first);
    int leader = __ffs(int(__match_any_sync(ALL_LANES, hash))) - 1;
    int32_t model_row = 0;
    int slot = hash != 0 && Warp::lane() == leader ? models->find(hash, int32_t(row), model_row)
                                                   : NO_MODEL;
    slot = Warp::from_lane(slot, leader);
    Row model(args, source, Warp::from_lane(model_row, leader), slot != NO_MODEL);
    bool differs = slot == NO_MODEL || model.length != own.length || differ(model.extra, own.extra);
    if (!differs) {
        FirstItems<LANES> theirs(model);
#pragma unroll
        for (int i = 0; i < first.COUNT; i++)
            differs |= differ(first.items[i], theirs.items[i]);
        each_later<LANES>(own, [&](int at) { differs |= differ(own.item(at), model.item(at)); });
    }
    differs = Group<LANES>::ballot(differs) != 0;
    if (row < rows && Group<LANES>::lane() == 0)
        matches[row] = {own.origin, differs ? own.fallback : slot};
}

template <class Row>
rg_status match(const rg_gpu *gpu, const Args &args, const rg_csr &matrix,
                typename Row::Source source, Models *models, Span *matches) {
    int64_t mean = matrix.nnz / matrix.rows;
    int lanes = mean <= 9 ? 1 : mean <= 40 ? 4 : 8;
    return launch(lanes == 1   ? match_rows<Row, 1>
                  : lanes == 4 ? match_rows<Row, 4>
                               : match_rows<Row, 8>,
                  {divide_up<int64_t>(matrix.rows * lanes, THREADS), THREADS}, gpu->stream, args,
                  source, matrix.rows, models, matches);
}

rg_status match_shapes(const rg_gpu *gpu, const Args &args, const rg_csr &matrix, Models *models,
                       Span *matches) {
    return match<ShapeOfRow>(gpu, args, matrix, {matrix.offsets, matrix.columns}, models, matches);
}

/* A block makes one stencil from its model. */
class StencilMaker {
  public:
    __device__ Stencil make(const Args &args, Matches matches, int32_t row) {
        StencilOfRow model(args, matches, row, true);
        Stencil stencil = number_steps(args, model);
        stencil.length =
            stencil.steps <= MOST_STEPS ? sort_columns(args, model, MaskRow(args, row)) : -1;
        int lanes = args.stencils.lanes;
        int words = (stencil.steps + stencil.steps / 2 * lanes + stencil.length + 1) & ~1;
        if (stencil.length < 0 || stencil.length * (WARP / lanes) > MOST_STENCIL_SUMS)
            return {0, 0, -1, 0};
        if (threadIdx.x == 0)
            at = atomicAdd(&args.tally->stencil_words, words);
        __syncthreads();
        stencil.at = at;
        if (stencil.at + words > STENCIL_WORDS)
            return {0, 0, -1, 0};
        write(args, model, stencil);
        return stencil;
    }

  private:
    static constexpr int SLOTS = 4 * MOST_STENCIL_SUMS;
    const int32_t *b_rows[LONGEST_ROW];
    int lengths[LONGEST_ROW];
    int steps_before[LONGEST_ROW], first_step[LONGEST_ROW], step_stride[LONGEST_ROW];
    int32_t table[SLOTS], found[MOST_STENCIL_SUMS], sorted[MOST_STENCIL_SUMS];
    uint32_t warp_sums[2][WARP];
    int count;
    uint32_t at;

    /* Consecutive entries of A whose rows of B have the same columns interleave their steps, so
     * that a lane adds to the same sum in each. */
    __device__ Stencil number_steps(const Args &args, const StencilOfRow &model) {
        int entry = threadIdx.x;
        bool exists = entry < model.length;
        RowOfB row = exists ? row_of_b(args, model.columns[entry]) : RowOfB{};
        uint32_t steps = divide_up(row.length, args.stencils.lanes);
        BlockSum all_steps = block_sum(steps, warp_sums[0]);
        uint32_t products = block_sum(row.length, warp_sums[1]).total;
        b_rows[entry] = args.b_columns + row.start;
        lengths[entry] = row.length;
        steps_before[entry] = int(all_steps.inclusive - steps);
        __syncthreads();
        auto repeats = [&](int other) { return !differ(model.item(entry), model.item(other)); };
        int first = entry, end = entry + 1;
        while (exists && first > 0 && repeats(first - 1))
            first--;
        while (end < model.length && repeats(end))
            end++;
        first_step[entry] = steps_before[first] + entry - first;
        step_stride[entry] = end - first;
        return {0, divide_up<int>(all_steps.total, BUNDLE) * BUNDLE, 0, products};
    }

    /* Calls visit(entry, position in B's row, column) for each term. */
    template <class Visit>
    __device__ void each_term(const StencilOfRow &model, Visit visit) const {
        constexpr int LANES = 8;
        for (int entry = threadIdx.x / LANES; entry < model.length; entry += THREADS / LANES) {
            for (int term = threadIdx.x % LANES; term < lengths[entry]; term += LANES)
                visit(entry, term, b_rows[entry][term]);
        }
    }

    /* Returns their number, or -1 if they are too many. */
    __device__ int sort_columns(const Args &args, const StencilOfRow &model, MaskRow mask) {
        for (int slot = threadIdx.x; slot < SLOTS; slot += THREADS)
            table[slot] = NO_COLUMN;
        if (threadIdx.x == 0)
            count = 0;
        __syncthreads();
        int latest = 0; /* each thread adds at most one column too many */
        each_term(model, [&](int, int, int32_t column) {
            if (latest >= MOST_STENCIL_SUMS)
                return;
            uint32_t slot = hash_of({0, column}, 0);
            int32_t there = 0;
            do
                there = atomicCAS(&table[slot++ % SLOTS], NO_COLUMN, column);
            while (there != NO_COLUMN && there != column);
            if (there == NO_COLUMN && (latest = atomicAdd(&count, 1)) < MOST_STENCIL_SUMS)
                found[latest] = mask.rejects(args, column) ? INT32_MAX : column;
        });
        __syncthreads();
        if (count > MOST_STENCIL_SUMS)
            return -1;
        int length = 0;
        for (int own = threadIdx.x; own < MOST_STENCIL_SUMS; own += THREADS) {
            int32_t column = own < count ? found[own] : INT32_MAX;
            int before = 0;
#pragma unroll 16
            for (int other = 0, others = column == INT32_MAX ? 0 : count; other < others; other++)
                before += found[other] < column;
            if (column != INT32_MAX)
                sorted[before] = column;
            length += __syncthreads_count(column != INT32_MAX);
        }
        return length;
    }

    __device__ void write(const Args &args, const StencilOfRow &model,
                          const Stencil &stencil) const {
        StencilParts parts(args.stencils, stencil);
        int lanes = args.stencils.lanes;
        for (int step = threadIdx.x; step < stencil.steps; step += THREADS)
            parts.steps[step] = {};
        for (int word = threadIdx.x; word < stencil.steps / BUNDLE * lanes; word += THREADS)
            parts.places[word] = make_uint2(UINT32_MAX, UINT32_MAX);
        for (int place = threadIdx.x; place < stencil.length; place += THREADS)
            parts.columns[place] = sorted[place] - model.origin;
        __syncthreads();
        each_term(model, [&](int entry, int term, int32_t column) {
            int step = first_step[entry] + term / lanes * step_stride[entry], lane = term % lanes;
            if (lane == 0)
                parts.steps[step] = {uint16_t(entry), uint16_t(term)};
            int place = count_below(sorted, stencil.length, column);
            auto *places =
                reinterpret_cast<uint16_t *>(parts.places + step / BUNDLE * lanes + lane);
            if (place < stencil.length && sorted[place] == column)
                places[step % BUNDLE] = uint16_t(place);
        });
    }
};

__global__ void __launch_bounds__(THREADS)
    make_stencils(const Args args, Matches matches, const Models *models) {
    __shared__ StencilMaker maker;
    for (uint32_t at = blockIdx.x; at < models->count; at += gridDim.x) {
        uint32_t slot = models->taken[at];
        Stencil stencil = maker.make(args, matches, int32_t(uint32_t(models->slots[slot]) - 1));
        if (threadIdx.x == 0) {
            args.stencils.table[slot] = stencil;
            atomicMax(&args.tally->longest_stencil, uint32_t(max(stencil.length, 0)));
        }
        __syncthreads();
    }
}

__global__ void __launch_bounds__(SHARE_THREADS) count_by_stencil(const Args args) {
    __shared__ unsigned long long products_of_block, rows_of_block;
    unsigned long long products = 0, rows = 0;
    int64_t entries = 0;
    if (threadIdx.x == 0)
        products_of_block = rows_of_block = 0;
    __syncthreads();
    Share share(args);
    for (int64_t first = share.begin + threadIdx.x; first < share.end; first += ROWS_A_ROUND) {
        Stencil stencils[ROWS_A_THREAD];
#pragma unroll
        for (int turn = 0; turn < ROWS_A_THREAD; turn++) {
            int64_t row = first + turn * SHARE_THREADS;
            int slot = row < share.end ? args.spans[row].high : NO_MODEL;
            stencils[turn] = slot == NO_MODEL ? Stencil{0, 0, -1, 0} : args.stencils.table[slot];
        }
#pragma unroll
        for (int turn = 0; turn < ROWS_A_THREAD; turn++) {
            int64_t row = first + turn * SHARE_THREADS;
            int length = stencils[turn].length;
            if (row < share.end)
                args.bins[row] = uint8_t(bin_of(length < 0 ? NONE : STENCIL));
            if (length >= 0 && args.lengths)
                args.lengths[row] = kept_of(args, length);
            products += stencils[turn].products;
            entries += kept_of(args, max(length, 0));
            rows += length >= 0;
        }
    }
    add_from_warp(&products_of_block, products);
    add_from_warp(&rows_of_block, rows);
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd(&args.tally->products, products_of_block);
        atomicAdd(&args.tally->rows[bin_of(STENCIL)], uint32_t(rows_of_block));
    }
    total_share(args, entries);
}

/* Hashes the start of a row, and guesses its work. The hash is 0 if it can have no stencil. */
__device__ uint32_t sketch(const Args &args, int32_t row, uint32_t &work) {
    constexpr int SAMPLED = 8;
    int64_t begin = args.a_offsets[row];
    int entries = is_wanted(args, row) ? int(args.a_offsets[row + 1] - begin) : 0;
    RowOfB rows[SAMPLED];
    int32_t firsts[SAMPLED];
#pragma unroll
    for (int i = 0; i < SAMPLED; i++)
        firsts[i] = i < entries ? args.a_columns[begin + i] : 0;
#pragma unroll
    for (int i = 0; i < SAMPLED; i++) {
        int64_t start = i < entries ? args.b_offsets[firsts[i]] : 0;
        rows[i] = {start, i < entries ? int(args.b_offsets[firsts[i] + 1] - start) : 0};
    }
#pragma unroll
    for (int i = 0; i < SAMPLED; i++)
        firsts[i] = rows[i].length > 0 ? args.b_columns[rows[i].start] : 0;
    uint32_t hash = entries, products = 0;
    bool usable = entries > 1 && entries <= LONGEST_ROW;
#pragma unroll
    for (int i = 0; i < SAMPLED; i++) {
        hash += hash_of({rows[i].length, rows[i].length > 0 ? firsts[i] - firsts[0] : 0}, i);
        products += min(rows[i].length, 2 * LONGEST_ROW);
        usable &= rows[i].length <= LONGEST_ROW;
    }
    work = products * min(divide_up(entries, SAMPLED), LONGEST_ROW);
    return usable ? hash | 1 : 0;
}

__global__ void __launch_bounds__(THREADS) sample_rows(const Args args) {
    __shared__ uint32_t hashes[THREADS], warp_sums[2][WARP];
    int64_t first = int64_t(args.rows) * threadIdx.x / THREADS;
    uint32_t work = 0;
    uint32_t hash = hashes[threadIdx.x] =
        sketch(args, int32_t(first + hash_of({}, threadIdx.x) % (args.rows / THREADS)), work);
    __syncthreads();
    int alike = 0;
#pragma unroll 16
    for (uint32_t other : hashes)
        alike += other == hash;
    uint32_t repeated = block_sum(hash != 0 && alike > 1 ? work : 0, warp_sums[0]).total;
    uint32_t all = block_sum(work, warp_sums[1]).total;
    if (threadIdx.x == 0)
        args.tally->rows_repeat = repeated > all / 8 * 5;
}

constexpr int64_t STENCIL_BYTES = MODELS * sizeof(Stencil) + STENCIL_WORDS * sizeof(uint32_t);

/* For the models of A, B and the mask, and the matches of the last two. */
int64_t scratch_bytes(const rg_spgemm *spgemm) {
    return 3 * sizeof(Models) +
           (spgemm->b.rows + (spgemm->mask.offsets ? spgemm->a.rows : 0)) * sizeof(Span);
}

/* As many rows to a warp as leave each enough lanes for most rows of B. An odd number of lanes
 * reads the steps' sources at half the rate, so it pays only if nearly every row of B fills them.
 */
int lanes_for(const rg_csr &b) {
    int64_t mean = divide_up(b.nnz, b.rows);
    if (mean == 5 && b.nnz > b.rows * 49 / 10)
        return 5;
    return mean <= 4 ? 4 : mean <= 8 ? 8 : mean <= 10 ? 10 : mean <= 16 ? 16 : WARP;
}

} // namespace

/* Matching reads all of B, and costs some launches and a wait. */
bool is_worth_sampling(const rg_gpu *gpu, const rg_spgemm *spgemm, double products) {
    constexpr double least_products = 1 << 17; /* for each multiprocessor */
    constexpr int64_t least_rows = 128;        /* likewise */
    /* Merging is as quick for shorter rows, unless it has to search a mask. */
    double least_products_a_row = spgemm->mask.offsets ? 16 : 32;
    return products >= least_products * gpu->multiprocessors &&
           products >= least_products_a_row * double(spgemm->a.rows) &&
           products >= 2 * double(spgemm->b.nnz) &&
           spgemm->a.rows >= max(int64_t(THREADS), least_rows * gpu->multiprocessors) &&
           STENCIL_BYTES + scratch_bytes(spgemm) <= spgemm->spare_bytes / 2;
}

rg_status sample_for_stencils(const rg_gpu *gpu, const Args &args) {
    return launch(sample_rows, {1, THREADS}, gpu->stream, args);
}

rg_status find_stencils(rg_gpu *gpu, const rg_spgemm *spgemm, Args &args) {
    const char *what = "the rows' stencils";
    rg_backend *backend = &gpu->backend;
    Stencils &stencils = args.stencils;
    rows::Scratch<char> scratch(backend);
    RG_TRY(scratch.allocate(scratch_bytes(spgemm), what));
    auto *models = reinterpret_cast<Models *>(scratch.data);
    auto *of_b = reinterpret_cast<Span *>(models + 3);
    bool b_is_mask = args.mask_offsets == spgemm->b.offsets &&
                     args.mask_columns == spgemm->b.columns && args.rows <= spgemm->b.rows;
    Span *of_mask = b_is_mask ? of_b : args.mask_offsets ? of_b + spgemm->b.rows : nullptr;
    Matches matches = {of_b - args.b_first_row, of_mask};
    RG_TRY(backend->memory->zero(backend, models, 3 * sizeof(Models)));
    RG_TRY(match_shapes(gpu, args, spgemm->b, models + 1, of_b));
    if (of_mask && !b_is_mask)
        RG_TRY(match_shapes(gpu, args, spgemm->mask, models + 2, of_mask));
    RG_TRY(match<StencilOfRow>(gpu, args, spgemm->a, matches, models, args.spans));

    RG_TRY(rg_alloc(backend, STENCIL_BYTES, 1, &stencils.table, what));
    stencils.words = reinterpret_cast<uint32_t *>(stencils.table + MODELS);
    stencils.lanes = lanes_for(spgemm->b);
    RG_TRY(launch(make_stencils, {4 * gpu->multiprocessors, THREADS}, gpu->stream, args, matches,
                  models));
    return launch(count_by_stencil, grid_over_shares(args), gpu->stream, args);
}

} // namespace rg
