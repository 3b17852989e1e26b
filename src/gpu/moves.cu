/* The operations of core/moves.h on the GPU. Work is shared out by entries, so neither a giant row
 * nor a giant column holds it up. */
#include "core/block.h"
#include "core/convert.h"
#include "core/moves.h"
#include "gpu/rows.cuh"

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

namespace rg::moves {
namespace {

using namespace rows;

constexpr int TILE = 8 * BLOCK;
constexpr const char *WHAT = "a transpose";

/* Calls visit(row, entry). A block finds the rows that its tile of entries spans, and each entry is
 * then looked for among those alone. */
template <typename Visit>
__global__ void __launch_bounds__(BLOCK)
    visit_tile(const int64_t *offsets, int32_t row_count, int64_t nnz, Visit visit) {
    __shared__ int32_t span[2];
    int64_t begin = static_cast<int64_t>(blockIdx.x) * TILE;
    int64_t end = min(begin + TILE, nnz);
    if (threadIdx.x < 2)
        span[threadIdx.x] = rg_row_of_entry(offsets, 0, row_count, threadIdx.x ? end - 1 : begin);
    __syncthreads();
    for (int64_t e = begin + threadIdx.x; e < end; e += BLOCK)
        visit(rg_row_of_entry(offsets, span[0], span[1] - span[0] + 1, e), e);
}

template <typename Visit>
rg_status for_each_in_row(rg_backend *backend, const int64_t *offsets, int64_t row_count,
                          int64_t nnz, Visit visit) {
    return launch(visit_tile<Visit>, {divide_up<int64_t>(nnz, TILE), BLOCK}, stream_of(backend),
                  offsets, static_cast<int32_t>(row_count), nnz, visit);
}

/* Copies a value to its new place and, if there is an order, notes where it was. */
struct MoveValue {
    void *to;
    const void *from;
    size_t size;
    int64_t *order;

    template <typename Item>
    __device__ void copy(int64_t place, int64_t source) const {
        static_cast<Item *>(to)[place] = static_cast<const Item *>(from)[source];
    }

