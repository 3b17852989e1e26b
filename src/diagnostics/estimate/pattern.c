#include "diagnostics/estimate/pattern.h"

#include "core/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char WHAT[] = "the estimate";
static const uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;

enum { EMPTY = -1, LONGEST_GENERATED_ROW = 1 << 25, FEWEST_STRETCHES = 32, HEAVY = 32 };

static rg_status reserve(rg_list *list, int64_t count) {
    if (count <= list->capacity && list->items)
        return RG_OK;
    RG_TRY(rg_host_resize(count + count / 2 + 1, sizeof *list->items, &list->items, WHAT));
    list->capacity = count + count / 2 + 1;
    return RG_OK;
}

rg_status rg_set_reset(rg_set *set, int64_t most) {
    int64_t slots = INT64_C(1) << (64 - __builtin_clzll(2 * (uint64_t)most + 1));
    RG_TRY(reserve(&set->members, most));
    RG_TRY(reserve(&set->table, slots));
    set->members.count = 0;
    set->table.count = slots;
    memset(set->table.items, EMPTY, (size_t)slots * sizeof(int64_t));
    return RG_OK;
}

static int64_t *slot_of(const rg_set *set, int64_t number) {
    uint64_t slots = (uint64_t)set->table.count;
    uint64_t at = (uint64_t)number * GOLDEN_RATIO >> (__builtin_clzll(slots) + 1);
    while (set->table.items[at] != number && set->table.items[at] != EMPTY)
        at = (at + 1) & (slots - 1);
    return &set->table.items[at];
}

bool rg_set_add(rg_set *set, int64_t number) {
    int64_t *slot = slot_of(set, number);
    if (*slot == number)
        return false;
    set->members.items[set->members.count++] = *slot = number;
    return true;
}

bool rg_set_has(const rg_set *set, int64_t number) {
    return *slot_of(set, number) == number;
}

void rg_set_release(rg_set *set) {
    free(set->members.items);
    free(set->table.items);
}

/* Multiples of the golden ratio spread the picks evenly, and follow no period of the matrix. */
rg_stretch rg_stretch_at(const rg_stretches *stretches, int64_t index) {
    if (!stretches->starts)
        return (rg_stretch){index, 1};
    int64_t first = stretches->starts[index], rows = stretches->starts[index + 1] - first;
    uint64_t fraction = ((uint64_t)index + 1) * GOLDEN_RATIO;
    return (rg_stretch){first + (int64_t)((unsigned __int128)fraction * (uint64_t)rows >> 64),
                        (double)rows};
}

static int64_t total_before(const rg_stretches *stretches, const int64_t *totals, int64_t row) {
    const int64_t *starts = stretches->starts;
    if (!starts)
        return totals[row];
    int64_t i = rg_count_below(starts + 1, stretches->count - 1, row + 1);
    return totals[i] + (int64_t)((__int128)(totals[i + 1] - totals[i]) * (row - starts[i]) /
                                 (starts[i + 1] - starts[i]));
}

int64_t rg_total_between(const rg_stretches *stretches, const int64_t *totals, int64_t first,
                         int64_t end) {
    return total_before(stretches, totals, end) - total_before(stretches, totals, first);
}

rg_pattern rg_pattern_of_matrix(const rg_matrix *matrix) {
    return (rg_pattern){matrix->rows, matrix->cols,
                        (double)matrix->block.nnz / (double)rg_most(matrix->rows, 1),
                        .block = matrix->block, .global_columns = matrix->global_columns};
}

rg_pattern rg_pattern_of_generator(const rg_generator *generator) {
    return (rg_pattern){generator->rows, generator->cols, generator->kind->mean_length(generator),
                        .generator = *generator};
}

int64_t rg_pattern_length(const rg_pattern *pattern, int64_t row) {
    const rg_generator *generator = &pattern->generator;
    return generator->kind ? generator->kind->length(generator, row)
                           : pattern->block.offsets[row + 1] - pattern->block.offsets[row];
}

