/* What the CUDA row operations share. rows.cu has their table. */
#ifndef RG_GPU_ROWS_CUH
#define RG_GPU_ROWS_CUH

#include "core/memory.h"
#include "gpu/launch.cuh"

#include <cub/block/block_scan.cuh>

namespace rg::rows {

constexpr int BLOCK = 256;
constexpr int LANES_A_ROW = 8;
constexpr int ROWS_A_BLOCK = BLOCK / LANES_A_ROW;
constexpr int LONG_ROW = 16 * LANES_A_ROW;
constexpr int PREFIX_BLOCK = 1024;
constexpr int64_t MOST_FOR_PREFIX = 64 * PREFIX_BLOCK;
constexpr int MAILBOX_SLOTS = RG_GPU_MAILBOX_BYTES / sizeof(int64_t);

inline cudaStream_t stream_of(rg_backend *backend) {
    return rg_gpu_of(backend)->stream;
}

template <typename T>
T *mailbox_of(rg_backend *backend) {
    return static_cast<T *>(rg_gpu_of(backend)->mailbox);
}

/* Launches at least this many threads on the backend's stream. */
template <typename Kernel, typename... Arguments>
rg_status spawn(rg_backend *backend, int64_t threads, Kernel kernel, Arguments... arguments) {
    return launch(kernel, {divide_up<int64_t>(threads, BLOCK), BLOCK}, stream_of(backend),
                  arguments...);
}

inline rg_status finished(rg_backend *backend, const char *doing) {
    return rg_cuda(cudaStreamSynchronize(stream_of(backend)), doing);
}

/* Backend memory that is released, in stream order, at the end of its scope. */
template <typename T>
class Scratch {
  public:
    explicit Scratch(rg_backend *owner) : backend(owner) {}
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;
    ~Scratch() { rg_release(backend, data); }

    rg_status allocate(int64_t count, const char *what) {
        return rg_alloc(backend, count, sizeof(T), &data, what);
    }

    T *data = nullptr;

