/* Parses the entries of Matrix Market text. */
#include "io/mtx/mtx.h"

#include "io/text/decimal.h"

#include <inttypes.h>
#include <math.h>

/* Each take_ function reads the field at `at` and returns the start of the next, or records the
 * cause and returns NULL. */

static __attribute__((cold)) const char *refuse(const char *at, const char *role,
                                                const char *problem) {
    rg_quote field = rg_quote_field(at);
    if (rg_ends_data(*at))
        rg_fail(RG_BAD_INPUT, "the entry lacks its %s", role);
    else if (strpbrk(field.text, ",;"))
        rg_fail(RG_BAD_INPUT,
                "the %s \"%s\" has a %s; write numbers with a decimal point and no grouping, and "
                "separate fields with spaces",
                role, field.text, strchr(field.text, ';') ? "semicolon" : "comma");
    else
        rg_fail(RG_BAD_INPUT, "the %s \"%s\" %s", role, field.text, problem);
    return NULL;
}

static const char *take_unusual_index(const char *at, const char *role, int64_t limit,
                                      int64_t *index) {
    rg_whole whole;
    const char *end = rg_parse_whole(at, &whole);
    if (!end || !rg_ends_field(end))
        return refuse(at, role, "is not a whole number below 2^63");
    if (whole.negative || whole.magnitude - 1 >= (uint64_t)limit) {
        rg_fail(RG_BAD_INPUT, "the %s %s is out of range 1 to %" PRId64 "%s", role,
                rg_quote_field(at).text, limit,
                whole.magnitude == 0 ? "; Matrix Market counts from 1" : "");
        return NULL;
    }
    *index = (int64_t)whole.magnitude - 1;
    return rg_skip_blanks(end);
}

static inline __attribute__((always_inline)) const char *
take_index(const char *at, const char *role, int64_t limit, int64_t *index) {
    uint64_t number = 0;
    const char *end = rg_scan_digits(at, &number);
    if (number - 1 >= (uint64_t)limit || end - at > 19 || !rg_ends_field(end))
        return take_unusual_index(at, role, limit, index);
    *index = (int64_t)number - 1;
    return rg_skip_blanks(end + (*end == ' '));
}

static inline const char *take_real(const char *at, const char *role, double *value,
                                    rg_mtx_oddities *oddities) {
    const char *end = rg_parse_real(at, value);
    if (!end || !rg_ends_field(end))
        return refuse(at, role, "is not a number");
    if (fabs(*value) >= 1e308) {
        if (isinf(*value) && rg_is_digit(at[strspn(at, "+-.")]))
            return refuse(at, role, "overflows a 64-bit float; write inf if that is what it means");
        oddities->missing_marks |= fabs(*value) == 1e308;
    }
    return rg_skip_blanks(end);
}

static void make_value_real(rg_type type, char *value) {
    uint64_t bits = 0;
    memcpy(&bits, value, sizeof bits);
    double real = type == RG_I64 ? (double)(int64_t)bits : (double)bits;
    memcpy(value, &real, sizeof real);
}

void rg_mtx_make_real(rg_type type, rg_entries *entries) {
    for (int64_t e = 0; e < entries->count; e++)
        make_value_real(type, entries->values + e * sizeof(double));
}

/* Too many digits are no sign of a real file, and reading them as real would lose some. */
static const char *take_fraction(const char *at, rg_type type, rg_entries *entries,
                                 rg_mtx_oddities *oddities) {
    const char *digits = at + (*at == '-' || *at == '+');
    if (rg_is_digit(*digits) && rg_ends_field(digits + strspn(digits, "0123456789")))
        return refuse(at, "value",
                      "is not a 64-bit integer, as the banner says it is; if the values are real, "
                      "change the banner's field to \"real\"");
    if (!oddities->fractions)
        rg_mtx_make_real(type, entries);
    oddities->fractions = true;
    return take_real(at, "value", (double *)entries->values + entries->count, oddities);
}

static const char *take_integer(const char *at, rg_type type, rg_entries *entries,
                                rg_mtx_oddities *oddities) {
    rg_whole whole;
    const char *end = rg_parse_whole(at, &whole);
    if (!end || !rg_ends_field(end))
        return take_fraction(at, type, entries, oddities);
    if (type == RG_U64 && whole.negative)
        return refuse(at, "value", "is negative, but the header says unsigned");
    if (type == RG_I64 && whole.magnitude > (uint64_t)INT64_MAX + whole.negative)
        return refuse(at, "value",
                      "overflows a signed 64-bit integer; change the banner's field to "
                      "\"unsigned-integer\" or \"real\"");
    uint64_t *value = (uint64_t *)entries->values + entries->count;
    *value = whole.negative ? 0 - whole.magnitude : whole.magnitude;
    if (oddities->fractions)
        make_value_real(type, (char *)value);
    return rg_skip_blanks(end);
}

