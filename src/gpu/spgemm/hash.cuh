/* Short rows: a group of lanes owns a hash table in shared memory. The columns of one row of B are
 * distinct, so if the rows of B take turns, values need no atomics and sum in a fixed order. */
#ifndef RG_GPU_SPGEMM_HASH_CUH
#define RG_GPU_SPGEMM_HASH_CUH

#include "gpu/spgemm/bitonic.cuh"
#include "gpu/spgemm/group_walk.cuh"

namespace rg {

/* Never gets more columns than slots. A column's probes are an odd stride apart, so they visit
 * every slot. The stride follows the column, so columns that a grid's spacing sends to one home
 * part at once. */
template <int LANES, int SLOTS>
struct ColumnTable {
    alignas(16) int32_t columns[SLOTS];

    __device__ void clear() {
#pragma unroll
        for (int at = 0; at < SLOTS / 4; at += LANES)
            reinterpret_cast<int4 *>(columns)[at + Group<LANES>::lane()] =
                make_int4(NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN);
    }

    static __device__ uint32_t home(int32_t column) {
        return uint32_t(column) * GOLDEN_RATIO / (UINT32_MAX / SLOTS + 1);
    }

    static __device__ uint32_t after(uint32_t slot, int32_t column) {
        return (slot + 2 * uint32_t(column) + 1) % SLOTS;
    }

    /* Finds each column's slot or takes a free one, and returns how many were new. The whole warp
     * calls it, so that the loop does not diverge. */
    __device__ int insert(const int32_t (&wanted)[BUNDLE], uint32_t (&slots)[BUNDLE]) {
        int32_t found[BUNDLE] = {};
        auto look = [&](int i) { return atomicCAS(&columns[slots[i]], NO_COLUMN, wanted[i]); };
        auto collided = [&](int i) { return found[i] != NO_COLUMN && found[i] != wanted[i]; };
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            slots[i] = home(wanted[i]);
            found[i] = wanted[i] == NO_COLUMN ? NO_COLUMN : look(i);
        }
        static_assert(BUNDLE == 4);
#pragma unroll 1
        while (__any_sync(ALL_LANES, collided(0) | collided(1) | collided(2) | collided(3))) {
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                if (collided(i)) {
                    slots[i] = after(slots[i], wanted[i]);
                    found[i] = look(i);
                }
            }
        }
        int made = 0;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            made += found[i] != wanted[i] ? 1 : 0;
        return made;
    }

    __device__ uint32_t find(int32_t column) const {
        uint32_t slot = home(column);
        while (columns[slot] != column)
            slot = after(slot, column);
        return slot;
    }

    /* Packs the columns into `list`, in no order. */
    __device__ void list_into(uint32_t *list) const {
        using Lanes = Group<LANES>;
        constexpr int PER_LANE = SLOTS / LANES;
        int32_t own[PER_LANE];
        int count = 0;
#pragma unroll
        for (int i = 0; i < PER_LANE; i += 4) {
            int4 four = reinterpret_cast<const int4 *>(columns)[i / 4 * LANES + Lanes::lane()];
            own[i] = four.x, own[i + 1] = four.y, own[i + 2] = four.z, own[i + 3] = four.w;
        }
#pragma unroll
        for (int i = 0; i < PER_LANE; i++)
            count += own[i] != NO_COLUMN ? 1 : 0;
        list += Lanes::inclusive_sum(count) - count;
#pragma unroll
        for (int i = 0; i < PER_LANE; i++) {
            if (own[i] != NO_COLUMN)
                *list++ = own[i];
        }
    }
};

template <int SIZE, class S>
struct CountHashState {
    static constexpr int LANES = count_hash_lanes(SIZE);
    GroupWalk<LANES, S> walk;
    ColumnTable<LANES, count_hash_slots(SIZE)> table;
};

