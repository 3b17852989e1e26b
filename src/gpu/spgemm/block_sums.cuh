/* Adds up a task's terms in shared memory, given each column's sorted place. */
#ifndef RG_GPU_SPGEMM_BLOCK_SUMS_CUH
#define RG_GPU_SPGEMM_BLOCK_SUMS_CUH

#include "gpu/spgemm/block_walk.cuh"
#include "gpu/spgemm/semiring.cuh"

namespace rg {

constexpr int NO_RANK = -1;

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
            int least_fifths = args.geometry.within_mask ? 5 : 2;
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
            walk.in_order(ranks_of, [&](const Stretch &stretch, const Ranks &ranks) {
                if (walk.padded)
                    add_distinct(sums, stretch, ranks);
                else
                    add_by_segment(stretch, ranks);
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

    __device__ Value *first_copy() const {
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

    __device__ void add_by_segment(const Stretch &stretch, const Ranks &ranks) const {
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            Value term = stretch.term(i);
            int last = Warp::from_lane(stretch.segments[i], WARP - 1);
#pragma unroll 1
            for (int segment = Warp::from_lane(stretch.segments[i], 0); segment <= last;
                 segment++) {
                if (ranks.of[i] != NO_RANK && stretch.segments[i] == segment)
                    sums[ranks.of[i]] = S::add(sums[ranks.of[i]], term);
                __syncwarp();
            }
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
