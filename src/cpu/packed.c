#include "cpu/packed.h"

#include "core/memory.h"
#include "cpu/cpu.h"

enum { SAMPLES = 256, LEAST_REUSE = 6 };
static const double least_density = 2;

static int64_t words_in_row(const rg_csr *b, int64_t row) {
    const int64_t begin = b->offsets[row], end = b->offsets[row + 1];
    int32_t words = end > begin;
#pragma omp simd reduction(+ : words)
    for (int64_t at = begin + 1; at < end; at++)
        words += (b->columns[at] ^ b->columns[at - 1]) >= 64;
    return words;
}

/* Looks at the rows of B that a sample of the entries of A names. */
static double sample_density(const rg_spgemm *spgemm) {
    const rg_csr *a = &spgemm->a, *b = &spgemm->b;
    int64_t entries = 0, words = 0;
    for (int i = 0; i < rg_least(SAMPLES, a->nnz); i++) {
        int64_t entry = a->offsets[0] + rg_sample(i, a->nnz);
        int64_t row = (int64_t)a->columns[entry] - spgemm->b_first_row;
        if (row < 0 || row >= b->rows) /* the entry is in a row of another class */
            continue;
        entries += b->offsets[row + 1] - b->offsets[row];
        words += words_in_row(b, row);
    }
    return words > 0 ? (double)entries / (double)words : 0;
}

static void pack_row(const rg_csr *b, int64_t row, const rg_packed *packed) {
    int64_t to = packed->offsets[row] - 1;
    int32_t previous = -1;
    uint64_t mask = 0;
    for (int64_t at = b->offsets[row], end = b->offsets[row + 1]; at < end; at++) {
        uint32_t column = (uint32_t)b->columns[at];
        int32_t word = (int32_t)(column / 64);
        uint64_t starts_word = word != previous;
        to += (int64_t)starts_word;
        mask = (mask & (starts_word - 1)) | UINT64_C(1) << (column % 64);
        packed->words[to] = previous = word;
        packed->masks[to] = mask;
    }
}

static rg_status pack(rg_backend *backend, const rg_csr *b, int64_t allowance, rg_packed *packed) {
    const char *what = "the packed pattern of B";
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): the pragmas read it */
    const int threads = rg_threads_for(rg_cpu_threads(backend), b->nnz);
    int64_t words = 0;
    packed->bytes = (b->rows + 1) * (int64_t)sizeof *packed->offsets + RG_ROUNDING_BYTES;
    if (packed->bytes > allowance)
        return RG_OK;
    RG_TRY(rg_alloc(backend, b->rows + 1, sizeof *packed->offsets, &packed->offsets, what));
#pragma omp parallel for num_threads(threads)
    for (int64_t row = 0; row < b->rows; row++)
        packed->offsets[row] = words_in_row(b, row);
    RG_TRY(backend->rows->scan(backend, packed->offsets, b->rows, &words));

    packed->bytes += words * (int64_t)(sizeof *packed->words + sizeof *packed->masks);
    if (packed->bytes > allowance)
        return RG_OK;
    RG_TRY(rg_alloc(backend, words, sizeof *packed->words, &packed->words, what));
    RG_TRY(rg_alloc(backend, words, sizeof *packed->masks, &packed->masks, what));
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, b->rows))
    for (int64_t row = 0; row < b->rows; row++)
        pack_row(b, row, packed);
    return RG_OK;
}

rg_status rg_pack_if_it_pays(rg_backend *backend, const rg_spgemm *spgemm, int64_t products,
                             rg_packed *packed) {
    *packed = (rg_packed){0};
    if (products / LEAST_REUSE < spgemm->b.nnz + spgemm->b.rows)
        return RG_OK;
    packed->density = sample_density(spgemm);
    if (packed->density < least_density)
        return RG_OK;
    int64_t allowance = rg_least(spgemm->spare_bytes, rg_memory_available(backend)) / 2;
    rg_status status = pack(backend, &spgemm->b, allowance, packed);
    if (!packed->masks)
        rg_packed_release(backend, packed);
    return status;
}

void rg_packed_release(rg_backend *backend, rg_packed *packed) {
    rg_release(backend, packed->masks);
    rg_release(backend, packed->words);
    rg_release(backend, packed->offsets);
    *packed = (rg_packed){0};
}

/* Entries of A take turns to mark the window's bits and `second`, which may be those too. */
RG_INLINE int64_t mark(bool list, const rg_packed *packed, const rg_terms *terms,
                       const rg_window *window, uint64_t *second) {
    const rg_packed b = *packed;
    const rg_csr arrays = {
        .rows = terms->spgemm->b.rows, .offsets = b.offsets, .columns = b.words, .values = b.masks};
    const int32_t *a_columns = terms->spgemm->a.columns, first_word = window->base / 64;
    const int64_t first_row = terms->spgemm->b_first_row, end = terms->end;
    const int64_t prefetch_end = terms->prefetch_end, *offsets = b.offsets - first_row;
    uint64_t *bits = window->bits - first_word, *other = second - first_word;
    int32_t *words = window->words;
    RG_KEEP_AS_COMPUTED(offsets);
    RG_KEEP_AS_COMPUTED(bits);
    RG_KEEP_AS_COMPUTED(other);
    int64_t listed = 0;
    for (int64_t entry = terms->begin; entry < end; entry++) {
        const int64_t *row = offsets + a_columns[entry];
        if (entry < prefetch_end)
            rg_prefetch_row(a_columns + entry, first_row, &arrays, sizeof *b.masks);
        for (int64_t at = row[0], row_end = row[1]; at < row_end; at++) {
            int32_t word = b.words[at];
            uint64_t before = bits[word];
            bits[word] = before | b.masks[at];
            if (list) {
                words[listed] = word - first_word;
                listed += before == 0;
            }
        }
        uint64_t *used = bits;
        bits = list ? bits : other;
        other = used;
    }
    return listed;
}

/* Marks in one word wait for each other, so a narrow window borrows its flags as a second bitmap.
 */
void rg_packed_mark(const rg_packed *packed, const rg_terms *terms, const rg_window *window,
                    int64_t words) {
    const bool doubled = words <= rg_least(terms->end - terms->begin, RG_WIDEST_FLAGGED / 64);
    uint64_t *second = doubled ? (void *)window->flags : window->bits;
    mark(false, packed, terms, window, second);
    for (int64_t word = 0; doubled && word < words; word++) {
        window->bits[word] |= second[word];
        second[word] = 0;
    }
}

int64_t rg_packed_list(const rg_packed *packed, const rg_terms *terms, const rg_window *window) {
    return mark(true, packed, terms, window, window->bits);
}