  private:
    rg_backend *backend;
};

/* Calls a CUB algorithm twice: to learn how much storage it needs, and to run. */
template <typename Algorithm>
rg_status run_cub(rg_backend *backend, const char *doing, Algorithm algorithm) {
    size_t bytes = 0;
    RG_TRY(rg_cuda(algorithm(nullptr, bytes), doing));
    Scratch<char> storage(backend);
    RG_TRY(storage.allocate(static_cast<int64_t>(bytes), doing));
    return rg_cuda(algorithm(storage.data, bytes), doing);
}

/* A prefix sum inside a kernel, for lists so short that launches cost more than additions: the sum
 * of item(i) for i below thread_index(), where `own` is this thread's item. Each block adds up the
 * earlier blocks' items again, so that blocks need no storage and never wait. */
template <typename Item>
__device__ int64_t sum_before(int64_t own, Item item) {
    using Scan = cub::BlockScan<int64_t, PREFIX_BLOCK, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage storage[2];
    int64_t share = 0;
#pragma unroll 8
    for (unsigned block = 0; block < blockIdx.x; block++)
        share += item(block * PREFIX_BLOCK + threadIdx.x);
    int64_t earlier = 0;
    Scan(storage[0]).ExclusiveSum(share, share, earlier);
    Scan(storage[1]).ExclusiveSum(own, own);
    return earlier + own;
}

/* A row's entries, and how far they move if they are copied. */
struct Span {
    int64_t begin, end, shift;
};

/* Calls visit(entry, shift) for each entry of the block's spans. A few lanes take each row, and the
 * whole block each long one. */
template <typename Visit>
__device__ void visit_spans(Span span, Visit visit) {
    __shared__ Span spans[ROWS_A_BLOCK];
    int lane = threadIdx.x % LANES_A_ROW;
    bool is_long = span.end - span.begin > LONG_ROW;
    if (lane == 0)
        spans[threadIdx.x / LANES_A_ROW] = is_long ? span : Span{0, 0, 0};
#pragma unroll 4
    for (int64_t e = span.begin + lane; !is_long && e < span.end; e += LANES_A_ROW)
        visit(e, span.shift);
    if (!__syncthreads_or(is_long))
        return;
    for (const Span &long_span : spans)
#pragma unroll 4
        for (int64_t e = long_span.begin + threadIdx.x; e < long_span.end; e += BLOCK)
            visit(e, long_span.shift);
}

template <typename SpanOf, typename Visit>
__global__ void __launch_bounds__(BLOCK) visit_entries(int64_t rows, SpanOf span_of, Visit visit) {
    int64_t row = thread_index() / LANES_A_ROW;
    visit_spans(row < rows ? span_of(row) : Span{0, 0, 0}, visit);
}

template <typename SpanOf, typename Visit>
rg_status for_each_entry(rg_backend *backend, int64_t rows, SpanOf span_of, Visit visit) {
    return spawn(backend, rows * LANES_A_ROW, visit_entries<SpanOf, Visit>, rows, span_of, visit);
}

/* Calls `act` with a value of a type that has `size` bytes. */
template <typename Act>
rg_status with_item_of(size_t size, Act act) {
    if (size == sizeof(uint4))
        return act(uint4{});
    return size == sizeof(uint64_t) ? act(uint64_t{}) : act(uint32_t{});
}

template <typename Value>
struct CopyEntry {
    const int32_t *from_columns;
    const Value *from_values;
    int32_t *columns;
    Value *values;
    __device__ void operator()(int64_t e, int64_t distance) const {
        /* Both loads go before either store, so that their latencies overlap. */
        int32_t column = columns ? __ldg(from_columns + e) : 0;
        Value value = values ? __ldg(from_values + e) : Value{};
        if (columns)
            columns[e + distance] = column;
        if (values)
            values[e + distance] = value;
    }
};

/* `columns` or `values` may be NULL. */
template <typename SpanOf>
rg_status copy_spans(rg_backend *backend, int64_t rows, SpanOf span_of, const int32_t *from_columns,
                     const void *from_values, int32_t *columns, void *values, size_t value_bytes) {
    return with_item_of(value_bytes, [&](auto item) {
        using Value = decltype(item);
        return for_each_entry(backend, rows, span_of,
                              CopyEntry<Value>{from_columns,
                                               static_cast<const Value *>(from_values), columns,
                                               static_cast<Value *>(values)});
    });
}

template <typename Map>
__global__ void map_slots(int64_t *slots, int count, Map map) {
    if (thread_index() < count)
        slots[thread_index()] = map(slots[thread_index()]);
}

/* Replaces each number on the host by map(number), computed on the device. */
template <typename Map>
rg_status map_cuts(rg_backend *backend, int64_t *cuts, int count, Map map, const char *doing) {
    int64_t *slots = mailbox_of<int64_t>(backend);
    for (int done = 0; done < count; done += MAILBOX_SLOTS) {
        int some = count - done < MAILBOX_SLOTS ? count - done : MAILBOX_SLOTS;
        memcpy(slots, cuts + done, some * sizeof *cuts);
        RG_TRY(spawn(backend, some, map_slots<Map>, slots, some, map));
        RG_TRY(finished(backend, doing));
        memcpy(cuts + done, slots, some * sizeof *cuts);
    }
    return RG_OK;
}

rg_status scan(rg_backend *backend, int64_t *lengths, int64_t count, int64_t *total);
rg_status classify(rg_backend *backend, const rg_csr *a, int32_t first, int32_t end,
                   uint8_t *row_class, rg_boundary *boundary);
rg_status renumber(rg_backend *backend, const rg_csr *a, const uint8_t *row_class,
                   const rg_boundary *boundary, int32_t *positions, int32_t **needed, int64_t *cuts,
                   int cut_count);

} // namespace rg::rows

#endif
