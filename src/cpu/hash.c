/* A row in a hash table. A row too long for the table goes in slices, each a range of columns, so
 * that a small table can do any row. */
#include "cpu/row.h"
#include "cpu/sort.h"

#include <string.h>

typedef struct slicer {
    int64_t next, width; /* the columns to try next */
    int64_t found;       /* keys in the slice that the table holds */
    int64_t mask_begin, mask_end;
    int64_t slices;
} slicer;

/* A quarter full where there is room, which keeps probes short. */
static slicer start_row(const rg_row *row, rg_scratch *scratch, int64_t most_keys) {
    int64_t wanted = rg_least(4 * most_keys, scratch->slots);
    scratch->table.log2_slots = 64 - __builtin_clzll((uint64_t)wanted - 1);
    int64_t span = (int64_t)row->extent.last - row->extent.first + 1;
    int64_t table_keys = scratch->slots / 2;
    return (slicer){.next = row->extent.first,
                    .width =
                        most_keys <= table_keys ? span : span * table_keys / most_keys / 2 + 1};
}

/* Fills the table with the next slice; false at the end of the row. */
static bool next_slice(const rg_row *row, const rg_accumulator *accumulator, rg_table *table,
                       slicer *slice) {
    const int64_t slots = INT64_C(1) << table->log2_slots;
    if (slice->next > row->extent.last)
        return false;
    for (;;) {
        table->first = slice->next;
        table->last = rg_least(slice->next + slice->width - 1, row->extent.last);
        memset(table->keys, RG_NO_KEY, (size_t)slots * sizeof *table->keys);
        accumulator->reset(table->sums, slots);
        slice->found = accumulator->add_to_table(&row->terms, table);
        if (slice->found != RG_TABLE_FULL)
            break;
        slice->width = (table->last - table->first + 1) / 2;
    }
    if (slice->found < slots / 4)
        slice->width *= 2;
    slice->next = table->last + 1;
    slice->mask_begin =
        rg_first_at_least(row->mask, slice->mask_end, row->mask_length, table->first);
    slice->mask_end =
        rg_first_at_least(row->mask, slice->mask_begin, row->mask_length, slice->next);
    slice->slices++;
    return true;
}

/* Replaces table->found with the keys that the mask names, in order. */
static int64_t keep_inside_mask(const rg_row *row, const rg_table *table, const slicer *slice) {
    int64_t count = 0;
    for (int64_t at = slice->mask_begin; at < slice->mask_end; at++) {
        int32_t column = row->mask[at];
        table->found[count] = column;
        count += table->keys[rg_table_slot(table->keys, table->log2_slots, column)] == column;
    }
    return count;
}

static int64_t keep_outside_mask(const rg_row *row, const slicer *slice, int32_t *sorted) {
    int64_t count = 0, at = slice->mask_begin;
    for (int64_t i = 0; i < slice->found; i++) {
        while (at < slice->mask_end && row->mask[at] < sorted[i])
            at++;
        if (at == slice->mask_end || row->mask[at] != sorted[i])
            sorted[count++] = sorted[i];
    }
    return count;
}

int64_t rg_hash_count(const rg_row *row, rg_scratch *scratch) {
    slicer slice = start_row(row, scratch, row->extent.products);
    int64_t length = 0;
    while (next_slice(row, rg_pattern_accumulator, &scratch->table, &slice)) {
        int64_t inside = keep_inside_mask(row, &scratch->table, &slice);
        length += row->masked && !row->complement ? inside : slice.found - inside;
    }
    return length;
}

/* Writes the slice's columns after the `written` ones, and returns their number. */
static int64_t write_columns(const rg_row *row, const rg_scratch *scratch, const slicer *slice,
                             int64_t written) {
    const rg_table *table = &scratch->table;
    if (row->columns_known)
        return rg_first_at_least(row->columns, written, row->length, slice->next) - written;
    int32_t *sorted = table->found;
    int64_t count = slice->found;
    if (row->masked && !row->complement)
        count = keep_inside_mask(row, table, slice);
    else
        sorted = rg_put_in_order(sorted, count, table->first, table->last, scratch->spare);
    if (row->complement)
        count = keep_outside_mask(row, slice, sorted);
    memcpy(row->columns + written, sorted, (size_t)count * sizeof *sorted);
    return count;
}

static void take_sums(const rg_row *row, const rg_table *table, const int32_t *columns,
                      int64_t count, int32_t *slots, void *values) {
    for (int64_t i = 0; i < count; i++)
        slots[i] = (int32_t)rg_table_slot(table->keys, table->log2_slots, columns[i]);
    row->accumulator->take(table->sums, 0, slots, count, values);
}

rg_path rg_hash_fill(const rg_row *row, rg_scratch *scratch) {
    rg_table *table = &scratch->table;
    slicer slice = start_row(row, scratch, row->masked ? row->extent.products : row->length);
    int64_t written = 0;
    while (next_slice(row, row->accumulator, table, &slice)) {
        int64_t count = write_columns(row, scratch, &slice, written);
        if (row->values)
            take_sums(row, table, row->columns + written, count, scratch->spare,
                      row->values + written * row->value_bytes);
        written += count;
    }
    return slice.slices > 1 ? RG_PATH_SLICES : RG_PATH_HASH;
}

rg_path rg_hash_shortlist(const rg_row *row, rg_scratch *scratch, rg_shortlist *list) {
    rg_table *table = &scratch->table;
    slicer slice = start_row(row, scratch, row->extent.products);
    while (next_slice(row, row->accumulator, table, &slice)) {
        const int32_t *sorted =
            rg_put_in_order(table->found, slice.found, table->first, table->last, scratch->spare);
        for (int64_t done = 0; done < slice.found; done += RG_OFFERED_AT_ONCE) {
            int32_t slots[RG_OFFERED_AT_ONCE];
            double values[2 * RG_OFFERED_AT_ONCE];
            int64_t count = rg_least(RG_OFFERED_AT_ONCE, slice.found - done);
            take_sums(row, table, sorted + done, count, slots, values);
            rg_shortlist_offer(list, sorted + done, values, count);
        }
    }
    return RG_PATH_BEST_HASH;
}
