/* The GPU's local multiply: measure the rows, count them, then fill them, each by bins.
 *
 * The host usually waits twice: for the counting bins, and in the caller's scan for the size of C.
 * The filling bins are found beside that scan, so they cost no wait of their own. */
#include "core/memory.h"
#include "core/sieve.h"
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
    Renumbering renumbering;
    Bins fill_bins;
    int64_t entries_left_out;
};

namespace {

constexpr int64_t BYTES_A_ROW = sizeof(Span) + sizeof(uint32_t) + sizeof(int32_t) + sizeof(uint8_t);
static_assert(BYTES_A_ROW == RG_KERNEL_BYTES_A_ROW, "estimates rest on it");
constexpr int64_t TALLY_BYTES = 2 * sizeof(Tally);
static_assert(sizeof(Tally) % alignof(Span) == 0);

Geometry geometry_of(const rg_gpu *gpu, rg_type type, int64_t cols) {
    Geometry geometry = {};
    geometry.cols = int32_t(cols);
    geometry.value_bytes = int(rg_type_bytes(type));
    geometry.largest_block_bytes = gpu->shared_bytes_per_block;
    geometry.multiprocessor_bytes = gpu->shared_bytes_per_multiprocessor;
    return geometry;
}

void set_operands(Args &args, const rg_spgemm *spgemm, const Renumbering &renumbering) {
    args.a_offsets = spgemm->a.offsets;
    args.a_columns = spgemm->a.columns;
    args.a_values = spgemm->a.values;
    args.b_offsets = spgemm->b.offsets - spgemm->b_first_row;
    args.b_columns = renumbering.originals ? renumbering.columns : spgemm->b.columns;
    args.b_values = spgemm->b.values;
    args.b_first_row = spgemm->b_first_row;
    args.mask_offsets = spgemm->mask.offsets;
    args.mask_columns = spgemm->mask.columns;
    args.row_class = spgemm->row_class;
    args.rows = int32_t(spgemm->a.rows);
    args.wanted_class = spgemm->wanted_class;
    args.complement = spgemm->complement;
}

/* Later work on the main stream then follows the analysis's own. */
rg_status join_rebinning(rg_gpu *gpu) {
    gpu->awaiting_tally = nullptr;
    return rg_cuda(cudaStreamWaitEvent(gpu->stream, gpu->tally_posted, 0), "ordering streams");
}

void forget(rg_backend *backend, rg_analysis *analysis) {
    if (!analysis)
        return;
    rg_gpu *gpu = rg_gpu_of(backend);
    if (gpu->awaiting_tally == analysis)
        (void)join_rebinning(gpu);
    const Args &args = analysis->args;
    void *allocations[] = {args.saved_at,
                           args.order,
                           args.whole_lengths,
                           args.pieces[0],
                           args.stencils.table,
                           args.bits.cells,
                           analysis->renumbering.originals,
                           analysis->by_row};
    for (void *memory : allocations)
        rg_release(backend, memory);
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

/* Empties the mailbox if it holds some analysis's filling bins. */
rg_status collect_fill_bins(rg_gpu *gpu) {
    rg_analysis *analysis = gpu->awaiting_tally;
    if (!analysis)
        return RG_OK;
    Tally tally;
    RG_TRY(join_rebinning(gpu));
    RG_TRY(await_tally(gpu, tally));
    if (analysis->args.selection.k == 0) {
        rg_release(&gpu->backend, analysis->args.whole_lengths);
        analysis->args.whole_lengths = nullptr;
    }
    memcpy(analysis->fill_bins.rows, tally.rows, sizeof tally.rows);
    analysis->entries_left_out = int64_t(tally.entries_left_out);
    rg_note_kernel(&gpu->backend, "fill.largest", tally.rows_selected);
    rg_note_kernel(&gpu->backend, "count.tree.windows", tally.rows_counted_in_windows);
    rg_note_kernel(&gpu->backend, "fill.bitmap.windows", tally.rows_filled_in_windows);
    rg_note_kernel(&gpu->backend, "fill.bitmap.saved", tally.bitmaps_saved);
    rg_note_kernel(&gpu->backend, "fill.bitmap.saved-list", tally.lists_saved);
    return RG_OK;
}

rg_status make_pieces(rg_gpu *gpu, Args &args, const Bins &bins, const Tally &tally) {
    int64_t total = std::accumulate(bins.pieces, bins.pieces + SPLIT_KINDS, int64_t(0));
    if (total == 0)
        return RG_OK;
    int64_t global_words = int64_t(tally.global_words);
    int64_t global_bytes = global_words * int64_t(sizeof(uint2));
    Piece *next = nullptr;
    RG_TRY(rg_alloc(&gpu->backend,
                    total * sizeof(Piece) + global_bytes + tally.united_words * sizeof(uint32_t), 1,
                    &next, "the pieces of long rows"));
    args.global_words = reinterpret_cast<uint2 *>(next + total);
    args.united = reinterpret_cast<uint32_t *>(args.global_words + global_words);
    std::fill(args.pieces, args.pieces + SPLIT_KINDS, next);
    RG_TRY(gpu->backend.memory->zero(&gpu->backend, args.global_words, global_bytes));
    for (int kind = 0; kind < SPLIT_KINDS; kind++) {
        int bin = bin_of(SPLIT, kind);
        args.pieces[kind] = next;
        next += bins.pieces[kind];
        RG_TRY(cut_pieces(args, SplitKind(kind), bins.rows_of(args, bin, bin), gpu->stream));
    }
    return RG_OK;
}

/* Gives threads less work in a small multiply, so that its longest rows end sooner. */
int products_a_thread(const rg_gpu *gpu, const Args &args, double products) {
    constexpr int waves = 4, least = 48, most = 256;
    double even_share = products / (double(gpu->multiprocessors) * MAX_BLOCK_THREADS * waves);
    /* A term that a mask rejects costs little. */
    if (args.geometry.within_mask)
        return int(std::clamp<double>(3 * even_share, least, 2 * most));
    return int(std::clamp<double>(even_share, least, most));
}

/* Saved bitmaps take no more than C is sure to, plus a fixed allowance. */
rg_status allocate_saved(rg_gpu *gpu, Args &args, const Tally &tally, int64_t spare_bytes) {
    constexpr int64_t allowance_bytes = 160 << 20;
    int64_t least_c_bytes = args.mask_offsets || args.selection.k > 0
                                ? 0
                                : int64_t(tally.least_entries) * (4 + args.geometry.value_bytes);
    int64_t bytes =
        std::min({allowance_bytes + least_c_bytes - int64_t(tally.global_words * sizeof(uint2)),
                  spare_bytes, rg_memory_available(&gpu->backend) / 2});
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

/* A value that a test of the pruning removes ranks last. Integers have no key to spare for that. */
Selection selection_for(const rg_spgemm *spgemm) {
    const rg_pruning *pruning = spgemm->pruning;
    if (!pruning || pruning->top_k == 0 || pruning->part != RG_PART_ALL ||
        pruning->top_k > MOST_SELECTED - pruning->no_diagonal || spgemm->type == RG_BOOL ||
        (rg_type_is_integer(spgemm->type) && rg_pruning_shortlist(pruning) == 0))
        return {};
    rg_sieve sieve = rg_sieve_for(RG_F64, pruning);
    return {int(pruning->top_k) + pruning->no_diagonal, pruning->keep, spgemm->type == RG_I64,
            pruning->drop && pruning->tolerance >= 0 ? sieve.dropped + 1 : 0,
            pruning->at_least ? sieve.too_low + 1 : 0};
}

void describe(const rg_gpu *gpu, const rg_spgemm *spgemm, double guessed_products, Args &args) {
    constexpr int64_t most_global_bytes = 128 << 20;
    set_operands(args, spgemm, {});
    args.selection = selection_for(spgemm);
    args.geometry = geometry_of(gpu, spgemm->type, spgemm->b.cols);
    args.geometry.in_order = spgemm->reproducible;
    args.geometry.within_mask = spgemm->mask.offsets && !spgemm->complement;
    /* Popular rows of B tend to be long, so the guess tends to be low. */
    args.geometry.products_a_thread = products_a_thread(gpu, args, 4 * guessed_products);
    args.geometry.fair_work = uint32_t(std::clamp<double>(
        guessed_products / gpu->multiprocessors,
        4 * block_threads(PIECE_BLOCK) * args.geometry.products_a_thread, UINT32_MAX));
    int64_t global_bytes =
        min(max(most_global_bytes, int64_t(guessed_products) * 2), spgemm->spare_bytes / 4);
    args.geometry.global_words =
        uint32_t(min(global_bytes / int64_t(sizeof(uint2)), int64_t(INT32_MAX)));
}

/* Bins and lists the rows that have no stencil. */
rg_status measure(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis, bool samples,
                  Tally &tally) {
    Args &args = analysis->args;
    if (samples)
        RG_TRY(sample_for_stencils(gpu, args));
    RG_TRY(measure_rows(gpu, args, spgemm->a.nnz, samples));
    RG_TRY(fetch_tally(gpu, args, analysis->list, tally));
    if (tally.b_is_uneven)
        args.b_length = 0;
    if (tally.rows_deferred == 0)
        return RG_OK;
    rg_note_kernel(&gpu->backend, "measure.shared", tally.rows_deferred);
    RG_TRY(measure_deferred_rows(gpu, args, spgemm->a.nnz));
    return fetch_tally(gpu, args, analysis->list, tally);
}

rg_status measure_again(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis, Tally &tally) {
    RG_TRY(gpu->backend.memory->zero(&gpu->backend, analysis->args.tally, sizeof(Tally)));
    return measure(gpu, spgemm, analysis, false, tally);
}

/* Leaves the tally of all the rows, with or without a stencil. */
rg_status measure_around_stencils(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis,
                                  Tally &tally) {
    RG_TRY(find_stencils(gpu, spgemm, analysis->args, tally));
    if (tally.rows[bin_of(STENCIL)] == uint32_t(analysis->args.rows))
        return RG_OK;
    unsigned long long products = tally.products;
    RG_TRY(measure_again(gpu, spgemm, analysis, tally));
    tally.products += products;
    return RG_OK;
}

rg_status renumber_if_it_pays(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis,
                              Tally &tally) {
    RG_TRY(renumber_columns(gpu, spgemm, tally, analysis->renumbering));
    if (!analysis->renumbering.originals)
        return RG_OK;
    Args &args = analysis->args;
    rg_note_kernel(&gpu->backend, "renumber", args.rows);
    set_operands(args, spgemm, analysis->renumbering);
    args.geometry.cols = analysis->renumbering.cols;
    return measure_again(gpu, spgemm, analysis, tally);
}

/* Lists the rows again, in a better order. */
rg_status reorder(rg_gpu *gpu, rg_analysis *analysis) {
    Args &args = analysis->args;
    RG_TRY(rg_alloc(&gpu->backend, args.rows, sizeof *args.order, &args.order, "the rows' order"));
    RG_TRY(order_rows(gpu, args, args.order));
    rg_note_kernel(&gpu->backend, "order", args.rows);
    RG_TRY(gpu->backend.memory->zero(&gpu->backend, args.tally->listed, sizeof args.tally->listed));
    return list_rows(args, analysis->list, {}, gpu->stream);
}

/* On a stream of its own, since the caller's scan need not wait for it. */
rg_status rebin(rg_gpu *gpu, rg_analysis *analysis) {
    const char *doing = "ordering streams";
    cudaStream_t stream = gpu->bin_streams[0];
    RG_TRY(rg_cuda(cudaEventRecord(gpu->fork, gpu->stream), doing));
    RG_TRY(rg_cuda(cudaStreamWaitEvent(stream, gpu->fork, 0), doing));
    gpu->awaiting_tally = analysis;
    RG_TRY(choose_fill_bins(gpu, analysis->args, stream));
    return post_tally(gpu, analysis->args, analysis->list, stream);
}

/* If args.lengths is NULL, C's offsets are known already, so only the pieces of split rows are
 * counted, unless top-k may have cut rows. */
rg_status count_bins(rg_gpu *gpu, rg_analysis *analysis, const Tally &tally, int64_t spare_bytes) {
    Args &args = analysis->args;
    Bins &bins = analysis->fill_bins;
    memcpy(bins.pieces, tally.pieces, sizeof tally.pieces);
    memcpy(bins.rows, tally.rows, sizeof tally.rows);
    bins.list = analysis->list;
    args.tally++;
    bool counts_all = args.lengths || args.selection.k > 0;
    /* Copied and merged rows stay in their bins unless top-k cuts them. */
    bool rebins =
        bins.rows_of(args, bin_of(args.selection.k > 0 ? COPY : HASH), BINS - 1).count > 0;
    if (counts_all && rebins)
        RG_TRY(rg_alloc(&gpu->backend, args.rows, sizeof *args.whole_lengths, &args.whole_lengths,
                        "the rows' lengths"));
    RG_TRY(make_pieces(gpu, args, bins, tally));
    if (counts_all)
        RG_TRY(allocate_saved(gpu, args, tally, spare_bytes));
    RG_TRY(run_bins(gpu, args, bins, COUNTING, counts_all ? MERGE : SPLIT, count_rows));
    if (!rebins)
        return RG_OK;
    args.geometry.products_a_thread = products_a_thread(gpu, args, double(tally.products));
    return rebin(gpu, analysis);
}

rg_status analyse(rg_gpu *gpu, const rg_spgemm *spgemm, bool will_fill, rg_analysis *analysis,
                  int64_t *products) {
    Args &args = analysis->args;
    Tally tally;
    double mean_b_row = double(spgemm->b.nnz) / double(std::max<int64_t>(spgemm->b.rows, 1));
    double guessed_products = mean_b_row * double(spgemm->a.nnz);
    describe(gpu, spgemm, guessed_products, args);
    RG_TRY(collect_fill_bins(gpu));
    RG_TRY(allocate_by_row(gpu, analysis));
    RG_TRY(guess_even_rows(gpu, spgemm, args));
    RG_TRY(measure(gpu, spgemm, analysis, is_worth_sampling(gpu, spgemm, guessed_products), tally));
    bool has_stencils = tally.rows_repeat;
    if (has_stencils)
        RG_TRY(measure_around_stencils(gpu, spgemm, analysis, tally));
    else
        RG_TRY(renumber_if_it_pays(gpu, spgemm, analysis, tally));
    *products = int64_t(tally.products);
    if (!has_stencils && suits_dense(gpu, spgemm, args, tally)) {
        analysis->fill_bins.rows[bin_of(DENSE)] = args.rows;
        return count_dense(gpu, spgemm, args);
    }
    if (!has_stencils && is_worth_ordering(gpu, spgemm, double(tally.products)))
        RG_TRY(reorder(gpu, analysis));
    return count_bins(gpu, analysis, tally, will_fill ? spgemm->spare_bytes / 4 : 0);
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
        status = analyse(rg_gpu_of(backend), spgemm, result != nullptr, analysis, products);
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
    RG_TRY(collect_fill_bins(gpu));
    const Renumbering &renumbering = analysis->renumbering;
    Args args = analysis->args;
    set_operands(args, spgemm, renumbering);
    args.c_offsets = c->offsets;
    args.c_columns = c->columns;
    args.c_values = c->values;
    args.columns_known = columns_known && !renumbering.originals;
    RG_TRY(run_bins(gpu, args, analysis->fill_bins, FILLING, DENSE,
                    filler_for[spgemm->type](spgemm->semiring)));
    if (renumbering.originals)
        RG_TRY(restore_columns(gpu, args, c->nnz, renumbering));
    return spgemm->reproducible ? unify_nans(gpu, args, c->nnz, spgemm->type) : RG_OK;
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
    rg_status status = analyse(gpu, spgemm, true, analysis, &products);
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
    nullptr,          workspace_bytes, count, fill, forget,  rg_gpu_prune,
    entries_left_out, false,           {},    0,    nullptr,
};
