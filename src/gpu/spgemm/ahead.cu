/* Some rows need no count. They are filled ahead, in room of their own, and the fill only copies
 * them to C: rows within a mask, whose room is the mask's size, and those of one_pass.cuh. */
#include "gpu/rows.cuh"
#include "gpu/spgemm/launches.cuh"
#include "gpu/spgemm/one_pass.cuh"

namespace rg {
namespace {

constexpr int64_t ALLOWANCE_BYTES = 192 << 20;
constexpr int SAMPLED_ROWS = 1024;

struct RowFilledAhead {
    const uint8_t *bins;
    const Span *spans;
    const int64_t *mask_offsets, *c_offsets;

    __device__ rows::Span operator()(int64_t row) const {
        Family family = family_of(bins[row]);
        if (family != ONE_PASS && !follows_mask(family))
            return {};
        int64_t begin = family == ONE_PASS ? spans[row].low : mask_offsets[row] - mask_offsets[0];
        return {begin, begin + c_offsets[row + 1] - c_offsets[row], c_offsets[row] - begin};
    }
};

/* Most samples overflow, and a table that is nearly full would take long to probe. */
using SampleState = FillHashState<GROUP_SIZES - 1, Pattern>;

__global__ void __launch_bounds__(GROUP_THREADS)
    try_sample(const Args args, RowList list, int stride) {
    OwnedRow owned(args, list, WARP, stride);
    int length = try_one_pass(args, owned, group_state<SampleState, WARP>());
    if (length > 0 && Warp::lane() == 0) {
        atomicAdd(&args.tally->entries_ahead, kept_of(args, length));
        atomicAdd(&args.tally->work_spared, args.products[owned.row] + owned.entries);
    }
}

rg_status allocate(rg_gpu *gpu, const rg_spgemm *spgemm, int64_t entries, Ahead &ahead) {
    int64_t bytes = entries * rg_entry_bytes(spgemm->type);
    char *room = nullptr;
    RG_TRY(rg_alloc(&gpu->backend, bytes, 1, &room, "the rows that are filled ahead"));
    ahead = {room, reinterpret_cast<int32_t *>(room + bytes) - entries, int32_t(entries)};
    return RG_OK;
}

} // namespace

rg_status allocate_within_mask(rg_gpu *gpu, const rg_spgemm *spgemm, const Tally &tally,
                               Ahead &ahead) {
    int64_t entries = spgemm->mask.nnz;
    if (entries / 2 > int64_t(tally.products) ||
        entries * rg_entry_bytes(spgemm->type) > min(ALLOWANCE_BYTES, spgemm->spare_bytes / 2))
        return RG_OK;
    return allocate(gpu, spgemm, entries, ahead);
}

/* The sample costs a launch and a wait. A long row of B would leave the table little room. */
bool is_worth_trying_one_pass(const rg_gpu *gpu, const Args &args, const Tally &tally,
                              RowList rows) {
    constexpr int64_t least_products = 1 << 17; /* for each multiprocessor */
    constexpr int64_t least_products_a_row = 256;
    auto products = int64_t(tally.products);
    return !args.mask_offsets && rows.count > 0 &&
           products >=
               max(least_products * gpu->multiprocessors, least_products_a_row * rows.count) &&
           products <= int64_t(most_work_for_a_warp(args.geometry)) * rows.count &&
           int64_t(tally.least_entries) <= int64_t(ONE_PASS_ENTRIES) / 2 * args.rows;
}

rg_status allocate_for_one_pass(rg_gpu *gpu, const rg_spgemm *spgemm, const Args &args,
                                RowList rows, Ahead &ahead) {
    constexpr int64_t work_to_repay_a_copy = 6;         /* of an entry */
    constexpr int64_t most_bytes = 8 * ALLOWANCE_BYTES; /* so that its slack is within that */
    int stride = divide_up(rows.count, SAMPLED_ROWS) | 1;
    RowList sampled = {nullptr, divide_up(rows.count, stride)};
    Tally found;
    RG_TRY(launch(try_sample, group_grid<SampleState, WARP>(sampled), gpu->stream, args, rows,
                  stride));
    RG_TRY(read_tally(gpu, args, nullptr, false, found));
    int64_t work = int64_t(found.work_spared) * stride;
    int64_t entries = int64_t(found.entries_ahead) * stride;
    int64_t fitting = min(most_bytes, spgemm->spare_bytes / 2) / rg_entry_bytes(spgemm->type);
    if (work < int64_t(found.products / 2) || work < work_to_repay_a_copy * entries ||
        fitting < entries / 4)
        return RG_OK;
    return allocate(gpu, spgemm, min(entries + entries / 16, fitting), ahead);
}

rg_status copy_filled_ahead(rg_gpu *gpu, const Args &args, const Ahead &ahead) {
    int value_bytes = args.geometry.value_bytes;
    return rows::copy_spans(
        &gpu->backend, args.rows,
        RowFilledAhead{args.bins, args.spans, args.mask_offsets, args.c_offsets}, ahead.columns,
        ahead.values, args.c_columns, value_bytes > 0 ? args.c_values : nullptr, value_bytes);
}

} // namespace rg
