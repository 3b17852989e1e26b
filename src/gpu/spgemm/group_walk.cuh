/* Spreads a row's products evenly over a group of lanes, whatever the lengths of B's rows. */
#ifndef RG_GPU_SPGEMM_GROUP_WALK_CUH
#define RG_GPU_SPGEMM_GROUP_WALK_CUH

#include "gpu/spgemm/best.cuh"
#include "gpu/spgemm/bundle.cuh"

namespace rg {

/* BUNDLE consecutive steps of a group, in each of which a lane has one term. */
template <class S>
struct Steps : Bundle<S> {
    int position;                   /* in the row's order, of the lane's first term */
    int end;                        /* positions from here on have no term */
    int turn[BUNDLE];               /* which of the step's rows of B the term is from */
    const int32_t *sources[BUNDLE]; /* of the columns, for a kernel that wants few of the values */
    int turns[BUNDLE];              /* how many rows of B the step covers; uniform in the group */
};

/* Lives in shared memory, one for each group. */
template <int LANES, class S>
struct GroupWalk {
    using Lanes = Group<LANES>;
    static constexpr int WINDOW = LANES * WORD_BITS;

    Segment<S> segments[LANES];        /* the rows of B with entries, for LANES entries of A */
    alignas(16) uint32_t heads[LANES]; /* bit p: a segment starts at term p of the window */

    /* The whole warp calls visit(steps) together. Returns the number of products. */
    template <class Visit>
    __device__ int run(const Args &args, const OwnedRow &owned, Visit visit) {
        int walked = 0;
        for (int at = Lanes::lane(); Lanes::holds_in_any(at - Lanes::lane() < owned.entries);
             at += LANES) {
            Entry<S> entry(args, owned.a_begin + at, at < owned.entries);
            int begin = Lanes::inclusive_sum(entry.length) - entry.length;
            int total = Lanes::from_lane(begin + entry.length, LANES - 1);
            int warp_total = Lanes::largest_in_warp(total);
            unsigned with_entries = Lanes::ballot(entry.length > 0);
            if (entry.length > 0)
                segments[Lanes::votes_before(with_entries)] = entry.segment(begin);

            int started = 0;
            for (int window = 0; window < warp_total; window += WINDOW) {
                mark_heads(entry.length > 0 ? begin - window : -1);
                for (int step = window; step < min(warp_total, window + WINDOW);
                     step += BUNDLE * LANES) {
                    Steps<S> steps = load(args, step, total, started);
                    steps.position = walked + step + Lanes::lane();
                    steps.end = walked + total;
                    visit(steps);
                }
                __syncwarp();
            }
            walked += total;
        }
        return walked;
    }

  private:
    __device__ void mark_heads(int head) {
        heads[Lanes::lane()] = 0;
        __syncwarp();
        if (unsigned(head) < unsigned(WINDOW))
            atomicOr(&heads[unsigned(head) / WORD_BITS], 1U << unsigned(head) % WORD_BITS);
        __syncwarp();
    }

    __device__ Steps<S> load(const Args &args, int step, int total, int &started) const {
        constexpr int WORDS = BUNDLE * LANES / WORD_BITS;
        struct alignas(WORDS * sizeof(uint32_t)) Words {
            uint32_t of[WORDS];
        };
        Words words =
            reinterpret_cast<const Words *>(heads)[unsigned(step) % WINDOW / (BUNDLE * LANES)];
        Steps<S> steps;
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            uint32_t starts =
                words.of[i * LANES / WORD_BITS] >> i * LANES % WORD_BITS & Lanes::LANE_BITS;
            int up_to_own = __popc(starts << (WORD_BITS - 1 - Lanes::lane()));
            int in_step = __popc(starts);
            int index = started + up_to_own - 1;
            started += in_step;
            steps.turn[i] = up_to_own - int(starts & 1);
            steps.turns[i] = in_step + 1 - int(starts & 1);
            uint32_t term = step + i * LANES + Lanes::lane();
            Segment<S> segment = segments[LANES == WARP ? index : max(index, 0)];
            steps.sources[i] = segment.columns + term;
            steps.load(args, i, steps.sources[i], segment.scale(), int(term) < total);
        }
        return steps;
    }
};

/* Adds one step's terms in their order. The rows of B take turns, unless they are so many that it
 * is quicker to find the terms that share a sum. A lane with a negative turn has no term. */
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

constexpr int GROUP_THREADS = 4 * WARP;

/* This group's share of the block's shared memory. */
template <class State, int LANES>
__device__ State &group_state() {
    return reinterpret_cast<State *>(dynamic_shared())[threadIdx.x / LANES];
}

/* Small blocks when a warp needs much shared memory, so that little of it goes unused. */
template <class State, int LANES>
Grid group_grid(RowList list, size_t outbox_bytes = 0) {
    constexpr int threads =
        sizeof(State) * (WARP / LANES) > 8192 ? GROUP_THREADS / 2 : GROUP_THREADS;
    constexpr int groups = threads / LANES;
    return {divide_up<int64_t>(list.count, groups), threads,
            groups * (sizeof(State) + outbox_bytes)};
}

/* Where a group writes its row, of up to CAPACITY entries: in C, or if only the best are kept, in
 * an outbox that follows the groups' states. */
template <class State, int CAPACITY, class S>
struct GroupOutput {
    using Value = typename S::Value;
    static constexpr int LANES = State::LANES;
    static constexpr int OUTBOX_BYTES = Entries<Value>::bytes(CAPACITY);
    int64_t to;
    int length;
    bool cut;

    static Grid grid(const Args &args, RowList list) {
        return group_grid<State, LANES>(list, args.selection.k > 0 ? OUTBOX_BYTES : 0);
    }

    __device__ GroupOutput(const Args &args, const OwnedRow &owned)
        : to(args.c_offsets[owned.row]) {
        int room = owned.exists ? int(args.c_offsets[owned.row + 1] - to) : 0;
        length = S::has_values && args.selection.k > 0 && owned.exists
                     ? args.whole_lengths[owned.row]
                     : room;
        cut = length > room;
    }

    __device__ GroupOutput(const Args &args, int64_t first, int whole_length)
        : to(first), length(whole_length), cut(length > kept_of(args, length)) {}

    __device__ Entries<Value> entries(const Args &args) const {
        return cut ? outbox(threadIdx.x / LANES) : entries_of_c<Value>(args, to);
    }

    /* The whole warp calls it. */
    __device__ void finish(const Args &args) const {
        if constexpr (S::has_values) {
            if (args.selection.k == 0)
                return;
            unsigned leaders = Warp::ballot(cut && Group<LANES>::lane() == 0);
            for (; leaders != 0; leaders &= leaders - 1) {
                int leader = __ffs(int(leaders)) - 1;
                write_best(args.selection, outbox((threadIdx.x - Warp::lane() + leader) / LANES),
                           Warp::from_lane(length, leader),
                           entries_of_c<Value>(args, Warp::from_lane(to, leader)));
            }
        }
    }

  private:
    static __device__ Entries<Value> outbox(int group) {
        return Entries<Value>::in(
            dynamic_shared() + blockDim.x / LANES * sizeof(State) + group * OUTBOX_BYTES, CAPACITY);
    }
};

} // namespace rg

#endif
