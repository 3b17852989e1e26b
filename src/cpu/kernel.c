/* Count and fill: threads take rows, and each row takes the method that suits it. */
#include "core/memory.h"
#include "cpu/cpu.h"
#include "cpu/prune.h"
#include "cpu/repeats.h"
#include "cpu/row.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* One pass over the rows: a count if `lengths` is set, otherwise a fill. */
typedef struct pass {
    const rg_spgemm *spgemm;
    const rg_analysis *analysis;
    int64_t *lengths;
    const rg_csr *c;
    bool columns_known;
    rg_workspace workspace;
    int64_t best;   /* if positive, a row with that many entries or more gets room for only them */
    rg_sieve sieve; /* the rules that such a row's values must pass first */
} pass;

/* A row with this many products for each entry that top-k keeps is not counted. */
enum { PRODUCTS_FOR_EACH_BEST = 4 };

/* The diagonal's place is not known here, so one more entry is kept in case it is among them. */
static void choose_pruning(pass *work) {
    const rg_pruning *rules = work->spgemm->pruning;
    if (!rules || rules->top_k == 0 || rules->top_k + rules->no_diagonal > RG_MOST_SHORTLISTED ||
        rules->part != RG_PART_ALL || work->spgemm->mask.offsets)
        return;
    work->best = rules->top_k + rules->no_diagonal;
    work->sieve = rg_sieve_for(work->spgemm->type, rules);
    work->sieve.rules.no_diagonal = false;
}

enum { SHORT_ROW = 16 }; /* of B, in entries */

/* What is the same for every row. */
static rg_row first_row(const pass *work) {
    const rg_spgemm *spgemm = work->spgemm;
    bool masked = spgemm->mask.offsets != NULL;
    int64_t prefetch_end = spgemm->a.offsets[spgemm->a.rows] - RG_LOOKAHEAD - RG_LOOKAHEAD;
    return (rg_row){
        .terms = {.spgemm = spgemm, .prefetch_end = work->analysis->scattered ? prefetch_end : 0},
        .accumulator = work->lengths ? rg_pattern_accumulator
                                     : rg_accumulator_for(spgemm->type, spgemm->semiring),
        .packed = &work->analysis->packed,
        .masked = masked,
        .complement = masked && spgemm->complement,
        .value_bytes = work->workspace.value_bytes,
    };
}

RG_INLINE void move_to(const pass *work, int64_t index, rg_row *row) {
    const rg_spgemm *spgemm = work->spgemm;
    row->terms.begin = spgemm->a.offsets[index];
    row->terms.end = spgemm->a.offsets[index + 1];
    row->extent = work->analysis->extents[index];
    row->terms.plain = row->terms.prefetch_end == 0 &&
                       row->extent.products < SHORT_ROW * (row->terms.end - row->terms.begin);
    if (row->masked) {
        row->mask_length = spgemm->mask.offsets[index + 1] - spgemm->mask.offsets[index];
        row->mask = row->mask_length ? spgemm->mask.columns + spgemm->mask.offsets[index] : NULL;
    }
}

RG_INLINE int64_t count_row(const pass *work, int64_t index, rg_row *row, rg_scratch *scratch,
                            rg_saver *saver) {
    move_to(work, index, row);
    if (row->extent.products == 0 || rg_row_is_copy(work->spgemm, index))
        return row->extent.products;
    if (row->masked && !row->complement && row->mask_length == 0)
        return 0;
    const int64_t best = work->best;
    if (best > 0 && row->extent.products >= PRODUCTS_FOR_EACH_BEST * best &&
        row->extent.last - row->extent.first >= best)
        return best;
    int64_t length = rg_extent_width(row->extent) <= work->workspace.width
                         ? rg_window_count(row, scratch, saver)
                         : rg_hash_count(row, scratch);
    return best > 0 ? rg_least(length, best) : length;
}

