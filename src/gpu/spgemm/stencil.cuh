/* On a structured grid, most rows are shifted copies of a few. Such rows share a stencil, which has
 * their sorted columns and each term's place among them, so filling reads no column of B. */
#ifndef RG_GPU_SPGEMM_STENCIL_CUH
#define RG_GPU_SPGEMM_STENCIL_CUH

#include "gpu/spgemm/best.cuh"
#include "gpu/spgemm/bundle.cuh"

namespace rg {

constexpr uint32_t NO_PLACE = UINT16_MAX;
constexpr int STENCIL_THREADS = 4 * WARP;
constexpr int MOST_STENCIL_SUMS = 512; /* of all the rows in a warp */

/* In a step, each of a row's lanes has one term, and all are from one row of B. */
struct alignas(4) Step {
    uint16_t entry; /* in the row of A */
    uint16_t first; /* in the row of B */
};

/* A stencil's words. Its steps fill whole bundles. */
struct StencilParts {
    Step *steps;
    uint2 *places;    /* by bundle and lane: 16 bits for each step */
    int32_t *columns; /* less the row's origin */

    __device__ StencilParts(const Stencils &stencils, const Stencil &stencil)
        : steps(reinterpret_cast<Step *>(stencils.words + stencil.at)),
          places(reinterpret_cast<uint2 *>(steps + stencil.steps)),
          columns(reinterpret_cast<int32_t *>(places + stencil.steps / BUNDLE * stencils.lanes)) {}
};

/* Where a step's terms come from. */
template <class Value>
struct alignas(16) StepSource {
    const Value *values;
    Value scale;
};

/* A warp's shared memory: for each of its rows the sources of a round of steps, and then the rows'
 * entries end to end. The host works this out, since short rows feel every instruction. */
struct StencilSpace {
    int rows, round, capacity;
    int source_bytes, bytes;
    int lanes_inverse; /* times 2^16 */
    bool holds_columns;

    template <class Value>
    static StencilSpace of(const Args &args) {
        int rows = WARP / args.stencils.lanes, round = rows > 3 ? 8 : rows > 1 ? 16 : 32;
        int capacity = rows * args.stencils.longest;
        bool holds_columns = rows > 1 || args.selection.k > 0;
        int source_bytes = rows * (round + 1) * int(sizeof(StepSource<Value>)); /* in other banks */
        int entry_bytes = Entries<Value>::VALUE_BYTES + (holds_columns ? 4 : 0);
        return {rows,
                round,
                capacity,
                source_bytes,
                source_bytes + divide_up(capacity * entry_bytes, 16) * 16,
                divide_up(1 << 16, args.stencils.lanes),
                holds_columns};
    }
};

/* A lane's sum, which stays in a register for as long as its terms go to the same place. They do
 * where a mesh has several unknowns a node. */
template <class S>
struct HeldSum {
    typename S::Value *sums;
    uint32_t place = NO_PLACE;
    typename S::Value sum{};

    /* The whole warp calls it. */
    __device__ void add(uint32_t to, typename S::Value term) {
        if (to != place && place != NO_PLACE)
            sums[place] = sum;
        __syncwarp();
        if (to != place && to != NO_PLACE)
            sum = sums[to];
        place = to;
        sum = S::add(sum, term);
    }
};

/* The compiler would otherwise work some numbers out again in the innermost loop. */
__device__ inline int held_in_register(int number) {
    return Warp::from_lane(number, Warp::lane());
}

/* The row that some consecutive lanes own. Lanes without one take part in the collectives. */
struct StencilRow {
    int group, lane;
    int32_t origin = 0;
    int64_t a_begin = 0, to = 0;
    int room = 0; /* in C */
    Stencil stencil = {};

