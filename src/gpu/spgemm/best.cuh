/* For --top-k: a warp picks a row's best entries while they are still in shared memory. */
#ifndef RG_GPU_SPGEMM_BEST_CUH
#define RG_GPU_SPGEMM_BEST_CUH

#include "core/sieve.h"
#include "gpu/prune_select.cuh"
#include "gpu/spgemm/args.cuh"
#include "gpu/spgemm/semiring.cuh"

#include <algorithm>

namespace rg {

/* For __launch_bounds__, so that the code for top-k does not raise a kernel's registers. The widest
 * values need more. */
template <class S>
constexpr int blocks_for_registers(int threads, int registers) {
    int blocks =
        (1 << 16) / (threads * (sizeof(typename S::Value) > 8 ? registers * 3 / 2 : registers));
    return std::min(blocks, MOST_RESIDENT_THREADS / threads);
}

/* Consecutive entries, in C or in shared memory. */
template <class T>
struct Entries {
    static constexpr int VALUE_BYTES = std::is_empty_v<T> ? 0 : sizeof(T);
    int32_t *columns;
    T *values;

    static __host__ __device__ constexpr int bytes(int capacity) {
        return divide_up(capacity * (VALUE_BYTES + 4), 16) * 16;
    }
    static __device__ Entries in(char *space, int capacity) {
        return {reinterpret_cast<int32_t *>(space + capacity * VALUE_BYTES),
                reinterpret_cast<T *>(space)};
    }
    __device__ Entries after(int count) const { return {columns + count, values + count}; }
    __device__ void put(int at, int32_t column, T value) const {
        stream_out(columns + at, column);
        stream_out(values + at, value);
    }
};

template <class T>
__device__ Entries<T> entries_of_c(const Args &args, int64_t first) {
    return {args.c_columns + first, static_cast<T *>(args.c_values) + first};
}

/* The better value has the greater key. One that the pruning will remove ranks below all that it
 * will keep. */
template <class T>
__device__ prune::Key key_of(Selection selection, T value) {
    if constexpr (std::is_integral_v<T>) {
        return rg_rank_key(selection.is_signed ? RG_I64 : RG_U64, selection.keep, rg_whole(value));
    } else if constexpr (is_complex<T>) {
        return key_of(selection, prune::modulus(value.real, value.imaginary));
    } else {
        prune::Key magnitude = rg_real_key(RG_KEEP_MAGNITUDE, value);
        if (selection.keep == RG_KEEP_MAGNITUDE && selection.least_value == 0)
            return magnitude;
        bool passes = magnitude >= selection.least_magnitude &&
                      rg_real_key(RG_KEEP_LARGEST, value) >= selection.least_value;
        prune::Key key = rg_real_key(selection.keep, value);
        return !passes ? 0 : key == UINT64_MAX ? key : key + 1;
    }
}

/* The whole warp calls it. A lane with a negative `place` moves nothing. */
template <class T>
__device__ void move_entry(Entries<T> from, int at, Entries<T> to, int place) {
    int32_t column = place < 0 ? 0 : from.columns[at];
    T value = place < 0 ? T{} : from.values[at];
    __syncwarp();
    if (place >= 0)
        to.put(place, column, value);
}

/* Copies the best of at most PER_LANE entries a lane, in order, and returns a bar that a later
 * entry must pass. `to` may be `from`. */
template <int PER_LANE = prune::held_per_lane, class T>
__device__ prune::Key copy_best(Selection selection, Entries<T> from, int count, Entries<T> to) {
    prune::Key keys[PER_LANE] = {};
    __syncwarp();
#pragma unroll
    for (int i = 0; i < PER_LANE; i++) {
        if (int at = i * WARP + Warp::lane(); at < count)
            keys[i] = key_of(selection, from.values[at]);
    }
    prune::Numbering numbering{count > selection.k ? prune::cut_in_registers(keys, selection.k)
                                                   : prune::Cut{0, prune::held}};
#pragma unroll
    for (int i = 0; i < PER_LANE; i++) {
        if (i * WARP >= count)
            break;
        int at = i * WARP + Warp::lane();
        move_entry(from, at, to, numbering.next(keys[i], at < count));
    }
    return numbering.cut.bar;
}

/* The same for any number of entries, which it overwrites. The whole warp calls it. */
template <class T>
__device__ prune::Key write_best(Selection selection, Entries<T> from, int length, Entries<T> to) {
    if (length <= WARP)
        return copy_best<1>(selection, from, length, to);
#pragma unroll 1
    for (int count = min(length, prune::held), next = count;;) {
        prune::Key bar = copy_best(selection, from, count, next >= length ? to : from);
        if (next >= length)
            return bar;
#pragma unroll 1
        for (count = selection.k; next < length && count + WARP <= prune::held; next += WARP) {
            int at = next + Warp::lane();
            bool enters = at < length && key_of(selection, from.values[at]) > bar;
            unsigned entering = Warp::ballot(enters);
            move_entry(from, at, from, enters ? count + Warp::votes_before(entering) : -1);
            count += __popc(entering);
        }
    }
}

} // namespace rg

#endif
