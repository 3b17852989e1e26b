/* Drop and top-k: find each row's kept length, scan, then copy the survivors. A warp takes a row
 * and a block a long one. Without a drop the lengths need no values, which are then read once. */
#include "core/block.h"
#include "core/pruning.h"
#include "gpu/prune_select.cuh"

#include <algorithm>

namespace rg::prune {
namespace {

constexpr int warp_kernel_threads = 128;
constexpr int block_warps = 8, block_threads = WARP * block_warps;
constexpr int longest_for_warp = 16384;
constexpr int resident_threads = 1024; /* a multiprocessor needs this many to hide its loads */

/* Each list of rows starts with its length. Rows of up to `held` entries are in neither. */
struct Args {
    rg_csr c, kept;
    int k; /* INT32_MAX keeps all */
    Key dropped;
    int32_t *medium_rows, *long_rows;
};

__device__ int warp_in_block() {
    return int(threadIdx.x / WARP);
}

__device__ int64_t threads_in_grid() {
    return int64_t(gridDim.x) * blockDim.x;
}

__device__ int share_start(int length, int warp) {
    return int(min(int64_t(length), int64_t(length / block_threads + 1) * WARP * warp));
}

/* This warp's part of a block's row. */
template <class Value>
__device__ Span<Value> share_of(Span<Value> row) {
    const int start = share_start(row.length, warp_in_block());
    row.length = share_start(row.length, warp_in_block() + 1);
    return row.after(start);
}

struct Counts {
    int above, equal;
};

/* May stop once `enough` keys are above the bar. */
template <class Value>
__device__ Counts count_keys(Span<Value> span, Key bar, int enough) {
    Counts counts{0, 0};
    for_each_key<WARP>(span, [&](Key key, unsigned, bool present) {
        counts.above += __popc(Warp::ballot(present && key > bar));
        counts.equal += __popc(Warp::ballot(present && key == bar));
        return counts.above < enough;
    });
    return counts;
}

__global__ void list_rows(Args args) {
    for (int64_t i = thread_index(); i < args.c.rows; i += threads_in_grid()) {
        const int64_t length = args.c.offsets[i + 1] - args.c.offsets[i];
        args.kept.offsets[i] = min(length, int64_t(args.k));
        if (length > longest_for_warp)
            args.long_rows[1 + atomicAdd(args.long_rows, 1)] = int32_t(i);
        else if (length > held)
            args.medium_rows[1 + atomicAdd(args.medium_rows, 1)] = int32_t(i);
    }
}

template <class Value>
__global__ void count_by_warp(Args args) {
    for (int64_t i = thread_index() / WARP; i < args.c.rows; i += threads_in_grid() / WARP) {
        const auto row = Span<Value>::row(args.c, i);
        if (row.length > longest_for_warp)
            continue;
        const int above = count_keys(row, args.dropped, args.k).above;
        if (Warp::lane() == 0)
            args.kept.offsets[i] = min(above, args.k);
    }
}

template <class Value>
__global__ void count_by_block(Args args) {
    __shared__ int above[block_warps];
    for (int at = int(blockIdx.x); at < args.long_rows[0]; at += int(gridDim.x)) {
        const int32_t i = args.long_rows[1 + at];
        const Counts mine = count_keys(share_of(Span<Value>::row(args.c, i)), args.dropped, args.k);
        if (Warp::lane() == 0)
            above[warp_in_block()] = mine.above;
        __syncthreads();
        if (threadIdx.x == 0) {
            int total = 0;
            for (int count : above)
                total += count;
            args.kept.offsets[i] = min(total, args.k);
        }
        __syncthreads();
    }
}

/* Whether top-k cuts the row. If fewer than k entries stay, the drop alone decides; if k stay, they
 * are the best k, and all above the tolerance. */
__device__ bool selects(const Args &args, int length, int kept_length) {
    return kept_length == args.k && kept_length < length;
}

__device__ Cut plain_cut(const Args &args, int length, int kept_length) {
    return kept_length == length ? Cut{0, INT32_MAX} : Cut{args.dropped, 0};
}

/* Copies the survivors among the first `held` entries, under the cut that `choose` makes. */
template <class Value, class Choose>
__device__ void copy_held(Span<Value> from, Span<Value> to, Numbering &numbering, Choose choose) {
    Entry<Value> entries[held_per_lane];
    Key keys[held_per_lane];

#pragma unroll
    for (int i = 0; i < held_per_lane; i++)
        entries[i] = from.entry(WARP * i + Warp::lane());
#pragma unroll
    for (int i = 0; i < held_per_lane; i++)
        keys[i] = WARP * i + Warp::lane() < from.length ? key_of(entries[i].value) : 0;
    choose(keys);
#pragma unroll
    for (int i = 0; i < held_per_lane; i++) {
        const int place = numbering.next(keys[i], WARP * i + Warp::lane() < from.length);
        if (place >= 0)
            to.put(place, entries[i]);
    }
}

template <class Value>
__device__ void copy_survivors(Span<Value> from, Span<Value> to, Numbering numbering) {
    for (; from.length > 0 && numbering.kept < to.length; from = from.after(held))
        copy_held(from, to, numbering, [](const Key *) {});
}

template <class Value>
__device__ Shortlist shortlist_of(Span<Value> span, int first_place, int k, Scratch *scratch) {
    Shortlist best{scratch, k};
    for_each_key<WARP>(span, [&](Key key, unsigned place, bool present) {
        best.offer(key, int32_t(first_place + place), present);
        return true;
    });
    best.trim();
    return best;
}

template <class Value>
__device__ void copy_listed(Span<Value> from, Span<Value> to, const Scratch *scratch) {
    for (int at = Warp::lane(); at < to.length; at += WARP)
        to.put(at, from.entry(scratch->list.places[at]));
}

template <class Value>
__global__ void copy_short(Args args) {
    for (int64_t i = thread_index() / WARP; i < args.c.rows; i += threads_in_grid() / WARP) {
        const auto from = Span<Value>::row(args.c, i), to = Span<Value>::row(args.kept, i);
        if (from.length > held || to.length == 0)
            continue;
        Numbering numbering{plain_cut(args, from.length, to.length)};
        copy_held(from, to, numbering, [&](const Key(&keys)[held_per_lane]) {
            if (selects(args, from.length, to.length))
                numbering.cut = cut_in_registers(keys, args.k);
        });
    }
}

template <class Value>
__global__ void __launch_bounds__(warp_kernel_threads, resident_threads / warp_kernel_threads)
    copy_medium(Args args) {
    __shared__ Scratch scratches[warp_kernel_threads / WARP];
    Scratch *scratch = &scratches[warp_in_block()];
    for (int64_t at = thread_index() / WARP; at < args.medium_rows[0];
         at += threads_in_grid() / WARP) {
        const int32_t i = args.medium_rows[1 + at];
        const auto from = Span<Value>::row(args.c, i), to = Span<Value>::row(args.kept, i);
        const bool selecting = selects(args, from.length, to.length);
        if (selecting && args.k <= largest_shortlist_k) {
            shortlist_of(from, 0, args.k, scratch);
            __syncwarp();
            copy_listed(from, to, scratch);
        } else {
            const Cut cut = selecting ? cut_by_radix<WARP>(from, args.k, scratch->histogram)
                                      : plain_cut(args, from.length, to.length);
            copy_survivors(from, to, Numbering{cut});
        }
        __syncwarp();
    }
}

/* Each warp shortlists its share, which has more than k entries; the first merges the lists. */
template <class Value>
__device__ void copy_best_of_shares(Span<Value> from, Span<Value> to, int k, Scratch *scratches) {
    const int warp = warp_in_block();
    Shortlist best =
        shortlist_of(share_of(from), share_start(from.length, warp), k, &scratches[warp]);
    __syncthreads();
    if (warp > 0)
        return;
    for (int other = 1; other < block_warps; other++) {
        for (int base = 0; base < k; base += WARP) {
            const int at = min(base + Warp::lane(), k - 1);
            best.offer(scratches[other].list.keys[at], scratches[other].list.places[at],
                       base + Warp::lane() < k);
        }
    }
    best.trim();
    __syncwarp();
    copy_listed(from, to, scratches);
}

template <class Value>
__device__ void copy_shares(Span<Value> from, Span<Value> to, Cut cut, Counts *counts) {
    const Counts mine = count_keys(share_of(from), cut.bar, INT32_MAX);
    if (Warp::lane() == 0)
        counts[warp_in_block()] = mine;
    __syncthreads();
    Numbering numbering{cut};
    for (int earlier = 0; earlier < warp_in_block(); earlier++) {
        const int ties = min(counts[earlier].equal, numbering.cut.ties);
        numbering.kept += counts[earlier].above + ties;
        numbering.cut.ties -= ties;
    }
    copy_survivors(share_of(from), to, numbering);
}

template <class Value>
__global__ void __launch_bounds__(block_threads, resident_threads / block_threads)
    copy_long(Args args) {
    __shared__ Scratch scratches[block_warps];
    __shared__ Counts counts[block_warps];
    for (int at = int(blockIdx.x); at < args.long_rows[0]; at += int(gridDim.x)) {
        const int32_t i = args.long_rows[1 + at];
        const auto from = Span<Value>::row(args.c, i), to = Span<Value>::row(args.kept, i);
        const bool selecting = selects(args, from.length, to.length);
        if (selecting && args.k <= largest_shortlist_k) {
            copy_best_of_shares(from, to, args.k, scratches);
        } else {
            const Cut cut = selecting
                                ? cut_by_radix<block_threads>(from, args.k, scratches->histogram)
                                : plain_cut(args, from.length, to.length);
            copy_shares(from, to, cut, counts);
        }
        __syncthreads();
    }
}

/* Kernels stride, over enough blocks that uneven rows even out. */
Grid grid_for(const rg_gpu *gpu, int64_t blocks, int threads) {
    return {std::min<int64_t>(blocks, 128 * int64_t(gpu->multiprocessors)), threads};
}

Grid warp_grid(const rg_gpu *gpu, int64_t warps) {
    return grid_for(gpu, divide_up<int64_t>(WARP * warps, warp_kernel_threads),
                    warp_kernel_threads);
}

int64_t most_rows_over(const rg_csr &c, int length) {
    return c.cols > length ? std::min(c.rows, c.nnz / length) : 0;
}

rg_status start_list(rg_backend *backend, int64_t capacity, int32_t **list) {
    if (capacity == 0)
        return RG_OK;
    RG_TRY(rg_alloc(backend, 1 + capacity, sizeof **list, list, "a list of rows to prune"));
    return backend->memory->zero(backend, *list, sizeof **list);
}

template <class Value>
rg_status run(rg_gpu *gpu, rg_type type, bool drop, Args &args) {
    rg_backend *backend = &gpu->backend;
    const rg_csr &c = args.c;
    const int64_t most_medium_rows = most_rows_over(c, held);
    const int64_t most_long_rows = most_rows_over(c, longest_for_warp);
    const Grid by_thread = grid_for(gpu, c.rows / block_threads + 1, block_threads);
    const Grid by_warp = warp_grid(gpu, c.rows);
    const Grid by_block = grid_for(gpu, most_long_rows, block_threads);

    RG_TRY(rg_alloc(backend, c.rows + 1, sizeof(int64_t), &args.kept.offsets, "the pruned rows"));
    RG_TRY(start_list(backend, most_medium_rows, &args.medium_rows));
    RG_TRY(start_list(backend, most_long_rows, &args.long_rows));
    RG_TRY(launch(list_rows, by_thread, gpu->stream, args));
    if (drop) {
        RG_TRY(launch(count_by_block<Value>, by_block, gpu->stream, args));
        RG_TRY(launch(count_by_warp<Value>, by_warp, gpu->stream, args));
    }
    RG_TRY(backend->rows->scan(backend, args.kept.offsets, c.rows, &args.kept.nnz));
    if (args.kept.nnz == c.nnz) {
        rg_csr_release(backend, &args.kept);
        return RG_OK;
    }
    RG_TRY(rg_csr_alloc_entries(backend, type, &args.kept, "the pruned rows"));
    if (args.kept.nnz == 0)
        return RG_OK;
    RG_TRY(launch(copy_long<Value>, by_block, gpu->stream, args));
    RG_TRY(launch(copy_medium<Value>, warp_grid(gpu, most_medium_rows), gpu->stream, args));
    return launch(copy_short<Value>, by_warp, gpu->stream, args);
}

rg_status run_for_type(rg_gpu *gpu, rg_type type, bool drop, Args &args) {
    switch (type) {
    case RG_F32:
        return run<float>(gpu, type, drop, args);
    case RG_F64:
        return run<double>(gpu, type, drop, args);
    case RG_C64:
        return run<float2>(gpu, type, drop, args);
    case RG_C128:
        return run<double2>(gpu, type, drop, args);
    case RG_I64:
        return run<int64_t>(gpu, type, drop, args);
    case RG_U64:
        return run<uint64_t>(gpu, type, drop, args);
    default:
        return run<Pattern>(gpu, type, drop, args);
    }
}

} // namespace
} // namespace rg::prune

rg_status rg_gpu_prune(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept) {
    const bool drop = pruning->drop && pruning->tolerance >= 0;
    rg::prune::Args args{};
    args.c = *c;
    args.kept.rows = c->rows;
    args.kept.cols = c->cols;
    args.k = pruning->top_k > 0 && pruning->top_k < INT32_MAX ? int(pruning->top_k) : INT32_MAX;
    args.dropped = drop ? rg::prune::key_of_tolerance(type, pruning->tolerance) : 0;
    const rg_status status = rg::prune::run_for_type(rg_gpu_of(backend), type, drop, args);
    rg_release(backend, args.long_rows);
    rg_release(backend, args.medium_rows);
    if (status != RG_OK)
        rg_csr_release(backend, &args.kept);
    *kept = args.kept;
    return status;
}
