#include "cpu/analysis.h"

#include "core/memory.h"
#include "cpu/cpu.h"
#include "cpu/repeats.h"

#include <stdlib.h>

RG_INLINE int64_t measure_row(const rg_spgemm *spgemm, int64_t row, rg_extent *extent) {
    const rg_csr *a = &spgemm->a, *b = &spgemm->b;
    const int64_t *b_offsets = b->offsets - spgemm->b_first_row;
    const int32_t *a_columns = a->columns, *b_columns = b->columns;
    int64_t products = 0, end = rg_row_is_wanted(spgemm, row) ? a->offsets[row + 1] : 0;
    int32_t first = INT32_MAX, last = 0;
    RG_KEEP_AS_COMPUTED(b_offsets);
    for (int64_t entry = a->offsets[row]; entry < end; entry++) {
        const int64_t *b_row = b_offsets + a_columns[entry];
        if (b_row[0] == b_row[1])
            continue;
        products += b_row[1] - b_row[0];
        first = b_columns[b_row[0]] < first ? b_columns[b_row[0]] : first;
        last = b_columns[b_row[1] - 1] > last ? b_columns[b_row[1] - 1] : last;
    }
    *extent = (rg_extent){first, last, (unsigned)rg_least(products, INT32_MAX), false};
    return products;
}

/* Takes a row's extent from that of the row before, if its pattern repeats. */
RG_INLINE bool repeat_extent(const rg_spgemm *spgemm, const bool *shifted, int64_t row,
                             rg_extent *extent) {
    const rg_extent before = extent[-1];
    if (spgemm->mask.offsets || before.products == 0 || before.products == INT32_MAX ||
        !rg_row_is_wanted(spgemm, row))
        return false;
    int32_t shift = rg_repeat_shift(spgemm, shifted, row);
    if (shift == RG_NO_REPEAT)
        return false;
    *extent = (rg_extent){before.first + shift, before.last + shift, before.products, true};
    return true;
}

static void measure_rows(int threads, const rg_spgemm *spgemm, const bool *shifted,
                         rg_analysis *analysis) {
    int64_t products = 0, fresh_products = 0, worth_saving = 0, most_products = 0, widest = 0,
            widest_in_window = 0, next = -1;
#pragma omp parallel for num_threads(threads) firstprivate(next) schedule(dynamic, rg_chunk_rows(threads, spgemm->a.rows)) \
    reduction(+ : products, fresh_products, worth_saving) reduction(max : most_products, widest, widest_in_window)
    for (int64_t row = 0; row < spgemm->a.rows; row++) {
        rg_extent *extent = &analysis->extents[row];
        bool repeats = row == next && repeat_extent(spgemm, shifted, row, extent);
        int64_t row_products = repeats ? extent->products : measure_row(spgemm, row, extent);
        next = row + 1; /* at the start of a chunk, the row before is another thread's */
        products += row_products;
        fresh_products += repeats ? 0 : row_products;
        if (row_products == 0 || rg_row_is_copy(spgemm, row))
            continue;
        int64_t width = rg_extent_width(*extent);
        worth_saving += repeats ? 0 : rg_worth_saving(*extent);
        most_products = rg_most(most_products, row_products);
        widest = rg_most(widest, width);
        if (width <= RG_WIDEST_WINDOW)
            widest_in_window = rg_most(widest_in_window, width);
    }
    analysis->products = products;
    analysis->fresh_products = fresh_products;
    analysis->worth_saving = worth_saving;
    analysis->most_products = most_products;
    analysis->widest = widest;
    analysis->widest_in_window = widest_in_window;
}

/* Samples pairs of successive rows. In a mesh numbered in order, their middle entries are close. */
static bool is_scattered(const rg_spgemm *spgemm) {
    enum { SAMPLES = 64, CACHED_ENTRIES = 1 << 16, CLOSE = 16 };
    const rg_csr *a = &spgemm->a;
    int votes = 0;
    for (int i = 0; i < SAMPLES && a->rows > 1; i++) {
        int64_t row = 1 + rg_sample(i, a->rows - 1);
        const int64_t *offsets = a->offsets + row;
        /* The columns of a row that is not wanted may never have been written. */
        if (!rg_row_is_wanted(spgemm, row - 1) || !rg_row_is_wanted(spgemm, row) ||
            offsets[-1] == offsets[0] || offsets[0] == offsets[1])
            continue;
        int32_t before = a->columns[(offsets[-1] + offsets[0]) / 2];
        votes += abs(a->columns[(offsets[0] + offsets[1]) / 2] - before) > CLOSE ? 3 : -1;
    }
    return votes >= 0 && spgemm->b.nnz > CACHED_ENTRIES;
}

rg_status rg_cpu_analyse(rg_backend *backend, const rg_spgemm *spgemm, rg_analysis **analysis) {
    rg_status status = RG_OK;
    rg_analysis *made = NULL;
    bool *shifted = NULL;
    *analysis = NULL;
    RG_TRY(rg_host_alloc_zeroed(1, sizeof *made, &made, "the row statistics"));
    RG_CHECK(rg_alloc(backend, spgemm->a.rows, sizeof *made->extents, &made->extents,
                      "the row statistics"));
    RG_CHECK(rg_flag_shifted_rows(backend, spgemm, &shifted));
    measure_rows(rg_threads_for(rg_cpu_threads(backend), spgemm->a.rows + spgemm->a.nnz), spgemm,
                 shifted, made);
    rg_release(backend, shifted);
    made->scattered = is_scattered(spgemm);
    if (made->widest_in_window > 0)
        RG_CHECK(rg_pack_if_it_pays(backend, spgemm, made->fresh_products, &made->packed));
    *analysis = made;
    made = NULL;
done:
    rg_cpu_forget(backend, made);
    return status;
}

rg_status rg_cpu_prepare_saving(rg_backend *backend, const rg_spgemm *spgemm,
                                rg_analysis *analysis) {
    /* Small beside A, since the room is a guess and counts towards the peak. */
    enum { ALWAYS_ALLOWED = 1 << 16 };
    const int64_t most = rg_least(rg_most(ALWAYS_ALLOWED, spgemm->a.nnz / 2), INT32_MAX);
    const int64_t rows = spgemm->a.rows;
    int64_t allowance =
        rg_least(spgemm->spare_bytes, rg_memory_available(backend)) / 4 - RG_ROUNDING_BYTES;
    int64_t room = rg_least(rg_least(analysis->worth_saving, most),
                            allowance / (int64_t)sizeof(int32_t) - rows);
    if (spgemm->mask.offsets || room < rows)
        return RG_OK;
    RG_TRY(rg_alloc(backend, rows + room, sizeof(int32_t), &analysis->saved_at, "saved columns"));
    analysis->saved_columns = analysis->saved_at + rows;
    analysis->saved_room = room;
    return RG_OK;
}

void rg_cpu_forget(rg_backend *backend, rg_analysis *analysis) {
    if (!analysis)
        return;
    rg_packed_release(backend, &analysis->packed);
    rg_release(backend, analysis->saved_at);
    rg_release(backend, analysis->extents);
    free(analysis);
}
