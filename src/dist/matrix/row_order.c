/* Puts entries in row order. Scattering them straight to their rows would miss the cache at every
 * entry, so they go first to a few hundred bands of rows, and from there to their rows. */
#include "dist/matrix/row_block.h"

#include "core/memory.h"

#include <stdlib.h>

enum { FEW_BANDS = 256, MOST_BAND_BITS = 16 };

typedef struct bands {
    int bits, parts; /* a band has 2^bits rows; each of the parts of the input has a thread */
    int64_t count;
    int64_t *next;  /* at [part * count + band]: where that part's next entry of the band goes */
    uint16_t *rows; /* within the band */
    rg_entries entries; /* band after band */
} bands;

static int64_t local_row(const rg_row_block *block, int64_t e) {
    return rg_index_get(block->entries.rows, block->entries.index_bytes, e) - block->first_row;
}

/* Sets the offsets if the entries are in row order already. */
static bool take_as_ordered(rg_row_block *block) {
    const rg_row_block held = *block;
    int64_t row = 0;
    for (int64_t e = 0; e < held.entries.count; e++) {
        int64_t found = local_row(&held, e);
        if (found < row)
            return false;
        while (row < found)
            held.offsets[++row] = e;
    }
    while (row < held.rows)
        held.offsets[++row] = held.entries.count;
    return true;
}

/* Counts a part's entries in each band, or with `move` sends them there. */
static void visit_part(const rg_row_block *block, const bands *banded, int part, bool move) {
    const rg_row_block from = *block;
    const bands to = *banded;
    int64_t *next = to.next + part * to.count;
    int64_t last = rg_share_start(from.entries.count, to.parts, part + 1);
    for (int64_t e = rg_share_start(from.entries.count, to.parts, part); e < last; e++) {
        int64_t row = local_row(&from, e), at = next[row >> to.bits]++;
        if (!move)
            continue;
        to.rows[at] = (uint16_t)(row & ((1 << to.bits) - 1));
        rg_copy_item(to.entries.columns, at, from.entries.columns, e, from.entries.index_bytes);
        rg_copy_item(to.entries.values, at, from.entries.values, e, from.entries.value_bytes);
    }
}

static void fill_bands(const rg_row_block *block, const bands *banded) {
#pragma omp parallel for num_threads(banded->parts)
    for (int part = 0; part < banded->parts; part++)
        visit_part(block, banded, part, false);
    int64_t start = 0;
    for (int64_t band = 0; band < banded->count; band++)
        for (int part = 0; part < banded->parts; part++) {
            int64_t *next = &banded->next[part * banded->count + band], entries = *next;
            *next = start;
            start += entries;
        }
#pragma omp parallel for num_threads(banded->parts)
    for (int part = 0; part < banded->parts; part++)
        visit_part(block, banded, part, true);
}

/* Moves a band back into the block. The offset after each row serves as its count, then as its
 * cursor, and so ends up right. */
static void empty_band(rg_row_block *block, const bands *banded, int64_t band) {
    const bands from = *banded;
    const rg_entries to = block->entries;
    const int64_t *band_ends = from.next + (from.parts - 1) * from.count;
    int64_t begin = band > 0 ? band_ends[band - 1] : 0, end = band_ends[band];
    int64_t rows = rg_least(INT64_C(1) << from.bits, block->rows - (band << from.bits));
    int64_t *next = block->offsets + (band << from.bits) + 1;
    memset(next, 0, (size_t)rows * sizeof *next);
    for (int64_t e = begin; e < end; e++)
        next[from.rows[e]]++;
    for (int64_t row = 0, start = begin; row < rows; row++) {
        int64_t length = next[row];
        next[row] = start;
        start += length;
    }
    for (int64_t e = begin; e < end; e++) {
        int64_t at = next[from.rows[e]]++;
        rg_copy_item(to.columns, at, from.entries.columns, e, to.index_bytes);
        rg_copy_item(to.values, at, from.entries.values, e, to.value_bytes);
    }
}

rg_status rg_row_block_order(rg_row_block *block, int threads) {
    if (take_as_ordered(block))
        return RG_OK;
    int64_t count = block->entries.count;
    bands banded = {.parts = count > RG_THREADED_ENTRIES ? threads : 1,
                    .entries = rg_entries_for(&block->shape)};
    while (banded.bits < MOST_BAND_BITS && block->rows >> banded.bits > FEW_BANDS)
        banded.bits++;
    banded.count = ((block->rows - 1) >> banded.bits) + 1;
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc_zeroed(banded.parts * banded.count, sizeof *banded.next, &banded.next,
                                  "ordering the entries"));
    RG_CHECK(rg_host_alloc(count, sizeof *banded.rows, &banded.rows, "ordering the entries"));
    RG_CHECK(rg_entries_alloc_compressed(&banded.entries, count));
    rg_prefer_huge_pages(banded.rows, (size_t)count * sizeof *banded.rows);
    fill_bands(block, &banded);
#pragma omp parallel for num_threads(banded.parts) schedule(dynamic)
    for (int64_t band = 0; band < banded.count; band++)
        empty_band(block, &banded, band);
done:
    free(banded.next);
    free(banded.rows);
    rg_entries_release(&banded.entries);
    return status;
}
