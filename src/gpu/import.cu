/* The operations of core/import.h on the GPU. A thread takes an entry, so long rows cost no more.
 */
#include "core/import.h"
#include "gpu/rows.cuh"

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

namespace rg::rows {
namespace {

template <typename Act>
rg_status with_indices(rg_indices indices, Act act) {
    return indices.bytes == 4 ? act(static_cast<const int32_t *>(indices.items))
                              : act(static_cast<const int64_t *>(indices.items));
}

/* What a pass over some items found: the first faulty one, and a sum. */
struct Survey {
    int64_t fault, sum;
};

struct Join {
    __host__ __device__ Survey operator()(Survey a, Survey b) const {
        return {a.fault < b.fault ? a.fault : b.fault, a.sum + b.sum};
    }
};

constexpr int SURVEY_BLOCK = 1024;
/* The mailbox has a Survey for each block, after one that is left to the caller. */
constexpr int MOST_SURVEY_BLOCKS = RG_GPU_MAILBOX_BYTES / sizeof(Survey) - 1;

template <typename Look>
__global__ void __launch_bounds__(SURVEY_BLOCK) look_over(int64_t count, Look look, Survey *found) {
    using Reduce = cub::BlockReduce<Survey, SURVEY_BLOCK>;
    __shared__ typename Reduce::TempStorage storage;
    Survey mine = {INT64_MAX, 0};
#pragma unroll 4
    for (int64_t i = thread_index(); i < count; i += int64_t{gridDim.x} * SURVEY_BLOCK)
        mine = Join()(mine, look(i));
    mine = Reduce(storage).Reduce(mine, Join());
    if (threadIdx.x == 0)
        found[blockIdx.x] = mine;
}

/* Joins look(i) for all i below `count`. */
template <typename Look>
rg_status survey(rg_backend *backend, int64_t count, Look look, Survey *found) {
    Survey *parts = mailbox_of<Survey>(backend) + 1;
    int64_t blocks = std::min<int64_t>(divide_up<int64_t>(count, SURVEY_BLOCK), MOST_SURVEY_BLOCKS);
    RG_TRY(launch(look_over<Look>, {blocks, SURVEY_BLOCK}, stream_of(backend), count, look, parts));
    RG_TRY(finished(backend, "checking CSR arrays"));
    *found = {INT64_MAX, 0};
    for (int64_t block = 0; block < blocks; block++)
        *found = Join()(*found, parts[block]);
    return RG_OK;
}

template <typename Index>
struct LookAtOffset {
    const Index *offsets;
    int64_t rows, *to, *ends;
    __device__ Survey operator()(int64_t row) const {
        int64_t offset = offsets[row];
        if (to)
            to[row] = offset;
        if (row == 0) {
            ends[0] = offset;
            ends[1] = offsets[rows];
        }
        return {row < rows && offsets[row + 1] < offset ? row : INT64_MAX, 0};
    }
};

rg_status check_offsets(rg_backend *backend, rg_indices offsets, int64_t rows, int64_t *to,
                        rg_offset_findings *found) {
    int64_t *ends = mailbox_of<int64_t>(backend);
    Survey all;
    RG_TRY(with_indices(offsets, [&](auto *items) {
        using Index = std::decay_t<decltype(*items)>;
        return survey(backend, rows + 1, LookAtOffset<Index>{items, rows, to, ends}, &all);
    }));
    *found = {ends[0], ends[1], all.fault};
    return RG_OK;
}

/* Item i is both entry i and row i. The sum counts the columns that do not exceed the one before,
 * less those that start a row, so no entry needs to know its row. */
template <typename Index>
struct LookAtColumn {
    rg_csr block;
    const Index *columns;
    int64_t cols;
    int32_t *to;
    __device__ bool descends(int64_t e) const { return e > 0 && columns[e] <= columns[e - 1]; }
    __device__ Survey operator()(int64_t i) const {
        Survey found = {INT64_MAX, 0};
        if (i < block.nnz) {
            int64_t column = columns[i];
            found = {column < 0 || column >= cols ? i : INT64_MAX, descends(i)};
            if (to)
                to[i] = static_cast<int32_t>(column);
        }
        if (i < block.rows && block.offsets[i] < block.offsets[i + 1])
            found.sum -= descends(block.offsets[i]);
        return found;
    }
};

rg_status check_columns(rg_backend *backend, const rg_csr *block, rg_indices columns, int64_t cols,
                        int32_t *to, rg_column_findings *found) {
    Survey all;
    RG_TRY(with_indices(columns, [&](auto *items) {
        using Index = std::decay_t<decltype(*items)>;
        return survey(backend, std::max(block->nnz, block->rows),
                      LookAtColumn<Index>{*block, items, cols, to}, &all);
    }));
    *found = {all.fault, all.sum == 0};
    return RG_OK;
}

/* Which of `count` spans holds a place. */
__device__ int64_t span_holding(const int64_t *starts, int64_t count, int64_t place) {
    return starts[1] > place ? 0 : rg_last_within(starts, count, place);
}

int bits_for(int64_t count) {
    return count > 1 ? 64 - __builtin_clzll(count - 1) : 1;
}

__global__ void make_keys(rg_csr block, int column_bits, uint64_t *keys, int64_t *places) {
    int64_t e = thread_index();
    if (e >= block.nnz)
        return;
    keys[e] = span_holding(block.offsets, block.rows, e) << column_bits | block.columns[e];
    places[e] = e;
}

__global__ void read_keys(rg_csr block, int column_bits, const uint64_t *keys,
                          const int64_t *places, int64_t *sources) {
    int64_t e = thread_index();
    if (e >= block.nnz)
        return;
    block.columns[e] = static_cast<int32_t>(keys[e] & ((uint64_t{1} << column_bits) - 1));
    sources[e] = places[e];
}

rg_status sort(rg_backend *backend, const rg_csr *block, int64_t *sources) {
    const char *doing = "sorting rows";
    int64_t count = block->nnz;
    int column_bits = bits_for(block->cols);
    Scratch<uint64_t> key_space(backend);
    Scratch<int64_t> spare(backend);
    RG_TRY(key_space.allocate(2 * count, doing));
    RG_TRY(spare.allocate(count, doing));
    cub::DoubleBuffer<uint64_t> keys(key_space.data, key_space.data + count);
    cub::DoubleBuffer<int64_t> places(sources, spare.data);
    RG_TRY(spawn(backend, count, make_keys, *block, column_bits, keys.Current(), sources));
    RG_TRY(run_cub(backend, doing, [&](void *storage, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, places, count, 0,
                                               column_bits + bits_for(block->rows),
                                               stream_of(backend));
    }));
    return spawn(backend, count, read_keys, *block, column_bits, keys.Current(), places.Current(),
                 sources);
}

__global__ void mark_new_columns(rg_csr block, int64_t *marks) {
    int64_t e = thread_index();
    if (e < block.nnz)
        marks[e] = e == 0 || block.columns[e] != block.columns[e - 1];
}

__global__ void mark_row_starts(rg_csr block, int64_t *marks) {
    int64_t row = thread_index();
    if (row < block.rows && block.offsets[row] < block.nnz)
        marks[block.offsets[row]] = 1;
}

rg_status mark_distinct(rg_backend *backend, const rg_csr *block, int64_t *marks) {
    RG_TRY(spawn(backend, block->nnz, mark_new_columns, *block, marks));
    return spawn(backend, block->rows, mark_row_starts, *block, marks);
}

__global__ void list_marked(rg_csr block, const int64_t *ranks, int64_t *starts, int32_t *columns) {
    int64_t e = thread_index();
    if (e == block.nnz) {
        starts[ranks[e]] = e;
    } else if (e < block.nnz && ranks[e + 1] > ranks[e]) {
        starts[ranks[e]] = e;
        columns[ranks[e]] = block.columns[e];
    }
}

rg_status list_distinct(rg_backend *backend, const rg_csr *block, const int64_t *ranks,
                        int64_t *starts, int32_t *columns) {
    return spawn(backend, block->nnz + 1, list_marked, *block, ranks, starts, columns);
}

/* A value, aligned only as the caller's arrays need be. */
template <typename Scalar, int PARTS>
struct Value {
    Scalar parts[PARTS];
};

/* A given value's bytes, and the stored entry that it belongs to. */
struct Term {
    int64_t entry;
    uint64_t words[2];
};

/* The order of rg_sum_duplicates within an entry. */
struct Precedes {
    __device__ bool operator()(const Term &a, const Term &b) const {
        if (a.entry != b.entry)
            return a.entry < b.entry;
        bool first_differs = a.words[0] != b.words[0];
        uint64_t x = first_differs ? a.words[0] : a.words[1];
        uint64_t y = first_differs ? b.words[0] : b.words[1];
        int shift = (__ffsll(static_cast<long long>(x ^ y)) - 1) & 56;
        return (x >> shift & 255) < (y >> shift & 255);
    }
};

/* Up to this many duplicates are sorted by the thread that sums them. */
constexpr int64_t FEW_DUPLICATES = 32;

struct LookAtDuplicates {
    const int64_t *starts;
    __device__ Survey operator()(int64_t entry) const {
        return {INT64_MAX, starts[entry + 1] - starts[entry] > FEW_DUPLICATES};
    }
};

template <typename V>
__global__ void permute_values(rg_given_order order, const V *given, V *stored) {
    if (thread_index() < order.given)
        stored[thread_index()] = given[order.sources[thread_index()]];
}

template <typename V>
__global__ void make_terms(rg_given_order order, bool numbered, const V *given, Term *terms) {
    int64_t i = thread_index();
    if (i >= order.given)
        return;
    Term term = {numbered ? span_holding(order.starts, order.stored, i) : 0, {0, 0}};
    V value = given[order.sources[i]];
    memcpy(term.words, &value, sizeof value);
    terms[i] = term;
}

template <typename V>
__global__ void sum_terms(rg_given_order order, Term *terms, V *stored) {
    int64_t entry = thread_index();
    if (entry >= order.stored)
        return;
    int64_t begin = order.starts[entry], end = order.starts[entry + 1];
    for (int64_t i = begin + 1; i < end && end - begin <= FEW_DUPLICATES; i++) {
        Term term = terms[i];
        int64_t j = i;
        for (; j > begin && Precedes()(term, terms[j - 1]); j--)
            terms[j] = terms[j - 1];
        terms[j] = term;
    }
    V sum, value;
    memcpy(&sum, terms[begin].words, sizeof sum);
    for (int64_t i = begin + 1; i < end; i++) {
        memcpy(&value, terms[i].words, sizeof value);
        for (size_t part = 0; part < sizeof sum.parts / sizeof *sum.parts; part++)
            sum.parts[part] += value.parts[part];
    }
    stored[entry] = sum;
}

template <typename V>
rg_status arrange_as(rg_backend *backend, const rg_given_order &order, const void *given,
                     void *stored) {
    const char *doing = "summing duplicates";
    const V *from = static_cast<const V *>(given);
    V *to = static_cast<V *>(stored);
    if (!order.starts)
        return spawn(backend, order.given, permute_values<V>, order, from, to);
    Scratch<Term> terms(backend);
    RG_TRY(terms.allocate(order.given, doing));
    Survey many;
    RG_TRY(survey(backend, order.stored, LookAtDuplicates{order.starts}, &many));
    RG_TRY(spawn(backend, order.given, make_terms<V>, order, many.sum > 0, from, terms.data));
    if (many.sum > 0)
        RG_TRY(run_cub(backend, doing, [&](void *storage, size_t &bytes) {
            return cub::DeviceMergeSort::SortKeys(storage, bytes, terms.data, order.given,
                                                  Precedes(), stream_of(backend));
        }));
    return spawn(backend, order.stored, sum_terms<V>, order, terms.data, to);
}

rg_status arrange(rg_backend *backend, rg_type type, const rg_given_order *order, const void *given,
                  void *stored) {
    auto as = type == RG_F32    ? arrange_as<Value<float, 1>>
              : type == RG_F64  ? arrange_as<Value<double, 1>>
              : type == RG_C64  ? arrange_as<Value<float, 2>>
              : type == RG_C128 ? arrange_as<Value<double, 2>>
                                : arrange_as<Value<uint64_t, 1>>;
    return as(backend, *order, given, stored);
}

} // namespace
} // namespace rg::rows

const rg_import_ops rg_gpu_import_ops = {
    rg::rows::check_offsets, rg::rows::check_columns, rg::rows::sort,
    rg::rows::mark_distinct, rg::rows::list_distinct, rg::rows::arrange,
};