    __device__ StencilRow(const Args &args, RowList list, const StencilSpace &space)
        : group(Warp::lane() * space.lanes_inverse >> 16),
          lane(held_in_register(Warp::lane() - group * args.stencils.lanes)) {
        uint32_t position =
            (blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP) * space.rows + group;
        if (group >= space.rows || position >= uint32_t(list.count)) {
            group = 0;
            return;
        }
        int32_t row = list[position];
        Span span = args.spans[row];
        a_begin = args.a_offsets[row];
        to = args.c_offsets[row];
        room = int(args.c_offsets[row + 1] - to);
        origin = span.low;
        stencil = args.stencils.table[span.high];
    }
};

template <class S>
__device__ void add_bundle(const StepSource<typename S::Value> *sources, int lane, uint2 packed,
                           HeldSum<S> &held) {
    const uint32_t places[] = {packed.x & NO_PLACE, packed.x >> 16, packed.y & NO_PLACE,
                               packed.y >> 16};
    typename S::Value scales[BUNDLE] = {}, values[BUNDLE] = {};
#pragma unroll
    for (int i = 0; i < BUNDLE; i++) {
        if (places[i] != NO_PLACE) {
            auto source = sources[i];
            __builtin_assume(__isGlobal(source.values));
            scales[i] = source.scale;
            values[i] = S::load(source.values, lane);
        }
    }
#pragma unroll
    for (int i = 0; i < BUNDLE; i++)
        held.add(places[i], S::multiply(scales[i], values[i]));
}

/* The offsets are in bytes of the block's shared memory. */
template <class S>
__device__ void add_stencil_terms(const Args &args, const StencilRow &own, int round,
                                  int sources_at, int sums_at) {
    using Value = typename S::Value;
    auto *sources = reinterpret_cast<StepSource<Value> *>(dynamic_shared() + sources_at);
    HeldSum<S> held = {reinterpret_cast<Value *>(dynamic_shared() + sums_at)};
    StencilParts parts(args.stencils, own.stencil);
    const uint2 *places = parts.places + own.lane;
    int lanes = args.stencils.lanes, steps = own.stencil.steps;
    int warp_steps = int(Warp::largest(unsigned(steps)));
    const uint2 none = make_uint2(UINT32_MAX, UINT32_MAX);
    uint2 next = steps > 0 ? *places : none;
#pragma unroll 1
    for (int first = 0; first < warp_steps; first += round) {
        __syncwarp();
#pragma unroll 1
        for (int at = own.lane; at < min(round, steps - first); at += lanes) {
            Step step = parts.steps[first + at];
            int64_t entry = own.a_begin + step.entry;
            int64_t start = args.b_offsets[args.a_columns[entry]] + step.first;
            sources[at] = {static_cast<const Value *>(args.b_values) + start,
                           S::load(args.a_values, entry)};
        }
        __syncwarp();
#pragma unroll 1
        for (int at = 0; at < min(round, warp_steps - first); at += BUNDLE) {
            uint2 packed = next;
            places += lanes;
            next = first + at + BUNDLE < steps ? *places : none;
            add_bundle(sources + at, own.lane, packed, held);
        }
    }
    held.add(NO_PLACE, {});
}

template <class Value>
__device__ void copy_entries(Entries<Value> from, int count, Entries<Value> to, bool with_columns,
                             int lane, int lanes) {
#pragma unroll 1
    for (int at = lane; at < count; at += lanes) {
        if (with_columns)
            stream_out(to.columns + at, from.columns[at]);
        if constexpr (Entries<Value>::VALUE_BYTES > 0)
            stream_out(to.values + at, from.values[at]);
    }
}

template <class S>
__global__ void __launch_bounds__(STENCIL_THREADS, blocks_for_registers<S>(STENCIL_THREADS, 48))
    fill_by_stencil(const Args args, RowList list, const StencilSpace space) {
    using Value = typename S::Value;
    StencilRow own(args, list, space);
    int length = own.stencil.length, lanes = args.stencils.lanes;
    int through = space.rows == 1 ? length : Warp::inclusive_sum(own.lane == 0 ? length : 0);
    int total = Warp::from_lane(through, WARP - 1), before = through - length;
    int warp_at = threadIdx.x / WARP * space.bytes, sums_at = warp_at + space.source_bytes;
    auto of_warp = Entries<Value>::in(dynamic_shared() + sums_at, space.capacity);
    /* Rows that follow each other in C are written as one, in whole sectors. */
    bool cut = length > own.room;
    int64_t first = Warp::from_lane(own.to, 0);
    bool as_one = __all_sync(ALL_LANES, length == 0 || (!cut && own.to == first + before));
    own.to = as_one && space.rows > 1 ? first : own.to;

    const int32_t *columns = StencilParts(args.stencils, own.stencil).columns;
    int32_t *columns_to = space.holds_columns ? of_warp.columns + before : args.c_columns + own.to;
#pragma unroll 1
    for (int at = args.columns_known ? length : own.lane; at < length; at += lanes)
        stream_out(columns_to + at, own.origin + columns[at]);
    if constexpr (S::has_values) {
#pragma unroll 1
        for (int at = Warp::lane(); at < total; at += WARP)
            of_warp.values[at] = S::zero();
        int sources_at = warp_at + own.group * (space.round + 1) * int(sizeof(StepSource<Value>));
        add_stencil_terms<S>(args, own, space.round, held_in_register(sources_at),
                             held_in_register(sums_at + before * int(sizeof(Value))));
    }
    __syncwarp();

    bool with_columns = space.holds_columns && !args.columns_known;
    if (as_one)
        return copy_entries(of_warp, total, entries_of_c<Value>(args, own.to), with_columns,
                            Warp::lane(), WARP);
    copy_entries(of_warp.after(before), cut ? 0 : length, entries_of_c<Value>(args, own.to),
                 with_columns, own.lane, lanes);
    if constexpr (S::has_values) {
        for (unsigned left = Warp::ballot(cut && own.lane == 0); left != 0; left &= left - 1) {
            int leader = __ffs(int(left)) - 1;
            write_best(args.selection, of_warp.after(Warp::from_lane(before, leader)),
                       Warp::from_lane(length, leader),
                       entries_of_c<Value>(args, Warp::from_lane(own.to, leader)));
        }
    }
}

template <class S>
rg_status launch_fill_by_stencil(const Args &args, RowList list, cudaStream_t stream) {
    constexpr int warps = STENCIL_THREADS / WARP;
    auto space = StencilSpace::of<typename S::Value>(args);
    Grid grid = {divide_up<int64_t>(list.count, warps * space.rows), STENCIL_THREADS,
                 size_t(warps * space.bytes)};
    return launch(fill_by_stencil<S>, grid, stream, args, list, space);
}

} // namespace rg

#endif
