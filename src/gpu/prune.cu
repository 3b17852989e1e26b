/* Top-k: find each row's kept length, scan, then copy the survivors. A warp takes a row and a block
 * a long one, and a giant one is first cut into pieces. The other rules are in sieve.cu. */
#include "core/block.h"
#include "core/sieve.h"
#include "gpu/entries.cuh"
#include "gpu/prune_select.cuh"
#include "gpu/sieve.h"

#include <algorithm>
#include <utility>

namespace rg::prune {

/* A value that ranks with its sign. */
template <class Number, rg_type TYPE, rg_keep KEEP>
struct Signed {
    Number number;
};

template <class Number, rg_type TYPE, rg_keep KEEP>
__device__ Key key_of(Signed<Number, TYPE, KEEP> value) {
    return rg_rank_key(TYPE, KEEP, rg_load(TYPE, &value.number, 0));
}

namespace {

constexpr int warp_kernel_threads = 128;
constexpr int block_warps = 8, block_threads = WARP * block_warps;
constexpr int longest_for_warp = 16384;
constexpr int resident_threads = 1024; /* a multiprocessor needs this many to hide its loads */

/* Each list of rows starts with its length. Rows of up to `held` entries are in neither. */
struct Args {
    rg_csr c, kept;
    int k;
    int32_t *medium_rows, *long_rows;
};

/* What is left of a giant row's pieces is at most a sixteenth of it. */
__host__ __device__ int64_t piece_length(int k) {
    return k > longest_for_warp / 8 ? 16 * int64_t(k) : 2 * longest_for_warp;
}

__host__ __device__ int64_t longest_for_block(int k) {
    return 4 * piece_length(k);
}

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

template <class Value>
__device__ Counts count_keys(Span<Value> span, Key bar) {
    Counts counts{0, 0};
    for_each_key<WARP>(span, [&](Key key, unsigned, bool present) {
        counts.above += __popc(Warp::ballot(present && key > bar));
        counts.equal += __popc(Warp::ballot(present && key == bar));
        return true;
    });
    return counts;
}

__global__ void list_rows(Args args, int64_t *has_giant) {
    for (int64_t i = thread_index(); i < args.c.rows; i += threads_in_grid()) {
        const int64_t length = args.c.offsets[i + 1] - args.c.offsets[i];
        args.kept.offsets[i] = min(length, int64_t(args.k));
        if (length > longest_for_block(args.k))
            *has_giant = true;
        if (length > longest_for_warp)
            args.long_rows[1 + atomicAdd(args.long_rows, 1)] = int32_t(i);
        else if (length > held)
            args.medium_rows[1 + atomicAdd(args.medium_rows, 1)] = int32_t(i);
    }
}

__device__ Cut keep_all() {
    return {0, INT32_MAX};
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

/* A short row that loses nothing. */
struct WholeRow {
    Args args;
    __device__ rows::Span operator()(int64_t i) const {
        const int64_t begin = args.c.offsets[i], end = args.c.offsets[i + 1];
        return {begin, end - begin <= min(args.k, held) ? end : begin,
                args.kept.offsets[i] - begin};
    }
};

/* A warp looks at several rows at once, since most may be others' to copy. */
constexpr int rows_at_once = 8;

template <class Value>
__global__ void cut_short(Args args) {
    for (int64_t first = thread_index() / WARP * rows_at_once; first < args.c.rows;
         first += threads_in_grid() / WARP * rows_at_once) {
        const int64_t own = first + Warp::lane();
        const int length = Warp::lane() < rows_at_once && own < args.c.rows
                               ? Span<Value>::row(args.c, own).length
                               : 0;
        for (unsigned left = Warp::ballot(length > args.k && length <= held); left != 0;
             left &= left - 1) {
            const int64_t i = first + __ffs(int(left)) - 1;
            Numbering numbering{};
            copy_held(Span<Value>::row(args.c, i), Span<Value>::row(args.kept, i), numbering,
                      [&](const Key(&keys)[held_per_lane]) {
                          numbering.cut = cut_in_registers(keys, args.k);
                      });
        }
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
        const bool selecting = to.length < from.length;
        if (selecting && args.k <= largest_shortlist_k) {
            shortlist_of(from, 0, args.k, scratch);
            __syncwarp();
            copy_listed(from, to, scratch);
        } else {
            const Cut cut =
                selecting ? cut_by_radix<WARP>(from, args.k, scratch->histogram) : keep_all();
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
    const Counts mine = count_keys(share_of(from), cut.bar);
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
        const bool selecting = to.length < from.length;
        if (selecting && args.k <= largest_shortlist_k) {
            copy_best_of_shares(from, to, args.k, scratches);
        } else {
            const Cut cut = selecting
                                ? cut_by_radix<block_threads>(from, args.k, scratches->histogram)
                                : keep_all();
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
rg_status copy_best(rg_gpu *gpu, const Args &args) {
    const Grid by_block = grid_for(gpu, most_rows_over(args.c, longest_for_warp), block_threads);
    RG_TRY(launch(copy_long<Value>, by_block, gpu->stream, args));
    RG_TRY(launch(copy_medium<Value>, warp_grid(gpu, most_rows_over(args.c, held)), gpu->stream,
                  args));
    RG_TRY(launch(cut_short<Value>, warp_grid(gpu, divide_up<int64_t>(args.c.rows, rows_at_once)),
                  gpu->stream, args));
    return rows::copy_spans(&gpu->backend, args.c.rows, WholeRow{args}, args.c.columns,
                            args.c.values, args.kept.columns,
                            Span<Value>::has_values ? args.kept.values : nullptr, sizeof(Value));
}

using Copier = rg_status (*)(rg_gpu *, const Args &);

template <class Number, rg_type TYPE>
Copier ordered_copier(rg_keep keep) {
    if (keep == RG_KEEP_SMALLEST)
        return copy_best<Signed<Number, TYPE, RG_KEEP_SMALLEST>>;
    if constexpr (TYPE != RG_U64)
        if (keep == RG_KEEP_LARGEST)
            return copy_best<Signed<Number, TYPE, RG_KEEP_LARGEST>>;
    return copy_best<Number>;
}

Copier copier_for(rg_type type, rg_keep keep) {
    switch (type) {
    case RG_F32:
        return ordered_copier<float, RG_F32>(keep);
    case RG_F64:
        return ordered_copier<double, RG_F64>(keep);
    case RG_C64:
        return copy_best<float2>;
    case RG_C128:
        return copy_best<double2>;
    case RG_I64:
        return ordered_copier<int64_t, RG_I64>(keep);
    case RG_U64:
        return ordered_copier<uint64_t, RG_U64>(keep);
    default:
        return copy_best<Pattern>;
    }
}

struct PieceOffsets {
    entries::Pieces pieces;
    int64_t *offsets;
    __device__ void operator()(int64_t piece) const {
        offsets[piece] = piece < pieces.count ? pieces.begin(pieces.row(piece), piece)
                                              : pieces.block.offsets[pieces.block.rows];
    }
};

/* A block on its way through the stages of pruning, each of which may replace it. */
class Pruner {
  public:
    Pruner(rg_backend *owner, rg_type value_type, rg_keep rank, const rg_csr &c)
        : backend(owner), type(value_type), keep(rank), block(c) {}
    Pruner(const Pruner &) = delete;
    Pruner &operator=(const Pruner &) = delete;
    ~Pruner() {
        rg_csr_release(backend, &made);
        rg_csr_release(backend, &next);
    }

    rg_status test(const rg_pruning &rules) {
        RG_TRY(rg_gpu_sieve(backend, type, &rules, &block, &next));
        advance();
        return RG_OK;
    }

    /* Does nothing for a k of 0. */
    rg_status keep_best(int64_t k) {
        for (bool giant = k > 0 && k < block.cols; giant;) {
            RG_TRY(select(int(k), &giant));
            if (giant)
                RG_TRY(keep_best_of_pieces(int(k)));
        }
        return RG_OK;
    }

    /* Its offsets are NULL if every entry survived. */
    rg_csr hand_over() { return std::exchange(made, rg_csr{}); }

  private:
    void advance() {
        if (!next.offsets)
            return;
        rg_csr_release(backend, &made);
        block = made = std::exchange(next, rg_csr{});
    }

    /* Changes nothing if it finds a giant row. */
    rg_status select(int k, bool *giant) {
        rg_gpu *gpu = rg_gpu_of(backend);
        rows::Scratch<int32_t> medium_rows(backend), long_rows(backend);
        int64_t *has_giant = rows::mailbox_of<int64_t>(backend) + 1; /* the scan has the first */
        *has_giant = false;
        next = {block.rows, block.cols, 0, nullptr, nullptr, nullptr};
        RG_TRY(rg_alloc(backend, next.rows + 1, sizeof(int64_t), &next.offsets, "the pruned rows"));
        RG_TRY(start_list(backend, most_rows_over(block, held), &medium_rows.data));
        RG_TRY(start_list(backend, most_rows_over(block, longest_for_warp), &long_rows.data));
        Args args{block, next, k, medium_rows.data, long_rows.data};
        RG_TRY(launch(list_rows, grid_for(gpu, block.rows / block_threads + 1, block_threads),
                      gpu->stream, args, has_giant));
        RG_TRY(backend->rows->scan(backend, next.offsets, next.rows, &next.nnz));
        *giant = *has_giant && block.rows < INT32_MAX - block.nnz / piece_length(k);
        if (*giant || next.nnz == block.nnz) {
            rg_csr_release(backend, &next);
            return RG_OK;
        }
        RG_TRY(rg_csr_alloc_entries(backend, type, &next, "the pruned rows"));
        args.kept = next;
        RG_TRY(copier_for(type, keep)(gpu, args));
        advance();
        return RG_OK;
    }

    /* A row's best k are among the best k of its pieces, which stay in column order. */
    rg_status keep_best_of_pieces(int k) {
        rows::Scratch<int64_t> firsts(backend), offsets(backend);
        entries::Pieces pieces{block, longest_for_block(k), piece_length(k), 1, nullptr, 0};
        RG_TRY(cut_rows(backend, pieces, firsts));
        RG_TRY(offsets.allocate(pieces.count + 1, "the pieces of long rows"));
        RG_TRY(
            entries::for_each_index(backend, pieces.count + 1, PieceOffsets{pieces, offsets.data}));
        block.rows = pieces.count;
        block.offsets = offsets.data;
        bool giant = false;
        RG_TRY(select(k, &giant));
        /* The pieces of each row become one row again. */
        made.rows = pieces.block.rows;
        RG_TRY(backend->rows->gather(backend, offsets.data, made.offsets, pieces.firsts,
                                     made.rows + 1, sizeof(int64_t)));
        std::swap(made.offsets, offsets.data);
        block = made;
        return RG_OK;
    }

    rg_backend *backend;
    rg_type type;
    rg_keep keep;
    rg_csr block;          /* the caller's, or `made` */
    rg_csr made{}, next{}; /* owned: the latest stage's result, and the one in the making */
};

} // namespace
} // namespace rg::prune

/* Top-k goes first where it may, since it reads the block once and leaves little. */
rg_status rg_gpu_prune(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept) {
    *kept = {};
    rg::prune::Pruner pruner(backend, type, pruning->keep, *c);
    const int64_t shortlist = rg_pruning_shortlist(pruning);
    RG_TRY(pruner.keep_best(shortlist));
    if (rg_pruning_tests(pruning))
        RG_TRY(pruner.test(*pruning));
    if (shortlist != pruning->top_k)
        RG_TRY(pruner.keep_best(pruning->top_k));
    *kept = pruner.hand_over();
    return RG_OK;
}
