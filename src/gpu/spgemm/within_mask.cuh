/* Rows under a mask that is not complemented. The mask's row has the columns in order already, so
 * one walk finds both the pattern and the sums. The same kernels count, fill, or fill ahead. */
#ifndef RG_GPU_SPGEMM_WITHIN_MASK_CUH
#define RG_GPU_SPGEMM_WITHIN_MASK_CUH

#include "gpu/spgemm/column_map.cuh"
#include "gpu/spgemm/group_walk.cuh"
#include "gpu/spgemm/mask_table.cuh"

namespace rg {

/* Where a row goes: to C in a fill, to the mask's own places if it is filled ahead, and else
 * nowhere.
 */
template <class S>
struct MaskedOutput {
    Entries<typename S::Value> entries = {};

    __device__ MaskedOutput(const Args &args, int32_t row) {
        if (args.c_columns)
            entries = entries_of_c<typename S::Value>(args, args.lengths ? args.mask_offsets[row] -
                                                                               args.mask_offsets[0]
                                                                         : args.c_offsets[row]);
    }

    __device__ void put(int at, int32_t column, typename S::Value sum) const {
        if (entries.columns)
            entries.put(at, column, sum);
    }
};

/* For a group. Calls find(place, sum) for each place of the mask, and writes those that it finds.
 */
template <int LANES, class S, class Find>
__device__ void write_found(const Args &args, const OwnedRow &owned, const MaskRow &mask,
                            Find find) {
    using Lanes = Group<LANES>;
    MaskedOutput<S> output(args, owned.row);
    int written = 0;
    for (int at = Lanes::lane(); Lanes::holds_in_any(at - Lanes::lane() < mask.length);
         at += LANES) {
        typename S::Value sum = S::zero();
        bool found = at < mask.length && find(at, sum);
        unsigned votes = Lanes::ballot(found);
        if (found)
            output.put(written + Lanes::votes_before(votes), mask.columns[at], sum);
        written += __popc(votes);
    }
    if (owned.exists && Lanes::lane() == 0)
        record_length(args, owned.row, written);
}

/* Seeks a column in the rows of B that a bundle of A's entries name, all at once. */
template <class S>
__device__ bool add_to_dot(const Args &args, int64_t first, int count, int32_t column,
                           typename S::Value &sum) {
    int32_t b_rows[BUNDLE];
    const int32_t *low[BUNDLE];
    int left[BUNDLE];
#pragma unroll
    for (int i = 0; i < BUNDLE; i++)
        b_rows[i] = args.a_columns[first + min(i, count - 1)];
#pragma unroll
    for (int i = 0; i < BUNDLE; i++) {
        int64_t start = args.b_offsets[b_rows[i]];
        low[i] = args.b_columns + start;
        left[i] = i < count ? int(args.b_offsets[b_rows[i] + int64_t(1)] - start) : 0;
    }
    int32_t latest[BUNDLE]; /* the column at `low` */
#pragma unroll
    for (int i = 0; i < BUNDLE; i++)
        latest[i] = left[i] > 0 ? *low[i] : NO_COLUMN;
#pragma unroll 1
    while ((left[0] | left[1] | left[2] | left[3]) > 1) {
        int32_t middle[BUNDLE];
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            middle[i] = left[i] > 1 ? low[i][left[i] >> 1] : INT32_MAX;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (middle[i] <= column) {
                low[i] += left[i] >> 1;
                latest[i] = middle[i];
            }
            left[i] -= left[i] >> 1;
        }
    }
    bool found = false;
#pragma unroll
    for (int i = 0; i < BUNDLE; i++) {
        if (latest[i] != column)
            continue;
        found = true;
        sum = S::add(sum, S::multiply(S::load(args.a_values, first + i),
                                      S::load(args.b_values, low[i] - args.b_columns)));
    }
    return found;
}

/* A lane takes an entry of the mask as a dot product. The cost hardly follows the length of B's
 * rows, which suits a hub's neighbours. */