static inline const char *take_value(const char *at, rg_type type, rg_entries *entries,
                                     rg_mtx_oddities *oddities) {
    if (type == RG_BOOL)
        return at;
    if (type == RG_F64)
        return take_real(at, "value", (double *)entries->values + entries->count, oddities);
    if (type != RG_C128)
        return take_integer(at, type, entries, oddities);
    double *parts = (double *)entries->values + 2 * entries->count;
    at = take_real(at, "real part", parts, oddities);
    return at ? take_real(at, "imaginary part", parts + 1, oddities) : NULL;
}

static inline const char *take_entry(const char *at, const rg_mtx_header *header,
                                     rg_entries *entries, rg_mtx_oddities *oddities) {
    int64_t row = 0, column = 0, e = entries->count;
    if (!header->array) {
        at = take_index(at, "row index", header->shape.rows, &row);
        if (at && !header->vector)
            at = take_index(at, "column index", header->shape.cols, &column);
    }
    if (!at || !(at = take_value(at, header->shape.type, entries, oddities)))
        return NULL;
    if (!rg_ends_data(*at)) {
        rg_fail(RG_BAD_INPUT, "the entry has an extra field \"%s\"; the banner says %s",
                rg_quote_field(at).text,
                header->shape.type == RG_BOOL   ? "\"pattern\", which has no values"
                : header->shape.type == RG_C128 ? "that a line has one complex value"
                                                : "that a line has one value");
        return NULL;
    }
    rg_index_set(entries->rows, entries->index_bytes, e, row);
    rg_index_set(entries->columns, entries->index_bytes, e, column);
    entries->count++;
    return at;
}

rg_status rg_mtx_parse_entries(rg_lines *lines, const rg_mtx_header *header, rg_entries *entries,
                               rg_mtx_oddities *oddities) {
    rg_lines rest = *lines;
    rg_entries list = *entries; /* a copy, since another thread's list shares its cache line */
    rg_status status = RG_OK;
    for (; rest.at < rest.end; rest.passed++) {
        const char *at = rg_skip_blanks(rest.at);
        if (!rg_ends_data(*at)) {
            if (list.count == list.capacity)
                RG_CHECK(rg_entries_reserve(&list, list.count + (rest.end - at) / 16 + 1));
            at = take_entry(at, header, &list, oddities);
            RG_CHECK(at ? RG_OK : RG_BAD_INPUT);
        }
        rest.at = rg_next_line(at);
    }
done:
    *lines = rest;
    *entries = list;
    return status;
}

static int64_t first_stored_row(const rg_shape *shape, int64_t column) {
    return shape->symmetry == RG_GENERAL ? 0 : column + (shape->symmetry == RG_SKEW);
}

static int64_t values_before_column(const rg_shape *shape, int64_t column) {
    if (shape->symmetry == RG_GENERAL)
        return column * shape->rows;
    return column * (shape->rows - first_stored_row(shape, 0)) - column * (column - 1) / 2;
}

void rg_mtx_place_entries(const rg_mtx_header *header, int64_t before, bool skip_zeros,
                          rg_entries *entries) {
    const rg_shape *shape = &header->shape;
    int64_t column = 0;
    for (int64_t beyond = shape->cols; beyond - column > 1;) {
        int64_t middle = column + (beyond - column) / 2;
        *(values_before_column(shape, middle) <= before ? &column : &beyond) = middle;
    }
    int64_t row = first_stored_row(shape, column) + (before - values_before_column(shape, column));
    int64_t kept = 0;
    for (int64_t e = 0; e < entries->count; e++, row++) {
        if (row == shape->rows)
            row = first_stored_row(shape, ++column);
        if (skip_zeros && rg_value_is_zero(shape->type, entries->values + e * entries->value_bytes))
            continue;
        rg_index_set(entries->rows, entries->index_bytes, kept, row);
        rg_index_set(entries->columns, entries->index_bytes, kept, column);
        rg_copy_item(entries->values, kept++, entries->values, e, entries->value_bytes);
    }
    entries->count = kept;
}