template <int SIZE, class S>
__global__ void count_by_hash(const Args args, RowList list) {
    using State = CountHashState<SIZE, S>;
    using Lanes = Group<State::LANES>;
    State &state = group_state<State, State::LANES>();
    OwnedRow owned(args, list, State::LANES);
    int met = 0;
    state.table.clear();
    state.walk.run(args, owned, [&](Steps<S> &steps) {
        uint32_t slots[BUNDLE];
        steps.apply_mask(args, owned.row);
        met += state.table.insert(steps.columns, slots);
    });
    int length = Lanes::sum(met);
    if (owned.exists && Lanes::lane() == 0)
        record_length(args, owned.row, length);
}

template <int SIZE, class S>
struct FillHashState {
    static constexpr int LANES = fill_hash_lanes(SIZE);
    static constexpr int ENTRIES = fill_hash_entries(SIZE);
    /* Emptier tables mean fewer probes, until their size leaves too few warps resident. */
    static constexpr int SLOTS = LANES == WARP && ENTRIES <= 64 ? 4 * ENTRIES : 2 * ENTRIES;

    union {
        GroupWalk<LANES, S> walk;
        alignas(16) uint32_t sorted[ENTRIES];
    };
    ColumnTable<LANES, SLOTS> table;
    typename S::Value sums[S::has_values ? SLOTS : 1];

    /* Returns the row's length if it has a LIMIT and is within it, and else 0. */
    template <int LIMIT = 0>
    __device__ int add_up(const Args &args, const OwnedRow &owned) {
        static_assert(LIMIT == 0 || (LANES == WARP && LIMIT + BUNDLE * WARP <= SLOTS));
        int length = 0;
        table.clear();
        if constexpr (S::has_values) {
#pragma unroll
            for (int slot = 0; slot < SLOTS; slot += LANES)
                sums[slot + Group<LANES>::lane()] = S::zero();
        }
        walk.run(args, owned, [&](Steps<S> &steps) {
            if (length > LIMIT)
                return;
            typename S::Value terms[BUNDLE];
            uint32_t slots[BUNDLE];
#pragma unroll
            for (int i = 0; i < BUNDLE; i++)
                terms[i] = steps.term(i);
            steps.apply_mask(args, owned.row);
            int made = table.insert(steps.columns, slots);
            length += LIMIT > 0 ? int(Warp::sum(unsigned(made))) : 0;
#pragma unroll
            for (int i = 0; S::has_values && i < BUNDLE; i++)
                add_in_turns<LANES, S>(sums, slots[i], terms[i], steps.has(i) ? steps.turn[i] : -1,
                                       steps.turns[i]);
        });
        __syncwarp();
        return length <= LIMIT ? length : 0;
    }

    __device__ void write(const Args &args, const GroupOutput<FillHashState, ENTRIES, S> &output) {
        auto entries = output.entries(args);
        table.list_into(sorted);
        sort_shared_keys<LANES, ENTRIES>(sorted, output.length);
        for (int at = Group<LANES>::lane(); at < output.length; at += LANES) {
            int32_t column = sorted[at];
            entries.put(at, column, sums[S::has_values ? table.find(column) : 0]);
        }
        output.finish(args);
    }
};

template <int SIZE, class S>
using HashOutput = GroupOutput<FillHashState<SIZE, S>, fill_hash_entries(SIZE), S>;

template <int SIZE, class S>
__global__ void __launch_bounds__(GROUP_THREADS,
                                  blocks_for_registers<S>(GROUP_THREADS, SIZE < 1 ? 48 : 56))
    fill_by_hash(const Args args, RowList list) {
    using State = FillHashState<SIZE, S>;
    State &state = group_state<State, State::LANES>();
    OwnedRow owned(args, list, State::LANES);
    state.add_up(args, owned);
    state.write(args, HashOutput<SIZE, S>(args, owned));
}

template <int SIZE, class S>
rg_status launch_count_by_hash(const Args &args, RowList list, cudaStream_t stream) {
    using State = CountHashState<SIZE, S>;
    return launch(count_by_hash<SIZE, S>, group_grid<State, State::LANES>(list), stream, args,
                  list);
}

template <int SIZE, class S>
rg_status launch_fill_by_hash(const Args &args, RowList list, cudaStream_t stream) {
    return launch(fill_by_hash<SIZE, S>, HashOutput<SIZE, S>::grid(args, list), stream, args, list);
}

} // namespace rg

#endif