template <class S>
__global__ void __launch_bounds__(GROUP_THREADS) multiply_by_dots(const Args args, RowList list) {
    OwnedRow owned(args, list, DOT_LANES);
    MaskRow mask(args, owned.row, owned.exists);
    write_found<DOT_LANES, S>(args, owned, mask, [&](int place, typename S::Value &sum) {
        bool found = false;
#pragma unroll 1
        for (int at = 0; at < owned.entries; at += BUNDLE)
            found |= add_to_dot<S>(args, owned.a_begin + at, owned.entries - at,
                                   mask.columns[place], sum);
        return found;
    });
}

template <int SIZE, class S>
struct MaskGroupState {
    static constexpr int LANES = fill_hash_lanes(SIZE);
    static constexpr int ENTRIES = fill_hash_entries(SIZE);
    static constexpr int HEAD_BITS = SIZE == 0 ? 7 : 9;

    GroupWalk<LANES, S> walk;
    alignas(16) uint32_t heads[1 << HEAD_BITS];
    MaskTable::Link links[ENTRIES];
    typename S::Value sums[ENTRIES];
    uint32_t seen[words_for(ENTRIES)];
};

template <int SIZE, class S>
__global__ void __launch_bounds__(GROUP_THREADS, blocks_for_registers<S>(GROUP_THREADS, 56))
    multiply_in_mask_group(const Args args, RowList list) {
    using State = MaskGroupState<SIZE, S>;
    constexpr int LANES = State::LANES;
    int lane = Group<LANES>::lane();
    State &state = group_state<State, LANES>();
    OwnedRow owned(args, list, LANES);
    MaskRow mask(args, owned.row, owned.exists);
    MaskTable table = {state.heads, state.links, State::HEAD_BITS};
    Seen seen = {state.seen};
    table.clear(lane, LANES);
    if (lane < words_for(State::ENTRIES))
        state.seen[lane] = 0;
    __syncwarp();
    table.insert(mask, lane, LANES);
    for (int at = lane; S::has_values && at < mask.length; at += LANES)
        state.sums[at] = S::zero();
    state.walk.run(args, owned, [&](const Steps<S> &steps) {
        Ranks places = table.places_of(steps);
        typename S::Value values[BUNDLE] = {};
#pragma unroll
        for (int i = 0; S::has_values && i < BUNDLE; i++) {
            if (places.of[i] != NO_RANK)
                values[i] = steps.value_of(args, steps.sources[i]);
        }
        seen.mark(places);
#pragma unroll
        for (int i = 0; S::has_values && i < BUNDLE; i++) {
            if (__any_sync(ALL_LANES, places.of[i] != NO_RANK))
                add_in_turns<LANES, S>(
                    state.sums, places.of[i], S::multiply(steps.scales[i], values[i]),
                    places.of[i] != NO_RANK ? steps.turn[i] : -1, steps.turns[i]);
        }
    });
    __syncwarp();
    write_found<LANES, S>(args, owned, mask, [&](int place, typename S::Value &sum) {
        sum = state.sums[place];
        return seen.has(place);
    });
}

/* What is left of a block's shared memory goes to the sums. The mask's lookup may be incomplete
 * until the next barrier. */
