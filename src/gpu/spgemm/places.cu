/* Finds the places that places.cuh fills by. */
#include "gpu/spgemm/places.cuh"

#include "core/memory.h"
#include "gpu/spgemm/launches.cuh"

namespace rg {
namespace {

using Walk = GroupWalk<WARP, Pattern>;

__global__ void __launch_bounds__(GROUP_THREADS) place_terms(const Args args, RowList list) {
    OwnedRow owned(args, list, WARP);
    if (!owned.exists)
        return;
    uint32_t start = 0;
    if (Warp::lane() == 0)
        start = args.places.starts[owned.row] =
            uint32_t(atomicAdd(&args.tally->placed_products, args.products[owned.row]));
    uint16_t *of_terms = args.places.of_terms + Warp::from_lane(start, 0);
    const int32_t *columns = args.c_columns + args.c_offsets[owned.row];
    int length = int(args.c_offsets[owned.row + 1] - args.c_offsets[owned.row]);
    group_state<Walk, WARP>().run(args, owned, [&](const Steps<Pattern> &steps) {
#pragma unroll
        for (int i = 0; i < BUNDLE; i++) {
            if (!steps.has(i))
                continue;
            int place = count_below(columns, length, steps.columns[i]);
            of_terms[steps.position + i * WARP] =
                place < length && columns[place] == steps.columns[i] ? place : REJECTED;
        }
    });
}

} // namespace

rg_status find_places(rg_gpu *gpu, const rg_spgemm *spgemm, int64_t products, int64_t c_bytes,
                      RowList rows, Args &args) {
    constexpr int64_t allowance_bytes = 96 << 20;
    int64_t bytes = args.rows * int64_t(sizeof(uint32_t)) + products * int64_t(sizeof(uint16_t));
    if (products == 0 || products > UINT32_MAX ||
        bytes > min(allowance_bytes + c_bytes, spgemm->spare_bytes / 4))
        return RG_OK;
    Places &places = args.places;
    RG_TRY(take_tally(gpu, args));
    RG_TRY(rg_alloc(&gpu->backend, bytes, 1, &places.starts, "the terms' places"));
    places.of_terms = reinterpret_cast<uint16_t *>(places.starts + args.rows);
    rg_note_kernel(&gpu->backend, "places", rows.count);
    return launch(place_terms, group_grid<Walk, WARP>(rows), gpu->stream, args, rows);
}

} // namespace rg
