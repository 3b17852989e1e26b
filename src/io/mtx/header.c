/* Parses the banner, comments and size line of Matrix Market text. */
#include "io/mtx/mtx.h"

#include "io/text/ascii.h"
#include "io/text/decimal.h"

#include <inttypes.h>
#include <stdio.h>

#define BANNER_EXAMPLE "\"%%MatrixMarket matrix coordinate real general\""

typedef struct keyword {
    const char *word;
    int meaning;
} keyword;

static const keyword objects[] = {{"matrix", false}, {"vector", true}, {0}};
static const keyword formats[] = {{"coordinate", false}, {"array", true}, {0}};
static const keyword fields[] = {
    {"real", RG_F64},    {"double", RG_F64},           {"float", RG_F64},    {"complex", RG_C128},
    {"integer", RG_I64}, {"unsigned-integer", RG_U64}, {"pattern", RG_BOOL}, {0}};
static const keyword symmetries[] = {{"general", RG_GENERAL},
                                     {"symmetric", RG_SYMMETRIC},
                                     {"skew-symmetric", RG_SKEW},
                                     {"hermitian", RG_HERMITIAN},
                                     {0}};

/* Moves past `word`, in any letter case, if it is the next field. */
static bool take_word(const char **at, const char *word) {
    size_t length = strlen(word);
    if (!rg_starts_with(*at, word) || !rg_ends_field(*at + length))
        return false;
    *at = rg_skip_blanks(*at + length);
    return true;
}

static rg_status take_keyword(const char **at, const char *role, const keyword *choices,
                              int *meaning) {
    char known[96] = "";
    for (const keyword *choice = choices; choice->word; choice++) {
        *meaning = choice->meaning;
        if (take_word(at, choice->word))
            return RG_OK;
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", choice->word);
    }
    if (rg_ends_data(**at))
        return rg_fail(RG_BAD_INPUT, "the banner lacks its %s, one of: %s", role, known);
    return rg_fail(RG_BAD_INPUT, "unknown %s \"%s\" in the banner; expected one of: %s", role,
                   rg_quote_field(*at).text, known);
}

static rg_status parse_banner(const char *at, rg_mtx_header *header) {
    int vector = 0, array = 0, type = 0, symmetry = 0;
    RG_TRY(take_keyword(&at, "object", objects, &vector));
    RG_TRY(take_keyword(&at, "format", formats, &array));
    RG_TRY(take_keyword(&at, "field", fields, &type));
    RG_TRY(take_keyword(&at, "symmetry", symmetries, &symmetry));
    if (!rg_ends_data(*at))
        return rg_fail(RG_BAD_INPUT, "unexpected \"%s\" at the end of the banner",
                       rg_quote_field(at).text);
    if (type == RG_BOOL && (array || symmetry == RG_SKEW || symmetry == RG_HERMITIAN))
        return rg_fail(RG_BAD_INPUT, "a pattern has no values, so it cannot be %s",
                       array ? "an array" : symmetries[symmetry].word);
    *header = (rg_mtx_header){.shape = {.type = type, .symmetry = symmetry},
                              .has_banner = true,
                              .array = array,
                              .vector = vector};
    return RG_OK;
}

static rg_status parse_comment(const char *at, rg_mtx_header *header) {
    at = rg_skip_blanks(at + strspn(at, "%"));
    if (!header->has_banner)
        return take_word(&at, "MatrixMarket") ? parse_banner(at, header) : RG_OK;
    if (header->shape.type == RG_I64 && take_word(&at, "GraphBLAS") && take_word(&at, "type") &&
        take_word(&at, "uint64_t"))
        header->shape.type = RG_U64;
    return RG_OK;
}

static rg_status count_array_values(rg_mtx_header *header) {
    const rg_shape *shape = &header->shape;
    if (__builtin_mul_overflow(shape->rows, shape->cols, &header->stored))
        return rg_fail(RG_BAD_INPUT, "an array of %" PRId64 " x %" PRId64 " has over 2^63 values",
                       shape->rows, shape->cols);
    if (shape->symmetry != RG_GENERAL)
        header->stored =
            (header->stored - shape->rows) / 2 + (shape->symmetry == RG_SKEW ? 0 : shape->rows);
    return RG_OK;
}

static rg_status parse_sizes(const char *at, rg_mtx_header *header) {
    static const char *const names[] = {"row count", "column count", "entry count"};
    int64_t *sizes[] = {&header->shape.rows, &header->shape.cols, &header->stored};
    header->shape.cols = 1;
    for (int i = 0; i < 3; i++) {
        if ((i == 1 && header->vector) || (i == 2 && header->array))
            continue;
        if (rg_ends_data(*at))
            return rg_fail(RG_BAD_INPUT, "the size line lacks the %s", names[i]);
        rg_whole size;
        const char *end = rg_parse_whole(at, &size);
        if (!end || !rg_ends_field(end) || size.negative || size.magnitude > INT64_MAX)
            return rg_fail(RG_BAD_INPUT, "the %s \"%s\" is not a whole number from 0 to 2^63 - 1",
                           names[i], rg_quote_field(at).text);
        *sizes[i] = (int64_t)size.magnitude;
        at = rg_skip_blanks(end);
    }
    if (!rg_ends_data(*at))
        return rg_fail(RG_BAD_INPUT, "unexpected \"%s\" at the end of the size line%s",
                       rg_quote_field(at).text,
                       header->array ? "; an array has no entry count" : "");
    RG_TRY(rg_shape_check_symmetry(&header->shape));
    if (header->array)
        RG_TRY(count_array_values(header));
    header->complete = true;
    return RG_OK;
}

rg_status rg_mtx_parse_header(rg_lines *lines, rg_mtx_header *header) {
    for (; lines->at < lines->end && !header->complete; lines->passed++) {
        const char *at = lines->at;
        if (lines->passed == 0 && strncmp(at, "\xef\xbb\xbf", 3) == 0)
            at += 3;
        at = rg_skip_blanks(at);
        if (*at == '%')
            RG_TRY(parse_comment(at, header));
        else if (!rg_is_line_end(*at) && !header->has_banner)
            return rg_fail(RG_BAD_INPUT,
                           "found \"%s\" but no banner; if this is Matrix Market, add a first line "
                           "like %s. If it is "
                           "an edge list, end its name with .edges",
                           rg_quote_field(at).text, BANNER_EXAMPLE);
        else if (!rg_is_line_end(*at))
            RG_TRY(parse_sizes(at, header));
        header->size_line = lines->passed + 1;
        lines->at = rg_next_line(at);
    }
    return RG_OK;
}
