/* Collectives over a group: LANES consecutive lanes of a warp. The whole warp makes every call, so
 * nothing relies on lanes running in lockstep. */
#ifndef RG_GPU_WARP_CUH
#define RG_GPU_WARP_CUH

#include <cstdint>
#include <cstring>
#include <cuda_runtime.h>
#include <type_traits>

namespace rg {

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffU;
constexpr uint32_t GOLDEN_RATIO = 0x9e3779b1U; /* of 2^32, as the multiplier of a hash */

template <class T>
__host__ __device__ constexpr T divide_up(T amount, T part) {
    return (amount + part - 1) / part;
}

/* Stores what no kernel will read soon, so that it is the first to leave the cache. */
template <class T>
__device__ void stream_out(T *to, T value) {
    if constexpr (!std::is_empty_v<T>) {
        using Bits = std::conditional_t<sizeof(T) == 4, int,
                                        std::conditional_t<sizeof(T) == 8, long long, int4>>;
        Bits bits;
        memcpy(&bits, &value, sizeof bits);
        if (__isGlobal(to))
            __stcs(reinterpret_cast<Bits *>(to), bits);
        else
            *to = value;
    }
}

/* The bits below bit `position`, which is under 32. */
__device__ inline unsigned bits_below(int position) {
    return (1U << position) - 1;
}

template <int LANES>
struct Group {
    static constexpr unsigned LANE_BITS = ALL_LANES >> (WARP - LANES);

    static __device__ int lane() { return threadIdx.x % LANES; }

    /* Bit i is lane i's vote. */
    static __device__ unsigned ballot(bool vote) {
        return __ballot_sync(ALL_LANES, vote) >> (threadIdx.x % WARP - lane()) & LANE_BITS;
    }

    /* How many lanes before this one voted. */
    static __device__ int votes_before(unsigned votes) {
        return __popc(votes & bits_below(lane()));
    }

    template <class T>
    static __device__ T from_lane(T value, int source) {
        return __shfl_sync(ALL_LANES, value, source, LANES);
    }

    template <class T>
    static __device__ T inclusive_sum(T value) {
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2) {
            T earlier = __shfl_up_sync(ALL_LANES, value, distance, LANES);
            if (lane() >= distance)
                value += earlier;
        }
        return value;
    }

    template <class T>
    static __device__ T sum(T value) {
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2)
            value += __shfl_xor_sync(ALL_LANES, value, distance);
        return value;
    }

    template <class T>
    static __device__ T largest(T value) {
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2)
            value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
        return value;
    }

#if __CUDA_ARCH__ >= 800
    /* One instruction does these for a whole warp. */
    static __device__ unsigned sum(unsigned value) {
        return LANES == WARP ? __reduce_add_sync(ALL_LANES, value) : sum<unsigned>(value);
    }
    static __device__ unsigned largest(unsigned value) {
        return LANES == WARP ? __reduce_max_sync(ALL_LANES, value) : largest<unsigned>(value);
    }
#endif

    /* The union of the bits of a whole warp. */
    static __device__ unsigned united(unsigned bits) {
        static_assert(LANES == WARP);
#if __CUDA_ARCH__ >= 800
        return __reduce_or_sync(ALL_LANES, bits);
#else
        for (int distance = 1; distance < WARP; distance *= 2)
            bits |= __shfl_xor_sync(ALL_LANES, bits, distance);
        return bits;
#endif
    }

    static __device__ int smallest(int value) {
        return -largest(-value);
    }

    /* For a value that is uniform in each group: a loop bound that the whole warp shares. */
    static __device__ int largest_in_warp(int value) {
#pragma unroll
        for (int distance = LANES; distance < WARP; distance *= 2)
            value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
        return value;
    }

    /* For a condition that is uniform in each group. */
    static __device__ bool holds_in_any(bool condition) {
        return LANES == WARP ? condition : __any_sync(ALL_LANES, condition);
    }
};

using Warp = Group<WARP>;

/* The whole warp calls it. */
__device__ inline void add_from_warp(unsigned long long *total, unsigned long long own) {
    own = __any_sync(ALL_LANES, own > 0) ? Warp::sum(own) : 0;
    if (Warp::lane() == 0 && own > 0)
        atomicAdd(total, own);
}

struct BlockSum {
    uint32_t inclusive;
    uint32_t total;
    uint32_t through_warp; /* in lane w, the sum over warps 0 to w */
};

/* `warp_sums` is WARP shared words, which may be used again after the block's next barrier. */
__device__ inline BlockSum block_sum(uint32_t value, uint32_t *warp_sums) {
    int warp = threadIdx.x / WARP;
    uint32_t in_warp = Warp::inclusive_sum(value);
    if (Warp::lane() == WARP - 1)
        warp_sums[warp] = in_warp;
    __syncthreads();
    uint32_t of_warp = Warp::lane() < int(blockDim.x / WARP) ? warp_sums[Warp::lane()] : 0;
    uint32_t through_warp = Warp::inclusive_sum(of_warp);
    return {Warp::from_lane(through_warp - of_warp, warp) + in_warp,
            Warp::from_lane(through_warp, WARP - 1), through_warp};
}

} // namespace rg

#endif
