/* The parts of ordered.cuh that no semiring changes: numbering the terms, and sorting them. */
#include "gpu/spgemm/ordered.cuh"

#include "gpu/rows.cuh"

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

namespace rg {
namespace {

/* A stage has at most one piece of a row, so the order within it does not matter. */
__global__ void number_pieces(const Piece *pieces, int count, TermNumbers numbers) {
    int index = int(thread_index());
    if (index >= count)
        return;
    int64_t *of_stage = numbers.before_stage + numbers.stage_of(pieces[index], index);
    numbers.in_stage[index] = int64_t(
        atomicAdd(reinterpret_cast<unsigned long long *>(of_stage), pieces[index].products));
}

} // namespace

Ordering::~Ordering() {
    if (adding)
        (void)rg_gpu_follow(gpu, adding, gpu->stream);
    for (void *memory :
         std::initializer_list<void *>{storage, values, places, numbers.before_stage})
        rg_release(&gpu->backend, memory);
}

rg_status Ordering::prepare(const Args &args, int pieces, int64_t of_rows, int64_t of_c,
                            int64_t spare_bytes) {
    const char *what = "ordering the terms of long rows";
    constexpr int64_t least_bytes = 1 << 20, most_bytes = 128 << 20, stages = MOST_GLOBAL_PIECES;
    rg_backend *backend = &gpu->backend;
    products = of_rows;
    entries = of_c;
    value_bytes = args.geometry.value_bytes;
    capacity = min(products, std::clamp(spare_bytes / 2, least_bytes, most_bytes) /
                                 (ROOMS * (int64_t(sizeof *places) + value_bytes)));
    int64_t rooms = capacity < products ? ROOMS : 2;
    RG_TRY(rg_alloc(backend, rooms * capacity, sizeof *places, &places, what));
    RG_TRY(rg_alloc(backend, rooms * capacity, value_bytes, &values, what));
    if (capacity < products)
        RG_TRY(rg_gpu_urgent_stream(gpu, &adding));
    Terms largest = round_from(0, {});
    RG_TRY(sort(nullptr, storage_bytes, largest, gpu->stream));
    RG_TRY(rg_alloc(backend, int64_t(storage_bytes), 1, &storage, what));

    RG_TRY(rg_alloc(backend, stages + 1 + pieces, sizeof(int64_t), &numbers.before_stage, what));
    numbers.in_stage = numbers.before_stage + stages + 1;
    RG_TRY(backend->memory->zero(backend, numbers.before_stage, stages * sizeof(int64_t)));
    RG_TRY(rows::spawn(backend, pieces, number_pieces, args.pieces[SPLIT_GLOBAL], pieces, numbers));
    return rows::scan(backend, numbers.before_stage, stages, nullptr);
}

rg_status Ordering::sort(Terms &terms, cudaStream_t stream) const {
    size_t bytes = storage_bytes;
    RG_TRY(sort(storage, bytes, terms, stream));
    if (!adding)
        return RG_OK;
    RG_TRY(rg_gpu_follow(gpu, adding, stream));
    return rg_gpu_follow(gpu, stream, adding);
}

rg_status Ordering::sort(void *with, size_t &bytes, Terms &terms, cudaStream_t stream) const {
    return rows::with_item_of(value_bytes, [&](auto item) {
        using Item = decltype(item);
        Terms spare = in_room(room_of(terms) + 1, terms.count);
        cub::DoubleBuffer<uint64_t> keys(terms.places, spare.places);
        cub::DoubleBuffer<Item> sorted(static_cast<Item *>(terms.values),
                                       static_cast<Item *>(spare.values));
        cudaError_t result = cub::DeviceRadixSort::SortPairs(
            with, bytes, keys, sorted, terms.count, 0, 64 - __builtin_clzll(entries), stream);
        terms = {keys.Current(), sorted.Current(), terms.count};
        return rg_cuda(result, "sorting terms");
    });
}

} // namespace rg
