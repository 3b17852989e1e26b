/* Kernels that go over all the rows give each block a share of them. The shares are few, so each
 * block can add up the entries of the earlier ones, and the scan of C's lengths needs no launch of
 * its own. */
#ifndef RG_GPU_SPGEMM_SHARES_CUH
#define RG_GPU_SPGEMM_SHARES_CUH

#include "gpu/launch.cuh"
#include "gpu/spgemm/args.cuh"

#include <cub/block/block_scan.cuh>

namespace rg {

constexpr int SHARE_THREADS = 256;
constexpr int ROWS_A_THREAD = 4; /* in a round */
constexpr int ROWS_A_ROUND = ROWS_A_THREAD * SHARE_THREADS;

using ShareScan = cub::BlockScan<int64_t, SHARE_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

inline Grid grid_over_shares(const Args &args) {
    return {min(divide_up<int64_t>(args.rows, SHARE_THREADS), int64_t(MOST_SHARES)), SHARE_THREADS};
}

/* The block's rows, [begin, end). */
struct Share {
    int64_t begin, end;

    __device__ explicit Share(const Args &args) {
        int64_t rows = divide_up<uint32_t>(args.rows, gridDim.x * WARP) * WARP;
        begin = min(rows * blockIdx.x, int64_t(args.rows));
        end = min(begin + rows, int64_t(args.rows));
    }
};

/* For the whole block, each thread with its rows' entries in C. */
__device__ inline void total_share(const Args &args, int64_t entries) {
    __shared__ ShareScan::TempStorage storage;
    int64_t total = 0;
    ShareScan(storage).ExclusiveSum(entries, entries, total);
    if (threadIdx.x == 0) {
        args.share_entries[blockIdx.x] = total;
        atomicAdd(&args.tally->entries, (unsigned long long)total);
    }
}

/* For the whole block, in a later kernel. Turns its share's lengths into offsets. */
__device__ inline void scan_share(const Args &args) {
    __shared__ ShareScan::TempStorage storage;
    __shared__ int64_t staged[ROWS_A_ROUND];
    Share share(args);
    int64_t start = 0, earlier = 0;
#pragma unroll 4
    for (unsigned block = threadIdx.x; block < blockIdx.x; block += SHARE_THREADS)
        earlier += args.share_entries[block];
    ShareScan(storage).ExclusiveSum(earlier, earlier, start);
    for (int64_t first = share.begin; first < share.end; first += ROWS_A_ROUND) {
        auto &own = reinterpret_cast<int64_t(*)[ROWS_A_THREAD]>(staged)[threadIdx.x];
        int64_t *lengths = args.lengths + first, total = 0;
        int count = int(min(share.end - first, int64_t(ROWS_A_ROUND)));
#pragma unroll
        for (int turn = 0, at = threadIdx.x; turn < ROWS_A_THREAD; turn++, at += SHARE_THREADS)
            staged[at] = at < count ? lengths[at] : 0;
        __syncthreads();
        ShareScan(storage).ExclusiveSum(own, own, total);
        __syncthreads();
#pragma unroll
        for (int turn = 0, at = threadIdx.x; turn < ROWS_A_THREAD; turn++, at += SHARE_THREADS) {
            if (at < count)
                lengths[at] = start + staged[at];
        }
        start += total;
    }
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0)
        args.lengths[args.rows] = start;
}

} // namespace rg

#endif
