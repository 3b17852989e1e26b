/* A plan keeps each term's place in its row of C, for the rows that a group would hash or sort. A
 * refill then reads no column, and only adds. */
#ifndef RG_GPU_SPGEMM_PLACES_CUH
#define RG_GPU_SPGEMM_PLACES_CUH

#include "gpu/spgemm/group_walk.cuh"

namespace rg {

constexpr uint16_t REJECTED = UINT16_MAX; /* by the mask */

template <int LANES, class S>
__global__ void __launch_bounds__(GROUP_THREADS, blocks_for_registers<S>(GROUP_THREADS, 48))
    fill_by_places(const Args args, RowList list, int capacity) {
    using Value = typename S::Value;
    using Walk = GroupWalk<LANES, S>;
    Walk &walk = group_state<Walk, LANES>();
    Value *sums = reinterpret_cast<Value *>(dynamic_shared() + blockDim.x / LANES * sizeof(Walk)) +
                  threadIdx.x / LANES * capacity;
    OwnedRow owned(args, list, LANES);
    int64_t to = args.c_offsets[owned.row];
    int length = owned.exists ? int(args.c_offsets[owned.row + 1] - to) : 0;
    const uint16_t *of_terms =
        args.places.of_terms + (owned.exists ? args.places.starts[owned.row] : 0);
    for (int at = Group<LANES>::lane(); at < length; at += LANES)
        sums[at] = S::zero();
    walk.run(args, owned, [&](const Steps<S> &steps) {
        uint16_t places[BUNDLE];
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            int position = steps.position + i * LANES;
            places[i] = position < steps.end ? of_terms[position] : REJECTED;
        }
#pragma unroll
        for (int i = 0; i < BUNDLE; i++)
            add_in_turns<LANES, S>(sums, places[i], steps.term(i),
                                   places[i] == REJECTED ? -1 : steps.turn[i], steps.turns[i]);
    });
    __syncwarp();
    for (int at = Group<LANES>::lane(); at < length; at += LANES)
        S::store(args.c_values, to + at, sums[at]);
}

/* `size` is a sort's or a hash table's, which take rows of the same length. */
template <class S>
rg_status launch_fill_by_places(const Args &args, int size, RowList list, cudaStream_t stream) {
    static_assert(sort_products(0) == fill_hash_entries(0));
    constexpr int FEW = fill_hash_lanes(0);
    int capacity = fill_hash_entries(size);
    size_t bytes = capacity * sizeof(typename S::Value);
    if (fill_hash_lanes(size) == FEW)
        return launch(fill_by_places<FEW, S>, group_grid<GroupWalk<FEW, S>, FEW>(list, bytes),
                      stream, args, list, capacity);
    return launch(fill_by_places<WARP, S>, group_grid<GroupWalk<WARP, S>, WARP>(list, bytes),
                  stream, args, list, capacity);
}

} // namespace rg

#endif
