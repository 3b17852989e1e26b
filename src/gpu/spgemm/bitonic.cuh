/* Sorts a group's keys by a bitonic network in registers. */
#ifndef RG_GPU_SPGEMM_BITONIC_CUH
#define RG_GPU_SPGEMM_BITONIC_CUH

#include "gpu/warp.cuh"

namespace rg {

/* Compares each key with the one at its position XOR PARTNER; key r of a lane has position
 * lane * KEYS + r. The key whose position has bit UPPER set keeps the larger. */
template <int KEYS, int PARTNER, int UPPER>
__device__ __forceinline__ void bitonic_exchange(uint32_t (&keys)[KEYS]) {
    uint32_t others[KEYS];
#pragma unroll
    for (int r = 0; r < KEYS; r++) {
        others[r] = keys[r ^ (PARTNER % KEYS)];
        if constexpr (PARTNER >= KEYS)
            others[r] = __shfl_xor_sync(ALL_LANES, others[r], PARTNER / KEYS);
    }
#pragma unroll
    for (int r = 0; r < KEYS; r++) {
        bool upper = UPPER < KEYS ? (r & UPPER) != 0 : (threadIdx.x & UPPER / KEYS) != 0;
        keys[r] = upper ? max(keys[r], others[r]) : min(keys[r], others[r]);
    }
}

template <int KEYS, int DISTANCE>
__device__ __forceinline__ void bitonic_clean(uint32_t (&keys)[KEYS]) {
    if constexpr (DISTANCE > 0) {
        bitonic_exchange<KEYS, DISTANCE, DISTANCE>(keys);
        bitonic_clean<KEYS, DISTANCE / 2>(keys);
    }
}

template <int KEYS, int RUN>
__device__ __forceinline__ void bitonic_runs(uint32_t (&keys)[KEYS]) {
    if constexpr (RUN > 1) {
        bitonic_runs<KEYS, RUN / 2>(keys);
        bitonic_exchange<KEYS, RUN - 1, RUN / 2>(keys);
        bitonic_clean<KEYS, RUN / 4>(keys);
    }
}

/* Sorts the first `count` of CAPACITY keys in shared memory, and pads them with UINT32_MAX. */
template <int LANES, int CAPACITY>
__device__ __forceinline__ void sort_shared_keys(uint32_t *shared, int count) {
    constexpr int KEYS = CAPACITY / LANES;
    int lane = Group<LANES>::lane();
    uint32_t keys[KEYS];
    __syncwarp();
#pragma unroll
    for (int r = 0; r < KEYS; r++)
        keys[r] = r * LANES + lane < count ? shared[r * LANES + lane] : UINT32_MAX;
    bitonic_runs<KEYS, CAPACITY>(keys);
    __syncwarp();
#pragma unroll
    for (int r = 0; r < KEYS; r++)
        shared[lane * KEYS + r] = keys[r];
    __syncwarp();
}

} // namespace rg

#endif
