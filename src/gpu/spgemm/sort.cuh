/* Short rows in which few products share a column: a group sorts the products and adds up runs. */
#ifndef RG_GPU_SPGEMM_SORT_CUH
#define RG_GPU_SPGEMM_SORT_CUH

#include "gpu/spgemm/bitonic.cuh"
#include "gpu/spgemm/group_walk.cuh"

namespace rg {

/* A key is column * PRODUCTS + position, so a run keeps the order of A's row. */
template <int SIZE, class S>
struct SortState {
    static constexpr int LANES = sort_lanes(SIZE);
    static constexpr uint32_t PRODUCTS = sort_products(SIZE);
    static constexpr uint32_t NO_KEY = UINT32_MAX;

    GroupWalk<LANES, S> walk;
    alignas(16) uint32_t keys[PRODUCTS + 1]; /* the last is NO_KEY, and ends the last run */
    typename S::Value terms[PRODUCTS];
};

template <int SIZE, class S>
using SortOutput = GroupOutput<SortState<SIZE, S>, sort_products(SIZE), S>;

template <int SIZE, class S>
__global__ void __launch_bounds__(GROUP_THREADS, blocks_for_registers<S>(GROUP_THREADS, 56))
    fill_by_sort(const Args args, RowList list) {
    using State = SortState<SIZE, S>;
    using Lanes = Group<State::LANES>;
    constexpr uint32_t PRODUCTS = State::PRODUCTS;
    State &state = group_state<State, State::LANES>();
    OwnedRow owned(args, list, State::LANES);
    SortOutput<SIZE, S> output(args, owned);

    if (Lanes::lane() == 0)
        state.keys[PRODUCTS] = State::NO_KEY;
    int products = state.walk.run(args, owned, [&](const Steps<S> &steps) {
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            int position = steps.position + i * State::LANES;
            if (position < steps.end) {
                state.keys[position] = steps.columns[i] * PRODUCTS + position;
                state.terms[position] = steps.term(i);
            }
        }
    });
    sort_shared_keys<State::LANES, PRODUCTS>(state.keys, products);

    MaskRow mask(args, owned.row);
    int warp_products = Lanes::largest_in_warp(products);
    auto entries = output.entries(args);
    int written = 0;
    for (int first = 0; first < warp_products; first += State::LANES) {
        int at = first + Lanes::lane();
        uint32_t key = state.keys[at];
        uint32_t column = key / PRODUCTS;
        bool starts_run = key != State::NO_KEY &&
                          (at == 0 || state.keys[at - 1] / PRODUCTS != column) &&
                          !mask.rejects(args, int32_t(column));
        unsigned runs = Lanes::ballot(starts_run);
        if (starts_run) {
            typename S::Value sum = state.terms[key % PRODUCTS];
            while (S::has_values && (key = state.keys[++at]) / PRODUCTS == column)
                sum = S::add(sum, state.terms[key % PRODUCTS]);
            entries.put(written + Lanes::votes_before(runs), int32_t(column), sum);
        }
        written += __popc(runs);
    }
    output.length = written; /* an uncounted row's was a bound */
    output.finish(args);
}

template <int SIZE, class S>
rg_status launch_fill_by_sort(const Args &args, RowList list, cudaStream_t stream) {
    return launch(fill_by_sort<SIZE, S>, SortOutput<SIZE, S>::grid(args, list), stream, args, list);
}

} // namespace rg

#endif