/* Not inlined, so that other rows do without its large frame. */
__attribute__((noinline)) static rg_path fill_with_best(const pass *work, const rg_row *row,
                                                        rg_scratch *scratch) {
    rg_shortlist list;
    rg_shortlist_start(&list, work->spgemm->type, &work->sieve, work->best, 0);
    rg_path path = rg_extent_width(row->extent) <= work->workspace.width
                       ? rg_window_shortlist(row, scratch, &list)
                       : rg_hash_shortlist(row, scratch, &list);
    int64_t count = rg_shortlist_finish(&list, row->columns, row->values);
    for (int64_t at = count; at < row->length; at++)
        row->columns[at] = RG_NO_COLUMN;
    if (row->values)
        memset(row->values + count * row->value_bytes, 0,
               (size_t)((row->length - count) * row->value_bytes));
    return path;
}

static rg_path copy_row(const rg_row *row) {
    const rg_spgemm *spgemm = row->terms.spgemm;
    int64_t from = spgemm->b.offsets[spgemm->a.columns[row->terms.begin] - spgemm->b_first_row];
    if (!row->columns_known)
        memcpy(row->columns, spgemm->b.columns + from, (size_t)row->length * sizeof *row->columns);
    row->accumulator->scale(&row->terms, row->values);
    return RG_PATH_COPY;
}

RG_INLINE void repeat_columns(rg_row *row, int32_t shift) {
    int32_t *restrict columns = row->columns;
    const int32_t *restrict before = row->columns - row->length;
    for (int64_t i = 0; i < row->length; i++)
        columns[i] = before[i] + shift;
    row->columns_known = true;
}

RG_INLINE rg_path fill_row(const pass *work, int64_t index, bool repeats, rg_row *row,
                           rg_scratch *scratch) {
    const rg_csr *c = work->c;
    move_to(work, index, row);
    row->length = c->offsets[index + 1] - c->offsets[index];
    row->columns = c->columns + c->offsets[index];
    if (row->value_bytes > 0)
        row->values = (char *)c->values + c->offsets[index] * row->value_bytes;
    row->columns_known = work->columns_known;
    if (rg_row_is_copy(work->spgemm, index))
        return copy_row(row);
    if (row->length == work->best)
        return fill_with_best(work, row, scratch);
    repeats &= !work->columns_known;
    if (repeats)
        repeat_columns(row, row->extent.first - work->analysis->extents[index - 1].first);
    const rg_analysis *analysis = work->analysis;
    bool saved =
        !row->columns_known && analysis->saved_at && analysis->saved_at[index] != RG_NOT_SAVED;
    if (saved)
        memcpy(row->columns, analysis->saved_columns + analysis->saved_at[index],
               (size_t)row->length * sizeof *row->columns);
    row->columns_known |= saved;
    rg_path path = rg_extent_width(row->extent) <= work->workspace.width
                       ? rg_window_fill(row, scratch)
                       : rg_hash_fill(row, scratch);
    return repeats ? RG_PATH_REPEAT : saved ? RG_PATH_SAVED : path;
}

/* A NaN's sign and payload follow the order of operands, which the compiler picks anew in each
 * loop. So under --reproducible every NaN becomes the positive quiet one. */
static void unify_nans(rg_type type, const rg_row *row) {
    int64_t parts = row->length * (type == RG_C64 || type == RG_C128 ? 2 : 1);
    float *floats = (float *)row->values;
    double *doubles = (double *)row->values;
    if (type == RG_F32 || type == RG_C64)
        for (int64_t i = 0; i < parts; i++)
            floats[i] = isnan(floats[i]) ? NAN : floats[i];
    if (type == RG_F64 || type == RG_C128)
        for (int64_t i = 0; i < parts; i++)
            doubles[i] = isnan(doubles[i]) ? (double)NAN : doubles[i];
}

