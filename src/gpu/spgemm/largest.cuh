/* For --top-k: a block picks a row's largest sums while they are still in shared memory. */
#ifndef RG_GPU_SPGEMM_LARGEST_CUH
#define RG_GPU_SPGEMM_LARGEST_CUH

#include "gpu/prune_select.cuh"
#include "gpu/spgemm/block_sums.cuh"

namespace rg {

static_assert(MOST_SELECTED <= prune::largest_shortlist_k);
static_assert(sizeof(prune::Scratch) <= block_threads(SMALLEST_SELECTING_BLOCK) * 24,
              "the scratch takes the place of the finished walk");

template <class T>
__device__ prune::Key magnitude_of(T value) {
    if constexpr (is_complex<T>)
        return prune::key_of(prune::modulus(value.real, value.imaginary));
    else if constexpr (std::is_integral_v<T>)
        return prune::key_of(std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>(value));
    else
        return prune::key_of(value);
}

/* Leaves the largest key of each of prune::held groups of threads in the list. */
__device__ inline void list_group_maxima(prune::Key largest, prune::Scratch *scratch) {
    int lanes = max(1, int(blockDim.x) / prune::held);
    for (int distance = 1; distance < lanes; distance *= 2)
        largest = max(largest, __shfl_xor_sync(ALL_LANES, largest, distance));
    if (threadIdx.x % lanes == 0)
        scratch->list.keys[threadIdx.x / lanes] = largest;
    if (threadIdx.x + blockDim.x < prune::held)
        scratch->list.keys[threadIdx.x + blockDim.x] = 0;
}

/* For one warp. Returns a bar that at least k of the listed keys reach. */
__device__ inline prune::Key find_bar(const prune::Scratch *scratch, int k) {
    prune::Key keys[prune::held_per_lane];
#pragma unroll
    for (int i = 0; i < prune::held_per_lane; i++)
        keys[i] = scratch->list.keys[i * WARP + Warp::lane()];
    return prune::cut_in_registers(keys, k).bar;
}

/* For one warp, when ties let more values reach the bar than the list holds. */
template <class T>
__device__ void list_despite_ties(const T *values, int length, int k, prune::Key bar,
                                  prune::Scratch *scratch) {
    prune::Shortlist best = {scratch, k, 0, bar > 0, bar - 1};
    for (int at = Warp::lane(); at - Warp::lane() < length; at += WARP)
        best.offer(magnitude_of(values[min(at, length - 1)]), at, at < length);
    best.trim();
    __syncwarp();
}

/* For one warp. Replaces a list in no order by the places of its best k, ascending. */
__device__ inline void keep_best(prune::Scratch *scratch, int count, int k, int32_t *best) {
    auto &list = scratch->list;
    for (int own = Warp::lane(); own < count; own += WARP) {
        prune::Key key = list.keys[own];
        int place = list.places[own];
        int better = 0;
        for (int other = 0; other < count; other++)
            better +=
                list.keys[other] > key || (list.keys[other] == key && list.places[other] < place);
        if (better < k)
            best[better] = place;
    }
    __syncwarp();
    for (int own = Warp::lane(); own < k; own += WARP) {
        int earlier = 0;
        for (int other = 0; other < k; other++)
            earlier += best[other] < best[own];
        list.places[earlier] = best[own];
    }
    __syncwarp();
}

/* Leaves the ranks of the k largest values, ascending, with the first warp. `largest` is the
 * greatest key among the thread's own values. The k-th of those keys is a bar that rules out most
 * values. */
template <class T>
__device__ __noinline__ void list_largest(const T *values, int length, int k, prune::Key largest,
                                          prune::Scratch *scratch, BlockState *state) {
    list_group_maxima(largest, scratch);
    __syncthreads();
    if (threadIdx.x < WARP) {
        prune::Key bar = find_bar(scratch, k);
        if (threadIdx.x == 0) {
            state->bar = bar;
            state->candidates = 0;
        }
    }
    __syncthreads();
    prune::Key bar = state->bar;
    for (int at = threadIdx.x; largest >= bar && at < length; at += blockDim.x) {
        prune::Key key = magnitude_of(values[at]);
        int to = key >= bar ? atomicAdd(&state->candidates, 1) : prune::held;
        if (to < prune::held) {
            scratch->list.keys[to] = key;
            scratch->list.places[to] = at;
        }
    }
    __syncthreads();
    if (threadIdx.x < WARP && state->candidates <= prune::held)
        keep_best(scratch, state->candidates, k, state->best);
    else if (threadIdx.x < WARP)
        list_despite_ties(values, length, k, bar, scratch);
}

/* The last thing that a block does, after a barrier. Stores args.top_k of the `length` sums at
 * `to`.
 */
template <class S, bool IN_ORDER, class ColumnOf>
__device__ void write_largest(const Args &args, const BlockSums<S, IN_ORDER> &sums, int length,
                              int64_t to, ColumnOf column_of) {
    SharedArena arena;
    auto *scratch = arena.take<prune::Scratch>(1);
    typename S::Value *values = sums.first_copy();
    prune::Key largest = 0;
    for (int at = threadIdx.x; at < length; at += blockDim.x) {
        typename S::Value total = values[at] = sums.total(at);
        largest = max(largest, magnitude_of(total));
    }
    list_largest(values, length, args.top_k, largest, scratch, &arena.state());
    for (int at = threadIdx.x; threadIdx.x < WARP && at < args.top_k; at += WARP) {
        int rank = scratch->list.places[at];
        args.c_columns[to + at] = column_of(rank);
        S::store(args.c_values, to + at, values[rank]);
    }
}

} // namespace rg

#endif
