/* Puts rows that take the same rows of B side by side, so that they find them in the cache. Rows
 * that share many columns are likely to share their least, so that is the key. */
#include "gpu/rows.cuh"
#include "gpu/spgemm/launches.cuh"

#include <cub/device/device_radix_sort.cuh>

namespace rg {
namespace {

/* The low bits are enough to group equal keys, and take a radix sort two passes. */
constexpr int KEY_BITS = 16;

__global__ void make_keys(const Args args, uint16_t *keys, int32_t *rows) {
    int64_t row = thread_index();
    if (row >= args.rows)
        return;
    bool has_entries = is_wanted(args, row) && args.a_offsets[row] < args.a_offsets[row + 1];
    keys[row] = has_entries ? uint16_t(args.a_columns[args.a_offsets[row]]) : 0;
    rows[row] = int32_t(row);
}

bool can_order(const rg_spgemm *spgemm) {
    constexpr int64_t least_rows = 16384;
    constexpr int64_t bytes_a_row = 32; /* with the sort's own storage */
    return spgemm->a.rows >= least_rows && spgemm->spare_bytes / 4 >= bytes_a_row * spgemm->a.rows;
}

} // namespace

bool is_worth_ordering(const rg_gpu *gpu, const rg_spgemm *spgemm, double products) {
    constexpr double least_products_a_row = 1024;
    return spgemm->b.nnz * rg_entry_bytes(spgemm->type) > gpu->cache_bytes &&
           products >= least_products_a_row * double(spgemm->a.rows) && can_order(spgemm);
}

bool is_worth_ordering_first(const rg_gpu *gpu, const rg_spgemm *spgemm) {
    constexpr int64_t least_entries_a_row = 64;
    return spgemm->b.rows * int64_t(sizeof(int64_t)) > gpu->cache_bytes &&
           spgemm->a.nnz >= least_entries_a_row * spgemm->a.rows && can_order(spgemm);
}

rg_status order_rows(rg_gpu *gpu, const Args &args, int32_t *order) {
    const char *doing = "ordering the rows";
    rg_backend *backend = &gpu->backend;
    rows::Scratch<uint16_t> keys(backend);
    rows::Scratch<int32_t> unordered(backend);
    RG_TRY(keys.allocate(2 * int64_t(args.rows), doing));
    RG_TRY(unordered.allocate(args.rows, doing));
    RG_TRY(rows::spawn(backend, args.rows, make_keys, args, keys.data, unordered.data));
    return rows::run_cub(backend, doing, [&](void *storage, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(storage, bytes, keys.data, keys.data + args.rows,
                                               unordered.data, order, args.rows, 0, KEY_BITS,
                                               gpu->stream);
    });
}

} // namespace rg
