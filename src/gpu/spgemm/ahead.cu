/* Within a mask, a row is no longer than the mask's. So the count can fill it ahead, in room the
 * size of the mask, and the fill only closes the gaps. */
#include "gpu/rows.cuh"
#include "gpu/spgemm/launches.cuh"

namespace rg {
namespace {

struct RowFilledAhead {
    const uint8_t *bins;
    const int64_t *mask_offsets, *c_offsets;

    __device__ rows::Span operator()(int64_t row) const {
        int64_t begin = mask_offsets[row] - mask_offsets[0], to = c_offsets[row];
        int64_t length = follows_mask(family_of(bins[row])) ? c_offsets[row + 1] - to : 0;
        return {begin, begin + length, to - begin};
    }
};

} // namespace

rg_status allocate_ahead(rg_gpu *gpu, const rg_spgemm *spgemm, const Tally &tally, Ahead &ahead) {
    constexpr int64_t most_bytes = 192 << 20;
    int64_t entries = spgemm->mask.nnz, bytes = entries * rg_entry_bytes(spgemm->type);
    if (!spgemm->values_final || entries / 2 > int64_t(tally.products) ||
        bytes > min(most_bytes, spgemm->spare_bytes / 2))
        return RG_OK;
    char *room = nullptr;
    RG_TRY(rg_alloc(&gpu->backend, bytes, 1, &room, "the rows within the mask"));
    ahead = {room, reinterpret_cast<int32_t *>(room + bytes) - entries, bytes};
    return RG_OK;
}

rg_status copy_filled_ahead(rg_gpu *gpu, const Args &args, const Ahead &ahead) {
    int value_bytes = args.geometry.value_bytes;
    return rows::copy_spans(&gpu->backend, args.rows,
                            RowFilledAhead{args.bins, args.mask_offsets, args.c_offsets},
                            ahead.columns, ahead.values, args.c_columns,
                            value_bytes > 0 ? args.c_values : nullptr, value_bytes);
}

} // namespace rg