static rg_status generate_row(const rg_generator *generator, int64_t row, rg_list *columns) {
    if (columns->count > LONGEST_GENERATED_ROW)
        return rg_fail(RG_UNSUPPORTED,
                       "a generated row or column has %" PRId64
                       " entries, and an estimate takes at most %d",
                       columns->count, LONGEST_GENERATED_ROW);
    RG_TRY(reserve(columns, 2 * columns->count));
    void *unused_values = columns->items + columns->count;
    generator->kind->fill(generator, row, columns->count, columns->items, unused_values);
    return RG_OK;
}

rg_status rg_pattern_row(const rg_pattern *pattern, int64_t row, int64_t most, rg_list *columns) {
    const rg_generator_kind *kind = pattern->generator.kind;
    int64_t length = rg_pattern_length(pattern, row);
    columns->count = kind && kind->draws ? rg_least(length, most) : length;
    if (kind)
        return generate_row(&pattern->generator, row, columns);
    RG_TRY(reserve(columns, length));
    const int32_t *from = pattern->block.columns + pattern->block.offsets[row];
    for (int64_t i = 0; i < length; i++)
        columns->items[i] = pattern->global_columns ? pattern->global_columns[from[i]] : from[i];
    return RG_OK;
}

/* Halves a stretch while the rows at its ends say that it is heavy. */
static int64_t stretch_length(const rg_pattern *pattern, int64_t first, int64_t width) {
    double heavy = HEAVY * (double)width * (pattern->mean_length + 1);
    double first_length = (double)rg_pattern_length(pattern, first) + 1;
    int64_t rows = rg_least(first % width ? first & -first : width, pattern->rows - first);
    while (rows > 1 && (double)rows * first_length > heavy &&
           (double)rows *
                   sqrt(first_length * (double)(rg_pattern_length(pattern, first + rows - 1) + 1)) >
               heavy / 2)
        rows /= 2;
    return rows;
}

rg_status rg_pattern_stretches(const rg_pattern *pattern, double wanted, rg_stretches *stretches) {
    double mean_width = (double)pattern->rows / fmax(wanted, FEWEST_STRETCHES);
    *stretches = (rg_stretches){.count = pattern->rows};
    if (mean_width < 2)
        return RG_OK;
    int64_t width = INT64_C(1) << ilogb(mean_width);
    rg_list starts = {0};
    for (int64_t first = 0;; first += stretch_length(pattern, first, width)) {
        RG_TRY(reserve(&starts, starts.count + 1));
        starts.items[starts.count] = first;
        *stretches = (rg_stretches){starts.count++, starts.items};
        if (first == pattern->rows)
            return RG_OK;
    }
}

/* The entries grow as a power of the products, which the two halves of those taken show. */
rg_status rg_pattern_unite(const rg_pattern *pattern, rg_list rows, double scale, int64_t most,
                           rg_union *result) {
    double products = 0, taken = 0, early_taken = 0, early_entries = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < rows.count; i++) {
        products += (double)rg_pattern_length(pattern, rows.items[i]);
        if (taken < (double)most || count < 2) {
            taken = products;
            count++;
        }
    }
    rg_set *columns = &result->columns;
    RG_TRY(rg_set_reset(columns, (int64_t)fmin(taken, (double)pattern->cols)));
    double so_far = 0;
    for (int64_t i = 0; i < count; i++) {
        RG_TRY(rg_pattern_row(pattern, rows.items[i], INT64_MAX, &result->scratch));
        for (int64_t e = 0; e < result->scratch.count; e++)
            (void)rg_set_add(columns, result->scratch.items[e]);
        so_far += (double)result->scratch.count;
        if (2 * early_taken < taken && so_far < taken) {
            early_taken = so_far;
            early_entries = (double)columns->members.count;
        }
    }
    double entries = (double)columns->members.count;
    double power = early_taken > 0 ? log(entries / early_entries) / log(taken / early_taken) : 1;
    result->products = scale * products;
    result->entries = entries * pow(result->products / fmax(taken, 1), fmin(power, 1));
    result->entries = fmin(result->entries, (double)pattern->cols);
    return RG_OK;
}

void rg_union_release(rg_union *united) {
    rg_set_release(&united->columns);
    free(united->scratch.items);
}
