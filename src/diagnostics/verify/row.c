/* Compares one row of the product with what was expected. */
#include "diagnostics/verify/expect.h"

#include <inttypes.h>
#include <math.h>

typedef struct row_view {
    int64_t number; /* global */
    int64_t begin, end;
    const rg_csr *block;
    const int64_t *global_columns;
} row_view;

static row_view view_of(const rg_chunk *chunk, int64_t row) {
    return (row_view){chunk->first_row + row, chunk->block.offsets[row],
                      chunk->block.offsets[row + 1], &chunk->block, chunk->global_columns};
}

static int64_t column_at(const row_view *row, int64_t at) {
    return row->global_columns ? row->global_columns[row->block->columns[at]]
                               : row->block->columns[at];
}

static rg_number value_at(const rg_arithmetic *arithmetic, const row_view *row, int64_t at) {
    return rg_number_load(arithmetic, arithmetic->type, row->block->values, at);
}

static rg_status wrong_entry(const row_view *row, int64_t column, const char *fault) {
    return rg_fail(RG_WRONG_RESULT, "row %" PRId64 ", column %" PRId64 " %s", row->number, column,
                   fault);
}

static rg_status check_columns(const row_view *row, int64_t cols) {
    int64_t first = row->block->offsets[0];
    if (row->begin < first || row->end < row->begin || row->end > first + row->block->nnz)
        return rg_fail(RG_WRONG_RESULT, "row %" PRId64 " has impossible offsets", row->number);
    int64_t previous = -1;
    for (int64_t at = row->begin; at < row->end; at++) {
        int32_t stored = row->block->columns[at];
        if (stored < 0 || stored >= row->block->cols)
            return wrong_entry(row, stored, "is out of range");
        int64_t column = column_at(row, at);
        if (column >= cols)
            return wrong_entry(row, column, "is out of range");
        if (column <= previous)
            return wrong_entry(row, column, column == previous ? "is repeated" : "is out of order");
        previous = column;
    }
    return RG_OK;
}

static bool place_is_kept(const rg_pruning *pruning, int64_t row, int64_t column) {
    const bool in_part[] = {[RG_PART_ALL] = true,
                            [RG_PART_LOWER] = column <= row,
                            [RG_PART_UPPER] = column >= row,
                            [RG_PART_DIAGONAL] = column == row};
    return in_part[pruning->part] && !(pruning->no_diagonal && column == row);
}

static rg_number times_probe(const rg_arithmetic *arithmetic, const row_view *row) {
    uint64_t integer = 0;
    double real = 0, imaginary = 0;
    if (arithmetic->integer) {
        const uint64_t *values = row->block->values;
        for (int64_t at = row->begin; at < row->end; at++)
            integer += values[at] * rg_probe_integer(column_at(row, at));
        return (rg_number){.integer = integer};
    }
    for (int64_t at = row->begin; at < row->end; at++) {
        rg_number value = rg_floating_load(arithmetic->type, row->block->values, at);
        double x = rg_probe_real(column_at(row, at));
        real += value.real * x;
        imaginary += value.imaginary * x;
    }
    return (rg_number){.real = real, .imaginary = imaginary};
}

rg_status rg_check_row(const rg_expectation *e, const rg_chunk *chunk, int64_t local_row,
                       bool *judged) {
    row_view row = view_of(chunk, local_row);
    RG_TRY(check_columns(&row, e->cols));
    const rg_cell *element = rg_table_find(&e->projection, e->rank, row.number);
    rg_tally expected = element ? element->tally : (rg_tally){0};
    if ((double)(row.end - row.begin) > expected.work)
        return rg_fail(RG_WRONG_RESULT, "row %" PRId64 " has more entries than scalar products",
                       row.number);
    for (int64_t at = row.begin; rg_pruning_tests_places(&e->pruning) && at < row.end; at++)
        if (!place_is_kept(&e->pruning, row.number, column_at(&row, at)))
            return wrong_entry(&row, column_at(&row, at), "is outside the part that is kept");
    if (!e->projects)
        return RG_OK;

    const rg_arithmetic *arithmetic = &e->arithmetic;
    double bound = rg_tally_bound(arithmetic, &expected);
    rg_number found = times_probe(arithmetic, &row);
    bool finite = rg_number_is_finite(arithmetic, expected.value);
    *judged = finite && rg_tally_can_judge(arithmetic, &expected, !e->chain);
    if (isinf(bound) || (finite ? rg_tally_allows(arithmetic, &expected, found)
                                : !rg_number_is_finite(arithmetic, found)))
        return RG_OK;
    char texts[2][RG_NUMBER_TEXT_BYTES];
    return rg_fail(RG_WRONG_RESULT,
                   "row %" PRId64 " of C.x is %s and of A.(B.x) is %s; rounding explains %.2g",
                   row.number, rg_number_text(arithmetic, found, texts[0]),
                   rg_number_text(arithmetic, expected.value, texts[1]), bound);
}

/* Where the magnitude by which a kernel ranks a value must lie. NaN counts as infinite. */
typedef struct size_range {
    long double least, most;
} size_range;

static size_range size_of(const rg_arithmetic *arithmetic, rg_number value, double error) {
    if (!rg_number_is_finite(arithmetic, value))
        return (size_range){isinf(error) ? 0 : INFINITY, INFINITY};
    long double size = rg_number_modulus(arithmetic, value), doubt = error;
    if (arithmetic->is_complex)
        doubt += 4 * arithmetic->epsilon * size + arithmetic->tiniest;
    return (size_range){size - doubt, size + doubt > arithmetic->largest ? INFINITY : size + doubt};
}

