/* The row operations of core/rows.h on the GPU: scans, searches, packing and fingerprints. */
#include "gpu/rows.cuh"

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>

namespace rg::rows {
namespace {

/* Up to this many lengths, one launch of one block beats CUB's launches and storage. */
constexpr int SCAN_BLOCK = 1024;
constexpr int SCAN_ITEMS = 6;
constexpr int64_t MOST_FOR_ONE_BLOCK = SCAN_BLOCK * SCAN_ITEMS;

__global__ void __launch_bounds__(SCAN_BLOCK)
    scan_in_one_block(int64_t *lengths, int count, int64_t *total) {
    using Scan = cub::BlockScan<int64_t, SCAN_BLOCK, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    int first = threadIdx.x * SCAN_ITEMS;
    int64_t items[SCAN_ITEMS];
    int64_t sum = 0;
    for (int i = 0; i < SCAN_ITEMS; i++)
        items[i] = first + i < count ? lengths[first + i] : 0;
    Scan(storage).ExclusiveSum(items, items, sum);
    for (int i = 0; i < SCAN_ITEMS; i++)
        if (first + i < count)
            lengths[first + i] = items[i];
    if (threadIdx.x == 0) {
        lengths[count] = sum;
        if (total)
            *total = sum;
    }
}

__global__ void report(const int64_t *number, int64_t *mailbox) {
    *mailbox = *number;
}

__global__ void search_offsets(const int64_t *offsets, int64_t count, int64_t bound,
                               int64_t *mailbox) {
    int64_t position = rg_last_within(offsets, count, bound);
    mailbox[0] = position;
    mailbox[1] = offsets[position];
}

rg_status search(rg_backend *backend, const int64_t *offsets, int64_t count, int64_t bound,
                 int64_t *position, int64_t *offset) {
    int64_t *mailbox = mailbox_of<int64_t>(backend);
    RG_TRY(launch(search_offsets, {1, 1}, stream_of(backend), offsets, count, bound, mailbox));
    RG_TRY(finished(backend, "sizing a batch"));
    *position = mailbox[0];
    *offset = mailbox[1];
    return RG_OK;
}

template <typename Offset>
__global__ void shift_offsets(Offset *to, const int64_t *from, int64_t count, int64_t amount) {
    if (thread_index() < count)
        to[thread_index()] = Offset(from[thread_index()] + amount);
}

template <typename Offset>
rg_status shift(rg_backend *backend, Offset *to, const int64_t *from, int64_t count,
                int64_t amount) {
    return spawn(backend, count, shift_offsets<Offset>, to, from, count, amount);
}

template <typename Item>
__global__ void gather_items(Item *to, const Item *from, const int64_t *order, int64_t count) {
    if (thread_index() < count)
        to[thread_index()] = from[order[thread_index()]];
}

rg_status gather(rg_backend *backend, void *to, const void *from, const int64_t *order,
                 int64_t count, size_t size) {
    return with_item_of(size, [&](auto item) {
        using Item = decltype(item);
        return spawn(backend, count, gather_items<Item>, static_cast<Item *>(to),
                     static_cast<const Item *>(from), order, count);
    });
}

__global__ void weigh_rows(rg_csr a, const int64_t *b_offsets, int32_t b_first_row,
                           int64_t *products) {
    int64_t row = thread_index() / LANES_A_ROW;
    int lane = threadIdx.x % LANES_A_ROW;
    long long sum = 0;
    if (row < a.rows) {
        for (int64_t e = a.offsets[row] + lane; e < a.offsets[row + 1]; e += LANES_A_ROW) {
            int64_t k = a.columns[e] - b_first_row;
            sum += b_offsets[k + 1] - b_offsets[k];
        }
    }
    sum = Group<LANES_A_ROW>::sum(sum);
    if (row < a.rows && lane == 0)
        products[row] = sum;
}

rg_status weigh(rg_backend *backend, const rg_csr *a, const rg_csr *b, int32_t b_first_row,
                int64_t *products) {
    return spawn(backend, a->rows * LANES_A_ROW, weigh_rows, *a, b->offsets, b_first_row, products);
}

struct ListedLength {
    const int64_t *b_offsets;
    rg_row_list list;
    __device__ int64_t operator()(int64_t i) const {
        const int64_t *at = b_offsets + (list.rows[i] - list.first_row);
        return at[1] - at[0];
    }
};

__global__ void measure_rows(ListedLength length_of, int64_t *lengths) {
    int64_t i = thread_index();
    if (i < length_of.list.count)
        length_of.list.offsets[i] = lengths[i] = length_of(i);
}

/* Takes a thread for each offset. The mailbox holds the cuts, and then the offset at each. */
__global__ void __launch_bounds__(PREFIX_BLOCK)
    measure_few_rows(ListedLength length_of, int64_t *lengths, int64_t *cuts, int cut_count) {
    const rg_row_list &list = length_of.list;
    int64_t i = thread_index();
    int64_t cut = static_cast<int>(threadIdx.x) < cut_count ? cuts[threadIdx.x] : -1;
    int64_t length = i < list.count ? length_of(i) : 0;
    int64_t offset = sum_before(length, length_of);
    if (i < list.count)
        lengths[i] = length;
    if (i <= list.count)
        list.offsets[i] = offset;
    __syncthreads();
    if (cut >= 0 && cut / PREFIX_BLOCK == blockIdx.x)
        cuts[cut_count + threadIdx.x] = list.offsets[cut];
}

struct OffsetAt {
    const int64_t *offsets;
    __device__ int64_t operator()(int64_t position) const { return offsets[position]; }
};

rg_status measure(rg_backend *backend, const rg_csr *b, const rg_row_list *list, int64_t *lengths,
                  int64_t *cuts, int cut_count) {
    const char *doing = "measuring requested rows";
    ListedLength length_of = {b->offsets, *list};
    if (list->count > MOST_FOR_PREFIX || 2 * cut_count > MAILBOX_SLOTS) {
        RG_TRY(spawn(backend, list->count, measure_rows, length_of, lengths));
        RG_TRY(scan(backend, list->offsets, list->count, nullptr));
        return map_cuts(backend, cuts, cut_count, OffsetAt{list->offsets}, doing);
    }
    int64_t *slots = mailbox_of<int64_t>(backend);
    std::copy_n(cuts, cut_count, slots);
    RG_TRY(launch(measure_few_rows,
                  {divide_up<int64_t>(list->count + 1, PREFIX_BLOCK), PREFIX_BLOCK},
                  stream_of(backend), length_of, lengths, slots, cut_count));
    RG_TRY(finished(backend, doing));
    std::copy_n(slots + cut_count, cut_count, cuts);
    return RG_OK;
}

struct ListedRow {
    const int64_t *b_offsets;
    rg_row_list list;
    __device__ Span operator()(int64_t i) const {
        const int64_t *at = b_offsets + (list.rows[i] - list.first_row);
        return {at[0], at[1], list.offsets[i] - list.offsets[0] - at[0]};
    }
};

rg_status pack(rg_backend *backend, const rg_csr *b, const rg_row_list *list, int32_t *columns,
               void *values, size_t value_bytes) {
    return copy_spans(backend, list->count, ListedRow{b->offsets, *list}, b->columns, b->values,
                      columns, values, value_bytes);
}

constexpr int HASH_BLOCK = 1024;

__global__ void __launch_bounds__(HASH_BLOCK) hash_pattern(rg_csr block, uint64_t *sums) {
    using Reduce = cub::BlockReduce<uint64_t, HASH_BLOCK>;
    __shared__ Reduce::TempStorage storage;
    int64_t stride = static_cast<int64_t>(gridDim.x) * HASH_BLOCK;
    uint64_t sum = 0;
    for (int64_t i = thread_index(); i <= block.rows; i += stride)
        sum += rg_pattern_term(~i, block.offsets[i]);
#pragma unroll 4
    for (int64_t e = thread_index(); e < block.nnz; e += stride)
        sum += rg_pattern_term(e, block.columns[e]);
    sum = Reduce(storage).Sum(sum);
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum;
}

rg_status fingerprint(rg_backend *backend, const rg_csr *block, uint64_t *sum) {
    uint64_t *sums = mailbox_of<uint64_t>(backend);
    int64_t resident = std::min(2 * rg_gpu_of(backend)->multiprocessors, MAILBOX_SLOTS);
    int64_t blocks =
        std::min(divide_up<int64_t>(block->rows + 1 + block->nnz, HASH_BLOCK), resident);
    RG_TRY(launch(hash_pattern, {blocks, HASH_BLOCK}, stream_of(backend), *block, sums));
    RG_TRY(finished(backend, "checking a pattern"));
    *sum = std::accumulate(sums, sums + blocks, uint64_t{0});
    return RG_OK;
}

} // namespace

rg_status scan(rg_backend *backend, int64_t *lengths, int64_t count, int64_t *total) {
    const char *doing = "summing row lengths";
    cudaStream_t stream = stream_of(backend);
    int64_t *mailbox = total ? mailbox_of<int64_t>(backend) : nullptr;
    if (count <= MOST_FOR_ONE_BLOCK) {
        RG_TRY(launch(scan_in_one_block, {1, SCAN_BLOCK}, stream, lengths, static_cast<int>(count),
                      mailbox));
    } else {
        /* The last item is read but, the sum being exclusive, not used. */
        RG_TRY(run_cub(backend, doing, [&](void *storage, size_t &bytes) {
            return cub::DeviceScan::ExclusiveSum(storage, bytes, lengths, lengths, count + 1,
                                                 stream);
        }));
        if (total)
            RG_TRY(launch(report, {1, 1}, stream, lengths + count, mailbox));
    }
    if (!total)
        return RG_OK;
    RG_TRY(finished(backend, doing));
    *total = *mailbox;
    return RG_OK;
}

} // namespace rg::rows

const rg_row_ops rg_gpu_row_ops = {
    rg::rows::scan,    rg::rows::search, rg::rows::shift<int64_t>, rg::rows::shift<int32_t>,
    rg::rows::gather,  rg::rows::weigh,  rg::rows::classify,       rg::rows::renumber,
    rg::rows::measure, rg::rows::pack,   rg::rows::fingerprint,
};
