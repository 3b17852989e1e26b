/* Adds up a task's terms in shared memory, given each column's sorted place. */
#ifndef RG_GPU_SPGEMM_BLOCK_SUMS_CUH
#define RG_GPU_SPGEMM_BLOCK_SUMS_CUH

#include "gpu/spgemm/block_walk.cuh"
#include "gpu/spgemm/semiring.cuh"

namespace rg {

constexpr int NO_RANK = -1;

template <class T>
__device__ T value_from_lane(T value, int lane) {
    if constexpr (is_complex<T>)
        return {Warp::from_lane(value.real, lane), Warp::from_lane(value.imaginary, lane)};
    else
        return Warp::from_lane(value, lane);
}

struct Ranks {
    int of[BUNDLE]; /* NO_RANK for a term that is left out */
};

/* Holds `length` sums, in several copies if they fit and are worth clearing. With a copy for each
 * warp, and one row of B in each stretch, nothing has to be atomic; otherwise copies make atomics
 * fail less often. */
template <class S, bool IN_ORDER>
class BlockSums {
  public:
    using Value = typename S::Value;
    using Stretch = typename BlockWalk<S>::Stretch;

    /* The whole block constructs it, and a barrier must follow. */
    __device__ BlockSums(const Args &args, const Task &task, BlockWalk<S> &walk, Value *sums,
                         int length, int capacity)
        : walk(walk), sums(sums), length(length) {
        if constexpr (!IN_ORDER) {
            constexpr uint32_t products_a_sum = 2;
            int affordable = max(
                1, int(min(uint32_t(capacity), task.products / products_a_sum) / max(length, 1)));
            /* Leaving some warps idle beats atomics, unless a mask makes those rare. */
            int least_fifths = args.geometry.within_mask ? 5 : 3;
            owned_by_warps = walk.padded && 5 * affordable >= least_fifths * block_warps();
            copies = owned_by_warps ? min(affordable, block_warps())
                                    : 1 << (WORD_BITS - 1 - __clz(min(affordable, WARP)));
        }
        fill_shared(sums, copies * length, S::zero());
    }

    /* `ranks_of` maps a Bundle to its Ranks. A barrier must follow. */
    template <class RanksOf>
    __device__ void add_products(RanksOf ranks_of) {
        if constexpr (IN_ORDER) {
            struct Prepared {
                Ranks ranks;
                unsigned alike[BUNDLE];
            };
            auto prepare = [&](const Stretch &stretch) {
                Prepared prepared = {ranks_of(stretch)};
#pragma unroll
                for (int i = 0; i < BUNDLE && !walk.padded; i++)
                    prepared.alike[i] = __match_any_sync(ALL_LANES, prepared.ranks.of[i]);
                return prepared;
            };
            walk.in_order(prepare, [&](const Stretch &stretch, const Prepared &prepared) {
                if (walk.padded)
                    add_distinct(sums, stretch, prepared.ranks);
                else
                    add_in_order(stretch, prepared.ranks, prepared.alike);
            });
        } else {
            Value *own = sums + threadIdx.x / WARP * length;
            walk.template in_any_order<true>(owned_by_warps ? copies : block_warps(),
                                             [&](const Stretch &stretch) {
                                                 if (owned_by_warps)
                                                     add_distinct(own, stretch, ranks_of(stretch));
                                                 else
                                                     add_atomically(stretch, ranks_of(stretch));
                                             });
        }
    }

    __device__ Value total(int rank) const {
        Value sum = sums[rank];
#pragma unroll 1
        for (int copy = 1; copy < copies; copy++)
            sum = S::add(sum, sums[copy * length + rank]);
        return sum;
    }

    /* Adds the copies into the first. Thread t does ranks t, t + blockDim.x and so on. */
    __device__ Value *totals() const {
        for (int at = threadIdx.x; copies > 1 && at < length; at += blockDim.x)
            sums[at] = total(at);
        return sums;
    }

  private:
    BlockWalk<S> &walk;
    Value *sums;
    int length;
    int copies = 1;
    bool owned_by_warps = false;

    /* For the products of one row of B. */
    static __device__ void add_distinct(Value *sums, const Stretch &stretch, const Ranks &ranks) {
        Value before[BUNDLE];
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            before[i] = ranks.of[i] != NO_RANK ? sums[ranks.of[i]] : Value{};
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (ranks.of[i] != NO_RANK)
                sums[ranks.of[i]] = S::add(before[i], stretch.term(i));
        }
        __syncwarp();
    }

    /* For the products of several rows of B. The first lane with a sum adds all the step's terms
     * of it, so a column that every row has waits for one addition a row and not for memory. */
    __device__ void add_in_order(const Stretch &stretch, const Ranks &ranks,
                                 const unsigned (&alike)[BUNDLE]) const {
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            bool leads = ranks.of[i] != NO_RANK && Warp::votes_before(alike[i]) == 0;
            unsigned others = leads ? alike[i] & (alike[i] - 1) : 0;
            Value term = stretch.term(i);
            Value sum = leads ? S::add(sums[ranks.of[i]], term) : term;
#pragma unroll 1
            while (__any_sync(ALL_LANES, others != 0)) {
#pragma unroll
                for (int ahead = 0; ahead < BUNDLE; ahead++, others &= others - 1) {
                    Value other = value_from_lane(term, __ffs(int(others)) - 1);
                    sum = others != 0 ? S::add(sum, other) : sum;
                }
            }
            if (leads)
                sums[ranks.of[i]] = sum;
            __syncwarp();
        }
    }

    /* Tries one compare-and-swap for each term, all in flight together. Few need the slow retry. */
    __device__ void add_atomically(const Stretch &stretch, const Ranks &ranks) const {
        Value *targets[BUNDLE];
        bool added[BUNDLE];
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            targets[i] = sums + (stretch.segments[i] & (copies - 1)) * length + ranks.of[i];
            added[i] = ranks.of[i] == NO_RANK;
        }
        if constexpr (sizeof(Value) <= sizeof(Unsigned)) {
            Value seen[BUNDLE], found[BUNDLE];
#pragma unroll
            for (int i = 0; i < BUNDLE; i++)
                found[i] = seen[i] = added[i] ? Value{} : *targets[i];
#pragma unroll
            for (int i = 0; i < BUNDLE; i++) {
                if (!added[i])
                    found[i] =
                        compare_and_swap(targets[i], seen[i], S::add(seen[i], stretch.term(i)));
            }
#pragma unroll
            for (int i = 0; i < BUNDLE; i++)
                added[i] = bits_of(found[i]) == bits_of(seen[i]);
        }
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (!added[i])
                S::add_atomically(targets[i], stretch.term(i));
        }
    }
};

} // namespace rg

#endif