/* One thread's share. */
static void take_rows(const pass *work, int64_t *rows_by_path) {
    const int64_t rows = work->spgemm->a.rows;
    int64_t next = -1;
    rg_row row = first_row(work);
    rg_scratch scratch =
        rg_scratch_prepare(&work->workspace, omp_get_thread_num(), row.accumulator);
    const rg_analysis *analysis = work->analysis;
    const int64_t share = analysis->saved_room / work->workspace.threads,
                  thread = omp_get_thread_num();
    rg_saver saver = {analysis->saved_columns, thread * share, (thread + 1) * share};
#pragma omp for schedule(dynamic, rg_chunk_rows(work->workspace.threads, rows)) nowait
    for (int64_t index = 0; index < rows; index++) {
        if (!rg_row_is_wanted(work->spgemm, index))
            continue;
        /* At the start of a chunk, the row before is another thread's. */
        bool repeats = index == next && work->analysis->extents[index].repeats;
        next = index + 1;
        if (work->lengths) {
            int64_t before = saver.next;
            work->lengths[index] =
                repeats ? work->lengths[index - 1] : count_row(work, index, &row, &scratch, &saver);
            if (analysis->saved_at)
                analysis->saved_at[index] = saver.next > before ? (int32_t)before : RG_NOT_SAVED;
        } else if (work->c->offsets[index + 1] > work->c->offsets[index]) {
            rows_by_path[fill_row(work, index, repeats, &row, &scratch)]++;
            if (work->spgemm->reproducible && row.values)
                unify_nans(work->spgemm->type, &row);
        }
    }
}

#define PATH_NAME(identifier, name) name,

static rg_status run(rg_backend *backend, pass *work) {
    static const char *const names[] = {RG_CPU_PATHS(PATH_NAME)};
    int64_t rows_by_path[RG_PATH_COUNT] = {0};
    choose_pruning(work);
    RG_TRY(rg_workspace_alloc(backend, work->spgemm, work->lengths ? RG_BOOL : work->spgemm->type,
                              work->analysis, &work->workspace));
#pragma omp parallel num_threads(work->workspace.threads) reduction(+ : rows_by_path)
    take_rows(work, rows_by_path);
    rg_release(backend, work->workspace.memory);
    for (int path = 0; path < RG_PATH_COUNT; path++)
        rg_note_kernel(backend, names[path], rows_by_path[path]);
    return RG_OK;
}

static rg_status count(rg_backend *backend, const rg_spgemm *spgemm, int64_t *lengths,
                       int64_t *products, rg_analysis **analysis) {
    rg_status status = RG_OK;
    rg_analysis *made = NULL;
    if (analysis)
        *analysis = NULL;
    RG_TRY(rg_cpu_analyse(backend, spgemm, &made));
    *products = made->products;
    if (analysis && !spgemm->pruning)
        status = rg_cpu_prepare_saving(backend, spgemm, made);
    if (status == RG_OK && spgemm->a.rows > 0)
        status = run(backend, &(pass){.spgemm = spgemm, .analysis = made, .lengths = lengths});
    if (status == RG_OK && analysis)
        *analysis = made;
    else
        rg_cpu_forget(backend, made);
    return status;
}

static rg_status fill(rg_backend *backend, const rg_spgemm *spgemm, rg_analysis *analysis,
                      bool columns_known, rg_csr *c) {
    rg_analysis *made = NULL;
    if (!analysis)
        RG_TRY(rg_cpu_analyse(backend, spgemm, &made));
    rg_status status = run(backend, &(pass){.spgemm = spgemm,
                                            .analysis = analysis ? analysis : made,
                                            .c = c,
                                            .columns_known = columns_known});
    rg_cpu_forget(backend, made);
    return status;
}

const rg_kernel_ops rg_cpu_kernel_ops = {
    .workspace_bytes = rg_cpu_workspace_bytes,
    .count = count,
    .fill = fill,
    .forget = rg_cpu_forget,
    .prune = rg_cpu_prune,
    .sum_outer_products = rg_cpu_sum_outer_products,
};
