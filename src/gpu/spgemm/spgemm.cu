/* The GPU's local multiply: measure the rows, count them, then fill them, each by bins.
 *
 * The host waits twice: for the counting bins, and in the caller's scan for the size of C. The
 * filling bins are posted before that scan, so they cost no wait of their own. */
#include "core/memory.h"
#include "core/pruning.h"
#include "gpu/spgemm/schedule.cuh"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

using namespace rg;

struct rg_analysis {
    char *by_row; /* one allocation for the tallies and the arrays with an element a row */
    int32_t *list;
    Args args;
    Bins fill_bins;
    int64_t entries_left_out;
};

namespace {

constexpr int64_t BYTES_A_ROW = sizeof(Span) + sizeof(uint32_t) + sizeof(int32_t) + sizeof(uint8_t);
static_assert(BYTES_A_ROW == RG_KERNEL_BYTES_A_ROW, "estimates rest on it");
constexpr int64_t TALLY_BYTES = 2 * sizeof(Tally);
static_assert(sizeof(Tally) <= RG_GPU_MAILBOX_BYTES && sizeof(Tally) % alignof(Span) == 0);

Geometry geometry_of(const rg_gpu *gpu, rg_type type, int64_t cols) {
    return {int32_t(cols),
            int(rg_type_bytes(type)),
            gpu->shared_bytes_per_block,
            gpu->shared_bytes_per_multiprocessor,
            0,
            false,
            false};
}

void set_operands(Args &args, const rg_spgemm *spgemm) {
    args.a_offsets = spgemm->a.offsets;
    args.a_columns = spgemm->a.columns;
    args.a_values = spgemm->a.values;
    args.b_offsets = spgemm->b.offsets - spgemm->b_first_row;
    args.b_columns = spgemm->b.columns;
    args.b_values = spgemm->b.values;
    args.mask_offsets = spgemm->mask.offsets;
    args.mask_columns = spgemm->mask.columns;
    args.row_class = spgemm->row_class;
    args.rows = int32_t(spgemm->a.rows);
    args.wanted_class = spgemm->wanted_class;
    args.complement = spgemm->complement;
}

void forget(rg_backend *backend, rg_analysis *analysis) {
    if (!analysis)
        return;
    rg_gpu *gpu = rg_gpu_of(backend);
    if (gpu->awaiting_tally == analysis)
        gpu->awaiting_tally = nullptr;
    rg_release(backend, analysis->args.saved_at);
    rg_release(backend, analysis->args.order);
    rg_release(backend, analysis->args.whole_lengths);
    rg_release(backend, analysis->args.pieces[0]);
    rg_release(backend, analysis->by_row);
    free(analysis);
}

rg_status allocate_by_row(rg_gpu *gpu, rg_analysis *analysis) {
    Args &args = analysis->args;
    RG_TRY(rg_alloc(&gpu->backend, TALLY_BYTES + args.rows * BYTES_A_ROW, 1, &analysis->by_row,
                    "the rows' statistics"));
    args.tally = reinterpret_cast<Tally *>(analysis->by_row);
    args.spans = reinterpret_cast<Span *>(args.tally + 2);
    args.products = reinterpret_cast<uint32_t *>(args.spans + args.rows);
    analysis->list = reinterpret_cast<int32_t *>(args.products + args.rows);
    args.bins = reinterpret_cast<uint8_t *>(analysis->list + args.rows);
    return gpu->backend.memory->zero(&gpu->backend, args.tally, TALLY_BYTES);
}

rg_status post_bins(rg_gpu *gpu, rg_analysis *analysis) {
    RG_TRY(
        list_rows(gpu, analysis->args, analysis->list, static_cast<Tally *>(gpu->tally_mailbox)));
    return rg_cuda(cudaEventRecord(gpu->tally_posted, gpu->stream), "recording an event");
}

rg_status await_tally(rg_gpu *gpu, Tally &tally) {
    RG_TRY(rg_cuda(cudaEventSynchronize(gpu->tally_posted), "analysing the rows"));
    memcpy(&tally, gpu->tally_mailbox, sizeof tally);
    return RG_OK;
}

/* Empties the mailbox if it holds some analysis's filling bins. */
rg_status collect_fill_bins(rg_gpu *gpu) {
    rg_analysis *analysis = gpu->awaiting_tally;
    if (!analysis)
        return RG_OK;
    gpu->awaiting_tally = nullptr;
    Tally tally;
    RG_TRY(await_tally(gpu, tally));
    memcpy(analysis->fill_bins.rows, tally.rows, sizeof tally.rows);
    analysis->entries_left_out = int64_t(tally.entries_left_out);
    rg_note_kernel(&gpu->backend, "fill.largest", tally.rows_selected);
    rg_note_kernel(&gpu->backend, "count.tree.windows", tally.rows_counted_in_windows);
    rg_note_kernel(&gpu->backend, "fill.bitmap.windows", tally.rows_filled_in_windows);
    rg_note_kernel(&gpu->backend, "fill.bitmap.saved", tally.bitmaps_saved);
    rg_note_kernel(&gpu->backend, "fill.bitmap.saved-list", tally.lists_saved);
    return RG_OK;
}

rg_status make_pieces(rg_gpu *gpu, Args &args, const Bins &bins, int64_t united_words) {
    int64_t total = std::accumulate(bins.pieces, bins.pieces + SPLIT_KINDS, int64_t(0));
    if (total == 0)
        return RG_OK;
    Piece *next = nullptr;
    RG_TRY(rg_alloc(&gpu->backend, total * sizeof(Piece) + united_words * sizeof(uint32_t), 1,
                    &next, "the pieces of long rows"));
    args.united = reinterpret_cast<uint32_t *>(next + total);
    for (int kind = 0; kind < SPLIT_KINDS; kind++) {
        int bin = bin_of(SPLIT, kind);
        args.pieces[kind] = next;
        next += bins.pieces[kind];
        RG_TRY(cut_pieces(args, SplitKind(kind), bins.rows_of(args, bin, bin), gpu->stream));
    }
    return RG_OK;
}

/* Gives threads less work in a small multiply, so that its longest rows end sooner. Under top-k a
 * row's bin decides its length in C, so it must not depend on the other rows. */
int products_a_thread(const rg_gpu *gpu, const Args &args, double products) {
    constexpr int waves = 4, least = 48, most = 256;
    double even_share = products / (double(gpu->multiprocessors) * MAX_BLOCK_THREADS * waves);
    if (args.top_k > 0)
        return most / 2;
    /* A term that a mask rejects costs little. */
    if (args.geometry.within_mask)
        return int(std::clamp<double>(3 * even_share, least, 2 * most));
    return int(std::clamp<double>(even_share, least, most));
}

/* Saved bitmaps take no more than C is sure to, plus a fixed allowance. */
rg_status allocate_saved(rg_gpu *gpu, Args &args, const Tally &tally, int64_t spare_bytes) {
    constexpr int64_t allowance_bytes = 160 << 20;
    int64_t least_c_bytes = args.mask_offsets || args.top_k > 0
                                ? 0
                                : int64_t(tally.least_entries) * (4 + args.geometry.value_bytes);
    int64_t bytes = std::min(
        {allowance_bytes + least_c_bytes, spare_bytes, rg_memory_available(&gpu->backend) / 2});
    int64_t words =
        std::min({int64_t(tally.bitmap_words), bytes / 4 - args.rows, int64_t(INT32_MAX)});
    if (words <= 0)
        return RG_OK;
    RG_TRY(rg_alloc(&gpu->backend, args.rows + words, sizeof(uint32_t), &args.saved_at,
                    "the rows' bitmaps"));
    args.saved = args.saved_at + args.rows;
    args.saved_capacity = uint32_t(words);
    return RG_OK;
}

/* Measures the rows and posts their counting bins. */
rg_status start_analysis(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis) {
    Args &args = analysis->args;
    set_operands(args, spgemm);
    args.geometry = geometry_of(gpu, spgemm->type, spgemm->b.cols);
    args.geometry.in_order = spgemm->reproducible;
    args.geometry.within_mask = spgemm->mask.offsets && !spgemm->complement;
    const rg_pruning *pruning = spgemm->pruning;
    int64_t k = pruning && pruning->keep == RG_KEEP_MAGNITUDE ? rg_pruning_shortlist(pruning) : 0;
    args.top_k = k <= MOST_SELECTED && spgemm->type != RG_BOOL ? int(k) : 0;
    double mean_b_row = double(spgemm->b.nnz) / double(std::max<int64_t>(spgemm->b.rows, 1));
    double guessed_products = mean_b_row * double(spgemm->a.nnz);
    /* Popular rows of B tend to be long, so the guess tends to be low. */
    args.geometry.products_a_thread = products_a_thread(gpu, args, 4 * guessed_products);

    RG_TRY(collect_fill_bins(gpu));
    RG_TRY(allocate_by_row(gpu, analysis));
    RG_TRY(measure_rows(gpu, args, spgemm->a.nnz));
    if (is_worth_ordering(gpu, spgemm, guessed_products)) {
        RG_TRY(
            rg_alloc(&gpu->backend, args.rows, sizeof *args.order, &args.order, "the rows' order"));
        RG_TRY(order_rows(gpu, args, args.order));
        rg_note_kernel(&gpu->backend, "order", args.rows);
    }
    if (args.top_k > 0)
        RG_TRY(rg_alloc(&gpu->backend, args.rows, sizeof *args.whole_lengths, &args.whole_lengths,
                        "the rows' lengths"));
    return post_bins(gpu, analysis);
}

/* Bins and counts the rows. If args.lengths is NULL, C's offsets are known already, so only the
 * pieces of split rows, and rows that top-k may have cut, are counted. */
rg_status analyse(rg_gpu *gpu, const rg_spgemm *spgemm, int64_t spare_bytes, rg_analysis *analysis,
                  int64_t *products) {
    Args &args = analysis->args;
    RG_TRY(start_analysis(gpu, spgemm, analysis));
    Tally tally;
    RG_TRY(await_tally(gpu, tally));
    *products = int64_t(tally.products);

    Bins bins = {{}, {}, analysis->list};
    memcpy(bins.pieces, tally.pieces, sizeof tally.pieces);
    memcpy(bins.rows, tally.rows, sizeof tally.rows);
    analysis->fill_bins = bins;
    args.tally++;
    RG_TRY(make_pieces(gpu, args, bins, int64_t(tally.united_words)));
    if (args.lengths || args.top_k > 0)
        RG_TRY(allocate_saved(gpu, args, tally, spare_bytes));
    Family least = args.lengths ? MERGE : args.top_k > 0 ? BITMAP : SPLIT;
    RG_TRY(run_bins(gpu, args, bins, COUNTING, least, count_rows));

    /* Copied and merged rows stay in their bins, so if there are no others, nothing is rebinned. */
    if (bins.rows_of(args, bin_of(HASH), BINS - 1).count == 0)
        return RG_OK;
    args.geometry.products_a_thread = products_a_thread(gpu, args, double(tally.products));
    RG_TRY(choose_fill_bins(gpu, args));
    RG_TRY(post_bins(gpu, analysis));
    gpu->awaiting_tally = analysis;
    return RG_OK;
}

rg_status count(rg_backend *backend, const rg_spgemm *spgemm, int64_t *lengths, int64_t *products,
                rg_analysis **result) {
    rg_status status = RG_OK;
    rg_analysis *analysis = nullptr;
    *products = 0;
    if (result)
        *result = nullptr;
    RG_TRY(rg_host_alloc_zeroed(1, sizeof *analysis, &analysis, "the rows' analysis"));
    analysis->args.lengths = lengths;
    if (spgemm->a.rows > 0)
        status = analyse(rg_gpu_of(backend), spgemm, result ? spgemm->spare_bytes : 0, analysis,
                         products);
    if (status == RG_OK && result)
        *result = analysis;
    else
        forget(backend, analysis);
    return status;
}

rg_status fill_analysed(rg_gpu *gpu, const rg_spgemm *spgemm, const rg_analysis *analysis,
                        bool columns_known, const rg_csr *c) {
#define RG_FILLER(identifier, ...) filler_for_##identifier,
    static BinLauncher (*const filler_for[])(rg_semiring) = {RG_TYPES(RG_FILLER)};
#undef RG_FILLER
    Args args = analysis->args;
    set_operands(args, spgemm);
    args.c_offsets = c->offsets;
    args.c_columns = c->columns;
    args.c_values = c->values;
    args.columns_known = columns_known;
    RG_TRY(collect_fill_bins(gpu));
    RG_TRY(run_bins(gpu, args, analysis->fill_bins, FILLING, COPY,
                    filler_for[spgemm->type](spgemm->semiring)));
    return spgemm->reproducible ? unify_nans(gpu, args, spgemm->type) : RG_OK;
}

rg_status fill(rg_backend *backend, const rg_spgemm *spgemm, rg_analysis *analysis,
               bool columns_known, rg_csr *c) {
    rg_gpu *gpu = rg_gpu_of(backend);
    if (spgemm->a.rows == 0)
        return RG_OK;
    if (analysis)
        return fill_analysed(gpu, spgemm, analysis, columns_known, c);

    int64_t products = 0;
    RG_TRY(rg_host_alloc_zeroed(1, sizeof *analysis, &analysis, "the rows' analysis"));
    analysis->args.c_offsets = c->offsets;
    rg_status status = analyse(gpu, spgemm, spgemm->spare_bytes, analysis, &products);
    if (status == RG_OK)
        status = fill_analysed(gpu, spgemm, analysis, columns_known, c);
    forget(backend, analysis);
    return status;
}

rg_status entries_left_out(rg_backend *backend, const rg_analysis *analysis, int64_t *entries) {
    RG_TRY(collect_fill_bins(rg_gpu_of(backend)));
    *entries = analysis->entries_left_out;
    return RG_OK;
}

int64_t workspace_bytes(const rg_backend *backend, rg_type type, int64_t rows, int64_t products) {
    constexpr int64_t rounding_bytes = 4096;
    Geometry geometry = geometry_of(reinterpret_cast<const rg_gpu *>(backend), type, 0);
    int64_t bytes_a_row = BYTES_A_ROW + sizeof(int32_t); /* with whole_lengths */
    return TALLY_BYTES + rows * bytes_a_row +
           products / least_products_a_piece(geometry) * int64_t(sizeof(Piece)) +
           products / PRODUCTS_A_UNITED_WORD * int64_t(sizeof(uint32_t)) + rounding_bytes;
}

} // namespace

const rg_kernel_ops rg_gpu_kernel_ops = {
    nullptr, workspace_bytes, count, fill, forget, rg_gpu_prune, entries_left_out, false, {}, 0,
};
