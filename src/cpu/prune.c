#include "cpu/prune.h"

#include "core/block.h"
#include "cpu/cpu.h"
#include "cpu/shortlist.h"

typedef struct row_view {
    const rg_sieve *sieve;
    int64_t index, doubled_diagonal, length;
    const int32_t *columns;
    const void *values;
} row_view;

RG_INLINE row_view view_of(rg_type type, const rg_sieve *sieve, const rg_csr *c, int64_t index) {
    const int64_t begin = c->offsets[index];
    row_view row = {
        sieve,
        index,
        rg_doubled_diagonal(&sieve->rules, index),
        c->offsets[index + 1] - begin,
        c->columns + begin,
        type == RG_BOOL ? NULL : (const char *)c->values + (size_t)begin * rg_value_bytes(type)};
    while (row.length > 0 && row.columns[row.length - 1] == RG_NO_COLUMN)
        row.length--;
    return row;
}

RG_INLINE bool passes(rg_type type, const row_view *row, int64_t at) {
    return rg_entry_passes(type, row->sieve, row->doubled_diagonal, row->columns[at],
                           rg_load(type, row->values, at));
}

RG_INLINE uint64_t key_at(rg_type type, const row_view *row, int64_t at) {
    return rg_rank_key(type, row->sieve->rules.keep, rg_load(type, row->values, at));
}

RG_INLINE int64_t kept_length(rg_type type, rg_sieve sieve, const rg_csr *c, int64_t index) {
    const row_view row = view_of(type, &sieve, c, index);
    const int64_t most = sieve.rules.top_k > 0 ? sieve.rules.top_k : INT64_MAX;
    if (!rg_pruning_tests(&sieve.rules))
        return rg_least(row.length, most);
    int64_t length = 0;
    for (int64_t at = 0; at < row.length && length < most; at++)
        length += passes(type, &row, at);
    return length;
}

/* For a k that is too large for a shortlist: finds the bar a byte at a time, from the highest. */
RG_INLINE rg_bar bar_by_bytes(rg_type type, const row_view *row, int64_t k) {
    rg_bar found = {.ties = k};
    for (int shift = 56; shift >= 0; shift -= 8) {
        int32_t counts[256] = {0}, byte = 255;
        for (int64_t at = 0; at < row->length; at++) {
            uint64_t key = key_at(type, row, at) >> shift;
            counts[key & 255] += key >> 8 == found.key && passes(type, row, at);
        }
        for (; byte > 0 && counts[byte] < found.ties; byte--)
            found.ties -= counts[byte];
        found.key = found.key << 8 | (uint64_t)byte;
    }
    return found;
}

static void copy_shortlisted(rg_type type, const row_view *row, int32_t *columns, void *values) {
    rg_shortlist list;
    rg_shortlist_start(&list, type, row->sieve, row->sieve->rules.top_k, row->index);
    rg_shortlist_offer(&list, row->columns, row->values, row->length);
    rg_shortlist_finish(&list, columns, values);
}

RG_INLINE void prune_row(rg_type type, rg_sieve sieve, const rg_csr *c, int64_t index,
                         const rg_csr *kept) {
    const row_view row = view_of(type, &sieve, c, index);
    const int64_t length = kept->offsets[index + 1] - kept->offsets[index];
    int32_t *columns = kept->columns + kept->offsets[index];
    void *values = rg_item(kept->values, kept->offsets[index], rg_value_bytes(type));
    const bool ranks = length > 0 && length == sieve.rules.top_k && length < row.length;
    if (ranks && length <= RG_MOST_SHORTLISTED) {
        copy_shortlisted(type, &row, columns, values);
        return;
    }
    rg_bar bar = ranks ? bar_by_bytes(type, &row, length) : (rg_bar){0};
    /* Every entry is written, and stays only if `to` moves on. */
    for (int64_t at = 0, to = 0; to < length; at++) {
        columns[to] = row.columns[at];
        rg_copy_item(values, to, row.values, at, rg_value_bytes(type));
        to += passes(type, &row, at) && (!ranks || rg_clears(&bar, key_at(type, &row, at)));
    }
}

rg_status rg_cpu_prune(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept) {
    const char *what = "the pruned rows";
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): the pragmas read it */
    const int threads = rg_threads_for(rg_cpu_threads(backend), c->rows + c->nnz);
    const rg_sieve sieve = rg_sieve_for(type, pruning);
    rg_status status = RG_OK;
    *kept = (rg_csr){.rows = c->rows, .cols = c->cols};
    RG_TRY(rg_alloc(backend, c->rows + 1, sizeof *kept->offsets, &kept->offsets, what));
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, c->rows))
    for (int64_t row = 0; row < c->rows; row++)
        kept->offsets[row] = RG_WITH_TYPE(type, kept_length, sieve, c, row);
    RG_CHECK(backend->rows->scan(backend, kept->offsets, c->rows, &kept->nnz));
    RG_CHECK(rg_csr_alloc_entries(backend, type, kept, what));
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, c->rows))
    for (int64_t row = 0; row < c->rows; row++)
        RG_WITH_TYPE(type, prune_row, sieve, c, row, kept);
done:
    if (status != RG_OK)
        rg_csr_release(backend, kept);
    return status;
}