/* As size_of, but for the signed value, which is not complex. */
static size_range signed_size_of(const rg_arithmetic *arithmetic, rg_number value, double error) {
    if (isinf(error))
        return (size_range){-INFINITY, INFINITY};
    if (arithmetic->integer) {
        long double exact = arithmetic->type == RG_I64 ? (long double)(int64_t)value.integer
                                                       : (long double)value.integer;
        return (size_range){exact, exact};
    }
    long double real = isnan(value.real) ? INFINITY : value.real;
    long double doubt = isfinite(real) ? error : 0;
    return (size_range){real - doubt, real + doubt};
}

/* Where the number that top-k ranks a value by must lie. */
static size_range rank_of(const rg_expectation *e, rg_number value, double error) {
    if (e->pruning.keep == RG_KEEP_MAGNITUDE)
        return size_of(&e->arithmetic, value, error);
    size_range size = signed_size_of(&e->arithmetic, value, error);
    bool is_nan = !e->arithmetic.integer && isnan(value.real);
    return e->pruning.keep == RG_KEEP_LARGEST || is_nan ? size
                                                        : (size_range){-size.most, -size.least};
}

/* The stored entry that top-k ranks last: the lowest, and of equals the one furthest right. */
typedef struct weakest_entry {
    long double rank;
    int64_t column;
} weakest_entry;

static rg_status check_survivors(const rg_expectation *e, const row_view *row,
                                 weakest_entry *weakest) {
    const rg_pruning *pruning = &e->pruning;
    if (pruning->top_k > 0 && row->end - row->begin > pruning->top_k)
        return rg_fail(RG_WRONG_RESULT, "row %" PRId64 " has more entries than top-k keeps",
                       row->number);
    for (int64_t at = row->begin; at < row->end; at++) {
        rg_number value = value_at(&e->arithmetic, row, at);
        long double size = size_of(&e->arithmetic, value, 0).most, rank = rank_of(e, value, 0).most;
        if (pruning->drop && size <= pruning->tolerance && isfinite(size))
            return wrong_entry(row, column_at(row, at), "should have been dropped");
        if (pruning->at_least && signed_size_of(&e->arithmetic, value, 0).most < pruning->least)
            return wrong_entry(row, column_at(row, at), "is below at-least");
        if (rank <= weakest->rank)
            *weakest = (weakest_entry){rank, column_at(row, at)};
    }
    return RG_OK;
}

static bool may_be_pruned(const rg_expectation *e, const row_view *row, const rg_cell *entry,
                          const weakest_entry *weakest) {
    const rg_arithmetic *arithmetic = &e->arithmetic;
    const rg_pruning *pruning = &e->pruning;
    rg_number value = entry->tally.value;
    double error = rg_tally_bound(arithmetic, &entry->tally);
    if (!place_is_kept(pruning, row->number, entry->index) ||
        (pruning->drop && size_of(arithmetic, value, error).least <= pruning->tolerance) ||
        (pruning->at_least && signed_size_of(arithmetic, value, error).least < pruning->least))
        return true;
    if (pruning->top_k == 0 || row->end - row->begin < pruning->top_k)
        return false;
    long double rank = rank_of(e, value, error).least;
    return rank < weakest->rank ||
           (rank == weakest->rank && (isinf(rank) || entry->index > weakest->column));
}

static rg_status compare_value(const rg_arithmetic *arithmetic, const row_view *row, int64_t at,
                               const rg_cell *entry) {
    rg_number found = value_at(arithmetic, row, at);
    if (rg_tally_allows(arithmetic, &entry->tally, found))
        return RG_OK;
    char texts[2][RG_NUMBER_TEXT_BYTES];
    return rg_fail(RG_WRONG_RESULT, "row %" PRId64 ", column %" PRId64 " is %s and should be %s",
                   row->number, entry->index, rg_number_text(arithmetic, found, texts[0]),
                   rg_number_text(arithmetic, entry->tally.value, texts[1]));
}

rg_status rg_compare_row(const rg_expectation *e, const rg_chunk *chunk, int64_t local_row,
                         const rg_cell *entries, int64_t count, bool *judged) {
    row_view row = view_of(chunk, local_row);
    weakest_entry weakest = {INFINITY, -1};
    if (rg_prunes(&e->pruning))
        RG_TRY(check_survivors(e, &row, &weakest));
    int64_t at = row.begin;
    *judged = row.begin == row.end;
    for (int64_t i = 0; i < count; i++) {
        const rg_cell *entry = &entries[i];
        int64_t column = at < row.end ? column_at(&row, at) : INT64_MAX;
        if (column < entry->index)
            break;
        *judged = *judged || (column == entry->index &&
                              rg_tally_can_judge(&e->arithmetic, &entry->tally, true));
        if (column == entry->index)
            RG_TRY(compare_value(&e->arithmetic, &row, at++, entry));
        else if (!may_be_pruned(e, &row, entry, &weakest))
            return wrong_entry(&row, entry->index, "is missing");
    }
    return at == row.end ? RG_OK : wrong_entry(&row, column_at(&row, at), "should not be stored");
}
