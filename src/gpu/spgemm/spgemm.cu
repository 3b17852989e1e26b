/* The GPU's local multiply: measure the rows, count them, then fill them, each by bins.
 *
 * The host usually waits twice: for the counting bins, and for the filling bins with the size of C.
 * Trying stencils, new column numbers or one pass adds a wait or two.
 */
#include "core/memory.h"
#include "core/sieve.h"
#include "gpu/spgemm/narrow.cuh"
#include "gpu/spgemm/ordered.cuh"
#include "gpu/spgemm/schedule.cuh"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

using namespace rg;

struct rg_analysis {
    char *by_row; /* one allocation for the arrays with an element for each row or share */
    int32_t *list;
    Args args;
    Renumbering renumbering;
    Ahead ahead;
    Bins fill_bins;
    bool rebinned;
    rg_totals totals;
    int64_t group_products, ordered_products, most_entries;
};

namespace {

constexpr int64_t BYTES_A_ROW = sizeof(Span) + sizeof(uint32_t) + sizeof(int32_t) + sizeof(uint8_t);
static_assert(BYTES_A_ROW == RG_KERNEL_BYTES_A_ROW, "estimates rest on it");
constexpr int64_t SHARE_BYTES = MOST_SHARES * sizeof(int64_t);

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

void forget(rg_backend *backend, rg_analysis *analysis) {
    if (!analysis)
        return;
    rg_gpu *gpu = rg_gpu_of(backend);
    if (gpu->awaiting_tally == analysis)
        gpu->awaiting_tally = nullptr;
    const Args &args = analysis->args;
    void *allocations[] = {args.saved_at,
                           args.order,
                           args.whole_lengths,
                           args.pieces[0],
                           args.stencils.table,
                           args.bits.cells,
                           args.places.starts,
                           analysis->ahead.values,
                           analysis->renumbering.originals,
                           analysis->by_row};
    for (void *memory : allocations)
        rg_release(backend, memory);
    free(analysis);
}

rg_status allocate_by_row(rg_gpu *gpu, rg_analysis *analysis) {
    Args &args = analysis->args;
    RG_TRY(rg_alloc(&gpu->backend, SHARE_BYTES + args.rows * BYTES_A_ROW, 1, &analysis->by_row,
                    "the rows' statistics"));
    args.share_entries = reinterpret_cast<int64_t *>(analysis->by_row);
    args.spans = reinterpret_cast<Span *>(args.share_entries + MOST_SHARES);
    args.products = reinterpret_cast<uint32_t *>(args.spans + args.rows);
    analysis->list = reinterpret_cast<int32_t *>(args.products + args.rows);
    args.bins = reinterpret_cast<uint8_t *>(analysis->list + args.rows);
    return take_tally(gpu, args);
}

/* Empties the mailbox if it holds some analysis's totals and filling bins. */
rg_status collect_totals(rg_gpu *gpu) {
    rg_analysis *analysis = std::exchange(gpu->awaiting_tally, nullptr);
    if (!analysis)
        return RG_OK;
    Tally tally;
    RG_TRY(await_tally(gpu, tally));
    if (analysis->rebinned)
        memcpy(analysis->fill_bins.rows, tally.rows, sizeof tally.rows);
    analysis->totals.entries = int64_t(tally.entries);
    analysis->totals.left_out = int64_t(tally.entries_left_out);
    analysis->group_products = int64_t(tally.group_products);
    analysis->ordered_products = int64_t(tally.ordered_products);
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
    constexpr int waves = 4, least = 32, most = 256;
    double even_share = products / (double(gpu->multiprocessors) * MAX_BLOCK_THREADS * waves);
    /* A term that a mask rejects costs little. */
    if (args.geometry.within_mask)
        return int(std::clamp<double>(1.5 * even_share, least, 2 * most));
    return int(std::clamp<double>(even_share, least, most));
}

/* Saved bitmaps take no more than C is sure to, plus a fixed allowance. */
rg_status allocate_saved(rg_gpu *gpu, Args &args, const Tally &tally, int64_t spare_bytes,
                         int64_t taken_bytes) {
    int64_t allowance_bytes = (160 << 20) - taken_bytes;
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

/* A value that a test of the pruning removes ranks last. Integers have no key to spare for that.
 * Within a mask nothing is selected, as the mask bounds the rows already. */
Selection selection_for(const rg_spgemm *spgemm) {
    const rg_pruning *pruning = spgemm->pruning;
    if (!pruning || pruning->top_k == 0 || pruning->part != RG_PART_ALL ||
        pruning->top_k > MOST_SELECTED - pruning->no_diagonal || spgemm->type == RG_BOOL ||
        (spgemm->mask.offsets && !spgemm->complement) ||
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
    args.geometry.products_a_thread = products_a_thread(gpu, args, 8 * guessed_products);
    args.geometry.fair_work = uint32_t(std::clamp<double>(
        guessed_products / gpu->multiprocessors,
        4 * block_threads(PIECE_BLOCK) * args.geometry.products_a_thread, UINT32_MAX));
    /* With small pieces, the blocks that run at once share few rows, whose bitmaps stay cached. */
    args.geometry.global_piece_work =
        uint32_t(std::clamp<double>(guessed_products / gpu->multiprocessors / 32, 2048, 16384));
    int64_t global_bytes =
        min(max(most_global_bytes, int64_t(guessed_products) * 2), spgemm->spare_bytes / 4);
    if (spgemm->reproducible && spgemm->spare_bytes < LEAST_SPARE_TO_ORDER)
        global_bytes = 0;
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
    RG_TRY(read_tally(gpu, args, analysis->list, false, tally));
    if (tally.b_is_uneven)
        args.b_length = 0;
    if (tally.rows_deferred == 0)
        return RG_OK;
    rg_note_kernel(&gpu->backend, "measure.shared", tally.rows_deferred);
    RG_TRY(measure_deferred_rows(gpu, args, spgemm->a.nnz));
    return read_tally(gpu, args, analysis->list, false, tally);
}

rg_status measure_again(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis, Tally &tally) {
    RG_TRY(take_tally(gpu, analysis->args));
    return measure(gpu, spgemm, analysis, false, tally);
}

/* Leaves the tally of all the rows, with or without a stencil. */
rg_status measure_around_stencils(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis,
                                  Tally &tally) {
    RG_TRY(find_stencils(gpu, spgemm, analysis->args));
    RG_TRY(read_tally(gpu, analysis->args, nullptr, analysis->totals.scanned, tally));
    analysis->args.stencils.longest = int(tally.longest_stencil);
    if (tally.rows[bin_of(STENCIL)] == uint32_t(analysis->args.rows))
        return RG_OK;
    unsigned long long products = tally.products;
    analysis->args.keeps_bins = true;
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

rg_status find_order(rg_gpu *gpu, Args &args) {
    RG_TRY(rg_alloc(&gpu->backend, args.rows, sizeof *args.order, &args.order, "the rows' order"));
    rg_note_kernel(&gpu->backend, "order", args.rows);
    return order_rows(gpu, args, args.order);
}

/* Lists the rows again, in a better order. */
rg_status reorder(rg_gpu *gpu, rg_analysis *analysis) {
    Args &args = analysis->args;
    RG_TRY(find_order(gpu, args));
    RG_TRY(gpu->backend.memory->zero(&gpu->backend, args.tally->listed, sizeof args.tally->listed));
    return list_rows(gpu, args, analysis->list);
}

BinLauncher filler_for(const rg_spgemm *spgemm) {
#define RG_FILLER(identifier, ...) filler_for_##identifier,
    static BinLauncher (*const for_type[])(rg_semiring) = {RG_TYPES(RG_FILLER)};
#undef RG_FILLER
    return for_type[spgemm->type](spgemm->semiring);
}

Bins bins_of(const rg_analysis *analysis, const Tally &tally) {
    Bins bins = {{}, {}, analysis->list};
    memcpy(bins.pieces, tally.pieces, sizeof tally.pieces);
    memcpy(bins.rows, tally.rows, sizeof tally.rows);
    return bins;
}

bool may_fill_ahead(const rg_spgemm *spgemm, const Args &args, bool will_fill) {
    return will_fill && args.lengths && spgemm->values_final;
}

void write_ahead(Args &args, const Ahead &ahead) {
    args.room_ahead = ahead.entries;
    args.c_columns = ahead.columns;
    args.c_values = ahead.values;
}

/* Leaves the tally of the rows as they are binned afterwards. */
rg_status fill_in_one_pass_if_it_pays(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis,
                                      Tally &tally) {
    Args &args = analysis->args;
    RowList rows = bins_of(analysis, tally).rows_of(args, bin_of(HASH), bin_of(TREE, SIZES - 1));
    if (is_worth_trying_one_pass(gpu, args, tally, rows))
        RG_TRY(allocate_for_one_pass(gpu, spgemm, args, rows, analysis->ahead));
    if (!analysis->ahead.values)
        return RG_OK;
    write_ahead(args, analysis->ahead);
    RG_TRY(take_tally(gpu, args));
    RG_TRY(filler_for(spgemm)(args, bin_of(ONE_PASS), rows, gpu->stream));
    unsigned long long products = tally.products;
    args.keeps_bins = true;
    RG_TRY(measure_again(gpu, spgemm, analysis, tally));
    tally.products = products;
    rg_note_kernel(&gpu->backend, "count.one-pass", tally.rows[bin_of(ONE_PASS)]);
    return RG_OK;
}

/* collect_totals awaits them. */
rg_status post_totals(rg_gpu *gpu, rg_analysis *analysis) {
    const Args &args = analysis->args;
    if (!args.lengths && !analysis->rebinned)
        return RG_OK;
    RG_TRY(total_lengths(gpu, args, analysis->rebinned));
    gpu->awaiting_tally = analysis;
    return post_tally(gpu, args, analysis->rebinned ? analysis->list : nullptr,
                      analysis->totals.scanned);
}

/* If args.lengths is NULL, C's offsets are known already, so only the pieces of split rows are
 * counted, unless top-k may have cut rows. */
rg_status count_bins(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis,
                     const Tally &tally, bool will_fill) {
    Args &args = analysis->args;
    const Bins &bins = analysis->fill_bins = bins_of(analysis, tally);
    auto has_rows = [&](Family first, Family last) {
        return bins.rows_of(args, bin_of(first), bin_of(last, SIZES - 1)).count > 0;
    };
    analysis->most_entries = tally.most_entries;
    bool selects = args.selection.k > 0, counts_all = args.lengths || selects;
    analysis->totals.within_top_k &= !has_rows(SPLIT, SPLIT);
    /* Merged rows stay in their bins unless top-k cuts them. */
    analysis->rebinned = has_rows(UNCOUNTED, UNCOUNTED) ||
                         has_rows(selects ? MERGE : HASH, RANGES) || has_rows(SPLIT, SPLIT);
    if (selects && analysis->rebinned)
        RG_TRY(rg_alloc(&gpu->backend, args.rows, sizeof *args.whole_lengths, &args.whole_lengths,
                        "the rows' lengths"));
    RG_TRY(make_pieces(gpu, args, bins, tally));
    Ahead &ahead = analysis->ahead;
    if (may_fill_ahead(spgemm, args, will_fill) && has_rows(DOT, MASK_BLOCK))
        RG_TRY(allocate_within_mask(gpu, spgemm, tally, ahead));
    write_ahead(args, ahead);
    if (counts_all && will_fill)
        RG_TRY(allocate_saved(gpu, args, tally, spgemm->spare_bytes / 4,
                              ahead.entries * rg_entry_bytes(spgemm->type)));
    RG_TRY(run_bins(gpu, args, bins, COUNTING, counts_all ? MERGE : SPLIT, count_rows,
                    filler_for(spgemm)));
    args.geometry.products_a_thread = products_a_thread(gpu, args, double(tally.products));
    return post_totals(gpu, analysis);
}

rg_status analyse(rg_gpu *gpu, const rg_spgemm *spgemm, bool will_fill, rg_analysis *analysis,
                  int64_t *products) {
    Args &args = analysis->args;
    Tally tally;
    double mean_b_row = double(spgemm->b.nnz) / double(std::max<int64_t>(spgemm->b.rows, 1));
    double guessed_products = mean_b_row * double(spgemm->a.nnz);
    describe(gpu, spgemm, guessed_products, args);
    analysis->totals.within_top_k = args.selection.k > 0 && !spgemm->pruning->no_diagonal;
    RG_TRY(collect_totals(gpu));
    RG_TRY(allocate_by_row(gpu, analysis));
    RG_TRY(guess_even_rows(gpu, spgemm, args));
    bool samples = is_worth_sampling(gpu, spgemm, guessed_products);
    if (!samples && is_worth_ordering_first(gpu, spgemm))
        RG_TRY(find_order(gpu, args));
    RG_TRY(measure(gpu, spgemm, analysis, samples, tally));
    bool has_stencils = tally.rows_repeat;
    if (has_stencils)
        RG_TRY(measure_around_stencils(gpu, spgemm, analysis, tally));
    else
        RG_TRY(renumber_if_it_pays(gpu, spgemm, analysis, tally));
    *products = int64_t(tally.products);
    if (tally.rows[bin_of(STENCIL)] == uint32_t(args.rows)) {
        analysis->fill_bins.rows[bin_of(STENCIL)] = args.rows;
        analysis->totals.entries = int64_t(tally.entries);
        return RG_OK;
    }
    bool dense = !has_stencils && suits_dense(gpu, spgemm, args, tally);
    if (!has_stencils && !dense && !args.order &&
        is_worth_ordering(gpu, spgemm, double(tally.products)))
        RG_TRY(reorder(gpu, analysis));
    if (!has_stencils && !dense && may_fill_ahead(spgemm, args, will_fill))
        RG_TRY(fill_in_one_pass_if_it_pays(gpu, spgemm, analysis, tally));
    RG_TRY(take_tally(gpu, args));
    if (!dense)
        return count_bins(gpu, spgemm, analysis, tally, will_fill);
    analysis->fill_bins.rows[bin_of(DENSE)] = args.rows;
    RG_TRY(count_dense(gpu, spgemm, args));
    return post_totals(gpu, analysis);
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
    analysis->totals.scanned = result && !spgemm->row_class && spgemm->a.rows > 0;
    if (spgemm->a.rows > 0)
        status = analyse(rg_gpu_of(backend), spgemm, result != nullptr, analysis, products);
    if (status == RG_OK && result)
        *result = analysis;
    else
        forget(backend, analysis);
    return status;
}

rg_status run_fill_bins(rg_gpu *gpu, const rg_spgemm *spgemm, const rg_analysis *analysis,
                        Args &args, int64_t entries) {
    const Bins &bins = analysis->fill_bins;
    if (bins.rows[bin_of(DENSE)] > 0 &&
        suits_tensor_cores(gpu, spgemm, args, entries * rg_entry_bytes(spgemm->type)))
        return fill_by_tensor_cores(gpu, spgemm, args, filler_for(spgemm));
    Ordering ordering(gpu);
    bool orders = analysis->ordered_products > 0 && spgemm->type != RG_BOOL;
    int64_t giant_rows = bins.rows[bin_of(SPLIT, SPLIT_GLOBAL)];
    args.adds_narrow = orders && suits_narrow(gpu, args.geometry, giant_rows,
                                              analysis->most_entries, analysis->ordered_products);
    if (args.adds_narrow) {
        rg_note_kernel(&gpu->backend, "fill.narrow", giant_rows);
    } else if (orders) {
        RG_TRY(ordering.prepare(args, bins.pieces[SPLIT_GLOBAL], analysis->ordered_products,
                                entries, spgemm->spare_bytes));
        args.ordering = &ordering;
    }
    RG_TRY(run_bins(gpu, args, bins, FILLING, DENSE, filler_for(spgemm)));
    return args.room_ahead > 0 ? copy_filled_ahead(gpu, args, analysis->ahead) : RG_OK;
}

rg_status fill_analysed(rg_gpu *gpu, const rg_spgemm *spgemm, rg_analysis *analysis,
                        bool columns_known, const rg_csr *c) {
    RG_TRY(collect_totals(gpu));
    const Renumbering &renumbering = analysis->renumbering;
    Args args = analysis->args;
    set_operands(args, spgemm, renumbering);
    args.lengths = nullptr;
    args.c_offsets = c->offsets;
    args.c_columns = c->columns;
    args.c_values = c->values;
    args.columns_known = columns_known && !renumbering.originals;
    if (args.columns_known && !args.places.starts) {
        RowList rows = analysis->fill_bins.rows_of(args, bin_of(SORT), bin_of(HASH, SIZES - 1));
        rg_status status = find_places(gpu, spgemm, analysis->group_products,
                                       c->nnz * rg_entry_bytes(spgemm->type), rows, args);
        analysis->args.places = args.places;
        RG_TRY(status);
    }
    RG_TRY(run_fill_bins(gpu, spgemm, analysis, args, c->nnz));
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
    if (status == RG_OK) /* what a refill would keep is not worth finding for one fill */
        status = fill_analysed(gpu, spgemm, analysis, false, c);
    forget(backend, analysis);
    return status;
}

rg_status totals(rg_backend *backend, const rg_analysis *analysis, rg_totals *found) {
    RG_TRY(collect_totals(rg_gpu_of(backend)));
    *found = analysis->totals;
    return RG_OK;
}

int64_t workspace_bytes(const rg_backend *backend, rg_type type, int64_t rows, int64_t products) {
    constexpr int64_t rounding_bytes = 4096;
    Geometry geometry = geometry_of(reinterpret_cast<const rg_gpu *>(backend), type, 0);
    int64_t bytes_a_row = BYTES_A_ROW + sizeof(int32_t); /* with whole_lengths */
    return SHARE_BYTES + rows * bytes_a_row +
           products / least_products_a_piece(geometry) * int64_t(sizeof(Piece)) +
           products / PRODUCTS_A_UNITED_WORD * int64_t(sizeof(uint32_t)) + rounding_bytes;
}

} // namespace

/* CUDA loads all of a source file's kernels at once. */
void rg_gpu_load_kernels(rg_type type) {
    rg_gpu no_stream = {};
    Args no_rows = {};
    rg_spgemm spgemm = {};
    spgemm.type = type;
    spgemm.semiring = type == RG_BOOL ? RG_OR_AND : RG_PLUS_TIMES;
    BinLauncher filler = filler_for(&spgemm);
    (void)filler(no_rows, bin_of(COPY), {}, nullptr);
    (void)measure_deferred_rows(&no_stream, no_rows, 0);
    (void)list_rows(&no_stream, no_rows, nullptr);
    (void)count_rows(no_rows, bin_of(MERGE), {}, nullptr);
}

const rg_kernel_ops rg_gpu_kernel_ops = {
    nullptr, workspace_bytes, count, fill, forget, rg_gpu_prune, totals, false, {}, 0, nullptr,
};