template <class S, bool IN_ORDER, class PlacesOf>
__device__ void multiply_by_places(const Args &args, const TaskList &list, const Task &task,
                                   BlockWalk<S> &walk, SharedArena arena, const MaskRow &mask,
                                   PlacesOf places_of) {
    using Value = typename S::Value;
    Seen seen = {arena.take<uint32_t>((words_for(mask.length) + 3) & ~3)};
    fill_shared(seen.words, words_for(mask.length), 0U);
    auto mark = [&](const Bundle<S> &bundle) { return seen.mark(places_of(bundle)); };
    auto write = [&](auto sum_at) {
        MaskedOutput<S> output(args, task.row);
        Run run = own_run(mask.length);
        uint32_t own = 0;
        for (int at = run.begin; at < run.end; at++)
            own += seen.has(at) ? 1 : 0;
        BlockSum found = block_sum(own, arena.state().rank_sums());
        for (int at = run.begin, to = int(found.inclusive - own); at < run.end; at++) {
            if (seen.has(at))
                output.put(to++, mask.columns[at], sum_at(at));
        }
        if (threadIdx.x == 0)
            record_length(args, task.row, int(found.total));
    };
    if constexpr (S::has_values) {
        int free_bytes = args.geometry.block_bytes(list.size) - int(arena.next - dynamic_shared());
        BlockSums<S, IN_ORDER> sums(args, task, walk, reinterpret_cast<Value *>(arena.next),
                                    mask.length, free_bytes / int(sizeof(Value)));
        __syncthreads();
        sums.add_products(mark);
        __syncthreads();
        write([&](int place) { return sums.total(place); });
    } else {
        __syncthreads();
        walk.each_column(mark);
        __syncthreads();
        write([](int) { return Value{}; });
    }
}

/* A bitmap finds a place in one load, but only a table suits a wide row. */
template <class S, bool IN_ORDER>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS)
    multiply_in_mask_block(const Args args, TaskList list) {
    const Geometry &geometry = args.geometry;
    Task task(args, list);
    SharedArena arena;
    BlockWalk<S> walk(args, task, arena, LEAST_TO_PAD_FOR_BITMAP);
    MaskRow mask(args, task.row);
    if (fits_bitmap(geometry, shape_of(args, task.row, task.products, task.span))) {
        ColumnMap<WORD_BITS / 2> map(task, arena);
        mask.clip(task.span, geometry.cols);
        map.clear();
        __syncthreads();
        map.rank_list(mask.columns, mask.length);
        return multiply_by_places<S, IN_ORDER>(
            args, list, task, walk, arena, mask,
            [&](const Bundle<S> &bundle) { return map.ranks_of(bundle); });
    }
    /* Heads take up to half of what links and sums leave, and no more than the products repay. */
    uint32_t fitting =
        (geometry.fill_bytes(list.size) - mask.length * (10 + geometry.value_bytes)) / 8;
    uint32_t wanted = min(max(task.products / 2, 8U * mask.length), 64U * mask.length);
    int head_bits = WORD_BITS - 1 - __clz(int(min(wanted, fitting)));
    MaskTable table = {arena.take<uint32_t>(1 << head_bits),
                       arena.take<MaskTable::Link>((mask.length + 1) & ~1), head_bits};
    table.clear(threadIdx.x, blockDim.x);
    __syncthreads();
    table.insert(mask, threadIdx.x, blockDim.x);
    multiply_by_places<S, IN_ORDER>(
        args, list, task, walk, arena, mask,
        [&](const Bundle<S> &bundle) { return table.places_of(bundle); });
}

template <class S>
rg_status launch_dots(const Args &args, RowList list, cudaStream_t stream) {
    Grid grid = {divide_up<int64_t>(list.count, GROUP_THREADS / DOT_LANES), GROUP_THREADS};
    return launch(multiply_by_dots<S>, grid, stream, args, list);
}

template <int SIZE, class S>
rg_status launch_mask_groups(const Args &args, RowList list, cudaStream_t stream) {
    using State = MaskGroupState<SIZE, S>;
    return launch(multiply_in_mask_group<SIZE, S>, group_grid<State, State::LANES>(list), stream,
                  args, list);
}

template <class S>
rg_status launch_mask_blocks(const Args &args, const TaskList &tasks, cudaStream_t stream) {
    return launch(args.geometry.in_order ? multiply_in_mask_block<S, S::has_values>
                                         : multiply_in_mask_block<S, false>,
                  tasks.grid(args.geometry.block_bytes(tasks.size)), stream, args, tasks);
}

} // namespace rg

#endif