    __device__ void operator()(int64_t place, int64_t source) const {
        if (size == sizeof(uint32_t))
            copy<uint32_t>(place, source);
        else if (size == sizeof(uint64_t))
            copy<uint64_t>(place, source);
        else if (size == sizeof(uint4))
            copy<uint4>(place, source);
        if (order)
            order[place] = source;
    }
};

/* A transpose is a stable sort by column of tags, which hold an entry's row above its number. */
constexpr int ENTRY_BITS = 33;

struct Tag {
    const int32_t *columns;
    uint32_t *keys;
    uint64_t *tags;
    __device__ void operator()(int32_t row, int64_t e) const {
        keys[e] = columns[e];
        tags[e] = static_cast<uint64_t>(row) << ENTRY_BITS | e;
    }
};

__global__ void find_offsets(const int32_t *keys, rg_csr t) {
    if (thread_index() <= t.rows)
        t.offsets[thread_index()] = rg_columns_below(keys, t.nnz, thread_index());
}

__global__ void follow_tags(const uint64_t *tags, int32_t first_row, rg_csr t, MoveValue move) {
    int64_t place = thread_index();
    if (place >= t.nnz)
        return;
    uint64_t tag = tags[place];
    t.columns[place] = first_row + static_cast<int32_t>(tag >> ENTRY_BITS);
    move(place, static_cast<int64_t>(tag & ((uint64_t{1} << ENTRY_BITS) - 1)));
}

/* Leaves the sorted tags in `tags`, and sets the offsets of `t`, whose columns serve as scratch. */
rg_status sort_tags(rg_backend *backend, const rg_csr *a, const rg_csr *t,
                    Scratch<uint64_t> &tags) {
    Scratch<uint32_t> other_keys(backend);
    Scratch<uint64_t> other_tags(backend);
    RG_TRY(other_keys.allocate(a->nnz, WHAT));
    RG_TRY(other_tags.allocate(a->nnz, WHAT));
    cub::DoubleBuffer<uint32_t> keys(reinterpret_cast<uint32_t *>(t->columns), other_keys.data);
    cub::DoubleBuffer<uint64_t> sorted(tags.data, other_tags.data);
    int bits = 1;
    while (int64_t{1} << bits < a->cols)
        bits++;
    RG_TRY(for_each_in_row(backend, a->offsets, a->rows, a->nnz,
                           Tag{a->columns, keys.Current(), sorted.Current()}));
    RG_TRY(run_cub(backend, "transposing", [&](void *storage, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, sorted, a->nnz, 0, bits,
                                               stream_of(backend));
    }));
    tags.data = sorted.Current();
    other_tags.data = sorted.Alternate();
    return spawn(backend, t->rows + 1, find_offsets, reinterpret_cast<int32_t *>(keys.Current()),
                 *t);
}

rg_status transpose(rg_backend *backend, rg_type type, const rg_csr *a, int32_t first_row,
                    rg_csr *t, int64_t **order) {
    size_t size = rg_type_bytes(type);
    Scratch<uint64_t> tags(backend);
    *t = {a->cols, first_row + a->rows, a->nnz, nullptr, nullptr, nullptr};
    if (a->nnz > int64_t{1} << ENTRY_BITS)
        return rg_fail(RG_OVER_BUDGET, "a GPU transposes at most 2^%d entries", ENTRY_BITS);
    RG_TRY(rg_csr_alloc(backend, RG_BOOL, t, WHAT));
    RG_TRY(tags.allocate(a->nnz, WHAT));
    RG_TRY(sort_tags(backend, a, t, tags));
    if (size > 0) /* only now, in the room that the sort has left */
        RG_TRY(rg_alloc(backend, a->nnz, size, &t->values, WHAT));
    if (order)
        RG_TRY(rg_alloc(backend, a->nnz, sizeof **order, order, WHAT));
    return spawn(backend, a->nnz, follow_tags, tags.data, first_row, *t,
                 MoveValue{t->values, a->values, size, order ? *order : nullptr});
}

struct Arrange {
    rg_csr from;
    rg_row_list list;
    int32_t *columns;
    MoveValue move;
    __device__ void operator()(int32_t i, int64_t e) const {
        int64_t source = from.offsets[list.rows[i] - list.first_row] + e - list.offsets[i];
        columns[e] = from.columns[source];
        move(e, source);
    }
};

rg_status arrange(rg_backend *backend, rg_type type, const rg_csr *from, const rg_row_list *list,
                  const rg_csr *to, int64_t *order) {
    MoveValue move = {to->values, from->values, rg_type_bytes(type), order};
    return for_each_in_row(backend, list->offsets, list->count, to->nnz,
                           Arrange{*from, *list, to->columns, move});
}

constexpr int CONVERT_BLOCK = 1024;

__global__ void __launch_bounds__(CONVERT_BLOCK)
    convert_values(rg_type to_type, void *to, rg_type from_type, const void *from, int64_t count,
                   rg_conversion *by_block) {
    __shared__ long long block_first;
    __shared__ unsigned block_flaws;
    if (threadIdx.x == 0) {
        block_first = INT64_MAX;
        block_flaws = 0;
    }
    __syncthreads();
    long long first = INT64_MAX;
    unsigned flaws = 0;
    for (long long e = thread_index(); e < count; e += gridDim.x * CONVERT_BLOCK) {
        flaws |= rg_convert_value(to_type, to, from_type, from, e);
        if (flaws & RG_REFUSED)
            first = min(first, e);
    }
    if (flaws) {
        atomicMin(&block_first, first);
        atomicOr(&block_flaws, flaws);
    }
    __syncthreads();
    if (threadIdx.x == 0)
        by_block[blockIdx.x] = {block_first, block_flaws};
}

rg_status convert(rg_backend *backend, rg_type to_type, void *to, rg_type from_type,
                  const void *from, int64_t count, rg_conversion *found) {
    constexpr int64_t MOST_BLOCKS = RG_GPU_MAILBOX_BYTES / sizeof(rg_conversion);
    rg_conversion *by_block = mailbox_of<rg_conversion>(backend);
    int64_t blocks = std::min(divide_up<int64_t>(count, CONVERT_BLOCK), MOST_BLOCKS);
    RG_TRY(launch(convert_values, {blocks, CONVERT_BLOCK}, stream_of(backend), to_type, to,
                  from_type, from, count, by_block));
    RG_TRY(finished(backend, "converting values"));
    *found = {INT64_MAX, 0};
    for (int64_t i = 0; i < blocks; i++)
        *found = {std::min(found->first_refused, by_block[i].first_refused),
                  found->flaws | by_block[i].flaws};
    return RG_OK;
}

__global__ void relabel_indices(int32_t *indices, int64_t count, const int32_t *map,
                                int64_t amount) {
    int64_t i = thread_index();
    if (i < count)
        indices[i] = static_cast<int32_t>((map ? map[indices[i]] : indices[i]) + amount);
}

rg_status relabel(rg_backend *backend, int32_t *indices, int64_t count, const int32_t *map,
                  int64_t amount) {
    return spawn(backend, count, relabel_indices, indices, count, map, amount);
}

__global__ void write_sequence(int64_t *to, int64_t count, int64_t first) {
    if (thread_index() < count)
        to[thread_index()] = first + thread_index();
}

rg_status sequence(rg_backend *backend, int64_t *to, int64_t count, int64_t first) {
    return spawn(backend, count, write_sequence, to, count, first);
}

} // namespace
} // namespace rg::moves

const rg_move_ops rg_gpu_move_ops = {rg::moves::transpose, rg::moves::arrange, rg::moves::convert,
                                     rg::moves::relabel, rg::moves::sequence};
