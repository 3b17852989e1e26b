/* For --top-k: a block picks a row's best sums while they are still in shared memory. */
#ifndef RG_GPU_SPGEMM_LARGEST_CUH
#define RG_GPU_SPGEMM_LARGEST_CUH

#include "gpu/spgemm/best.cuh"
#include "gpu/spgemm/block_sums.cuh"

namespace rg {

static_assert(MOST_SELECTED <= prune::largest_shortlist_k);
static_assert(sizeof(prune::Scratch) <= block_threads(SMALLEST_SELECTING_BLOCK) * 24,
              "the scratch takes the place of the finished walk");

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
__device__ void list_despite_ties(const T *values, int length, Selection selection, prune::Key bar,
                                  prune::Scratch *scratch) {
    prune::Shortlist best = {scratch, selection.k, 0, bar > 0, bar - 1};
    for (int at = Warp::lane(); at - Warp::lane() < length; at += WARP)
        best.offer(key_of(selection, values[min(at, length - 1)]), at, at < length);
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

/* Leaves the ranks of the best k values, ascending, with the first warp. The k-th of the threads'
 * greatest keys is a bar that rules out most values. */
template <class T>
__device__ __noinline__ void list_largest(const T *values, int length, Selection selection,
                                          prune::Scratch *scratch, BlockState *state) {
    int k = selection.k;
    prune::Key largest = 0;
    for (int at = threadIdx.x; at < length; at += blockDim.x)
        largest = max(largest, key_of(selection, values[at]));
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
        prune::Key key = key_of(selection, values[at]);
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
        list_despite_ties(values, length, selection, bar, scratch);
}

/* Out of line, as few rows need it. */
template <class T>
__device__ __noinline__ void merge_best(Selection selection, Entries<T> from, int count,
                                        Entries<T> to) {
    copy_best(selection, from, count, to);
}

/* Leaves at `to` in C the best of `length` sums and of the `kept` that earlier windows left there,
 * and returns their number. It follows a barrier, and overwrites the walk. */
template <class T, class ColumnOf>
__device__ int keep_largest(const Args &args, const T *values, int length, int64_t to, int kept,
                            ColumnOf column_of) {
    SharedArena arena;
    auto *scratch = arena.take<prune::Scratch>(1);
    int count = min(length, args.selection.k);
    if (count < length)
        list_largest(values, length, args.selection, scratch, &arena.state());
    else
        __syncthreads();
    if (threadIdx.x < WARP) {
        Entries<T> in_c = entries_of_c<T>(args, to);
        Entries<T> both = kept > 0 ? Entries<T>::in(arena.next, 2 * MOST_SELECTED) : in_c;
        for (int at = threadIdx.x; at < kept; at += WARP)
            both.put(at, in_c.columns[at], in_c.values[at]);
        for (int at = threadIdx.x; at < count; at += WARP) {
            int rank = count < length ? scratch->list.places[at] : at;
            both.put(kept + at, column_of(rank), values[rank]);
        }
        if (kept > 0)
            merge_best(args.selection, both, kept + count, in_c);
    }
    return min(kept + count, args.selection.k);
}

} // namespace rg

#endif
