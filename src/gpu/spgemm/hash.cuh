/* Short rows: a group of lanes owns a hash table in shared memory. The columns of one row of B are
 * distinct, so if the rows of B take turns, values need no atomics and sum in a fixed order. */
#ifndef RG_GPU_SPGEMM_HASH_CUH
#define RG_GPU_SPGEMM_HASH_CUH

#include "gpu/spgemm/bitonic.cuh"
#include "gpu/spgemm/group_walk.cuh"

namespace rg {

/* Marks a column of the mask that no product has reached yet. */
constexpr int32_t UNSEEN = INT32_MIN;

/* Always has a free slot. A column's probes are an odd stride apart, so they visit every slot. The
 * stride follows the column, so columns that a grid's spacing sends to one home part at once. */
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
        constexpr uint32_t golden_ratio = 0x9e3779b1U;
        return uint32_t(column & ~UNSEEN) * golden_ratio / (UINT32_MAX / SLOTS + 1);
    }

    static __device__ uint32_t after(uint32_t slot, int32_t column) {
        return (slot + 2 * uint32_t(column) + 1) % SLOTS;
    }

    /* Goes to each column's slot or to a free one, which it takes if it INSERTS, and gives what it
     * found there. The whole warp calls it, so that the loop does not diverge. */
    template <bool INSERTS>
    __device__ void probe(const int32_t (&wanted)[BUNDLE], uint32_t (&slots)[BUNDLE],
                          int32_t (&found)[BUNDLE]) {
        auto look = [&](int i) {
            return INSERTS ? atomicCAS(&columns[slots[i]], NO_COLUMN, wanted[i])
                           : columns[slots[i]];
        };
        auto collided = [&](int i) {
            return found[i] != NO_COLUMN && (INSERTS ? found[i] : found[i] & ~UNSEEN) != wanted[i];
        };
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
    }

    /* Returns how many of the columns were new. */
    __device__ int insert(const int32_t (&wanted)[BUNDLE], uint32_t (&slots)[BUNDLE]) {
        int32_t found[BUNDLE];
        probe<true>(wanted, slots, found);
        int made = 0;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            made += found[i] != wanted[i] ? 1 : 0;
        return made;
    }

    /* Drops the columns that the table lacks. Returns how many of the others were UNSEEN. */
    __device__ int look_up(int32_t (&wanted)[BUNDLE], uint32_t (&slots)[BUNDLE]) {
        int32_t found[BUNDLE];
        probe<false>(wanted, slots, found);
        int unseen = 0;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            wanted[i] = found[i] == NO_COLUMN ? NO_COLUMN : wanted[i];
            if (found[i] < NO_COLUMN)
                unseen += atomicAnd(&columns[slots[i]], ~UNSEEN) < 0 ? 1 : 0;
        }
        return unseen;
    }

    __device__ void insert_list(const int32_t *list, int length, int32_t mark) {
        __syncwarp();
        for (int first = 0; Group<LANES>::holds_in_any(first < length); first += BUNDLE * LANES) {
            int32_t wanted[BUNDLE];
            uint32_t slots[BUNDLE];
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                int at = first + i * LANES + Group<LANES>::lane();
                wanted[i] = at < length ? list[at] | mark : NO_COLUMN;
            }
            insert(wanted, slots);
        }
    }

    __device__ uint32_t find(int32_t column) const {
        uint32_t slot = home(column);
        while ((columns[slot] & ~UNSEEN) != column)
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

/* Whether each of the warp's tables can start as its row of the mask, and take no other column. */
__device__ inline bool mask_is_table(const Args &args, const MaskRow &mask, int capacity) {
    return args.geometry.within_mask && __all_sync(ALL_LANES, mask.length <= capacity);
}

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
    MaskRow mask(args, owned.row, owned.exists);
    bool by_mask = mask_is_table(args, mask, count_hash_slots(SIZE) / 2);
    int met = 0;
    state.table.clear();
    if (by_mask)
        state.table.insert_list(mask.columns, mask.length, UNSEEN);
    state.walk.run(args, owned, [&](Steps<S> &steps) {
        uint32_t slots[BUNDLE];
        if (by_mask) {
            met += state.table.look_up(steps.columns, slots);
        } else {
            steps.apply_mask(args, owned.row);
            met += state.table.insert(steps.columns, slots);
        }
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
};

template <int SIZE, class S>
using HashOutput = GroupOutput<FillHashState<SIZE, S>, fill_hash_entries(SIZE), S>;

/* Adds one step's terms in their order. The rows of B take turns, unless they are so many that it
 * is quicker to find the terms that share a sum. */
template <int LANES, class S>
__device__ void add_in_turns(typename S::Value *sums, uint32_t slot, typename S::Value term,
                             int own_turn, int turns) {
    constexpr int most_turns = 12;
    if (LANES == WARP && turns > most_turns) {
        unsigned alike = __match_any_sync(ALL_LANES, own_turn < 0 ? UINT32_MAX : slot);
        own_turn = own_turn < 0 ? own_turn : Warp::votes_before(alike);
        turns = int(Warp::largest(unsigned(own_turn + 1)));
    }
    int turn = 0;
    do {
#pragma unroll
        for (int pair = 0; pair < 2; pair++, turn++) {
            if (turn == own_turn)
                sums[slot] = S::add(sums[slot], term);
            __syncwarp();
        }
    } while (Group<LANES>::holds_in_any(turn < turns));
}

/* Writes those of the ascending columns that products have reached. */
template <class S, class State>
__device__ void write_seen(const State &state, const MaskRow &mask,
                           Entries<typename S::Value> entries) {
    using Lanes = Group<State::LANES>;
    for (int at = Lanes::lane(), written = 0; Lanes::holds_in_any(at - Lanes::lane() < mask.length);
         at += State::LANES) {
        uint32_t slot = at < mask.length ? state.table.find(mask.columns[at]) : 0;
        bool seen = at < mask.length && state.table.columns[slot] >= 0;
        unsigned votes = Lanes::ballot(seen);
        if (seen)
            entries.put(written + Lanes::votes_before(votes), mask.columns[at],
                        state.sums[S::has_values ? slot : 0]);
        written += __popc(votes);
    }
}

template <int SIZE, class S>
__global__ void __launch_bounds__(GROUP_THREADS,
                                  blocks_for_registers<S>(GROUP_THREADS, SIZE < 1 ? 48 : 56))
    fill_by_hash(const Args args, RowList list) {
    using State = FillHashState<SIZE, S>;
    using Lanes = Group<State::LANES>;
    State &state = group_state<State, State::LANES>();
    OwnedRow owned(args, list, State::LANES);
    bool known = args.columns_known;
    bool by_mask =
        !known && mask_is_table(args, MaskRow(args, owned.row, owned.exists), State::ENTRIES);

    state.table.clear();
    if (known || by_mask) {
        MaskRow mask(args, owned.row, owned.exists);
        HashOutput<SIZE, S> output(args, owned);
        state.table.insert_list(known ? args.c_columns + output.to : mask.columns,
                                known ? output.length : mask.length, known ? 0 : UNSEEN);
    }
    if constexpr (S::has_values) {
#pragma unroll
        for (int slot = 0; slot < State::SLOTS; slot += State::LANES)
            state.sums[slot + Lanes::lane()] = S::zero();
    }
    state.walk.run(args, owned, [&](Steps<S> &steps) {
        typename S::Value terms[BUNDLE];
        uint32_t slots[BUNDLE];
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            terms[i] = steps.term(i);
        if (known || by_mask) {
            state.table.look_up(steps.columns, slots);
        } else {
            steps.apply_mask(args, owned.row);
            state.table.insert(steps.columns, slots);
        }
#pragma unroll
        for (int i = 0; S::has_values && i < BUNDLE; i++)
            add_in_turns<State::LANES, S>(state.sums, slots[i], terms[i],
                                          steps.has(i) ? steps.turn[i] : -1, steps.turns[i]);
    });

    __syncwarp();
    HashOutput<SIZE, S> output(args, owned);
    auto entries = output.entries(args);
    if (by_mask) {
        write_seen<S>(state, MaskRow(args, owned.row, owned.exists), entries);
    } else {
        if (!known) {
            state.table.list_into(state.sorted);
            sort_shared_keys<State::LANES, State::ENTRIES>(state.sorted, output.length);
        }
        for (int at = Lanes::lane(); at < output.length; at += State::LANES) {
            int32_t column = known ? entries.columns[at] : state.sorted[at];
            if (!known)
                entries.columns[at] = column;
            if constexpr (S::has_values)
                entries.values[at] = state.sums[state.table.find(column)];
        }
    }
    output.finish(args);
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
