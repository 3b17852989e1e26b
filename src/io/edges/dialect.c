#include "io/edges/dialect.h"

#include "core/arrays.h"
#include "io/text/ascii.h"
#include "io/text/decimal.h"

#include <inttypes.h>

enum { MOST_COLUMNS = 64 };

/* The next line of the sample that is not idle, or its end. */
static const char *next_edge(rg_lines sample, const char *line) {
    do
        line = rg_next_line(line);
    while (line < sample.end && rg_is_idle_line(line));
    return line;
}

/* Returns how many fields a line has, less any empty ones at its end, or -1. */
static int split(const char *at, char separator, rg_field *fields) {
    int count = 0;
    for (int column = 0; !rg_is_line_end(*at) && column < MOST_COLUMNS; column++) {
        if (!(at = rg_take_field(at, separator, &fields[column])))
            return -1;
        count = fields[column].length > 0 ? column + 1 : count;
    }
    return count;
}

static bool is_digits(rg_field field) {
    return field.length > 0 && (int)strspn(field.text, "0123456789") >= field.length;
}

/* Between blanks, "a b 1,5" has a decimal comma, and is not the names "a b 1" and "5". In
 * "Patient 1,Patient 2,5" an earlier comma shows that it is none. */
static bool has_decimal_comma(const char *line) {
    rg_field fields[MOST_COLUMNS];
    return split(line, ' ', fields) == 3 && rg_is_digit(fields[2].text[fields[2].length - 1]) &&
           (int)strspn(fields[2].text, "0123456789+-.,eE") >= fields[2].length &&
           !memchr(line, ',', (size_t)(fields[2].text - line));
}

/* The first of those that split the most lines. */
static char choose_separator(rg_lines sample) {
    rg_field fields[MOST_COLUMNS];
    bool may_be_blanks = split(sample.at, ' ', fields) > 1;
    char best = ' ';
    int64_t most = 0;
    for (const char *separator = "\t;, "; *separator; separator++) {
        int64_t lines = 0;
        for (const char *line = sample.at; line < sample.end; line = next_edge(sample, line))
            lines += split(line, *separator, fields) > 1 &&
                     (*separator != ',' || !may_be_blanks || !has_decimal_comma(line));
        if (lines > most)
            best = *separator, most = lines;
    }
    return best;
}

/* Whether a field is one of some words, in any letter case and whatever is between its letters. */
static bool is_among(rg_field field, const char *words) {
    char word[32] = " ";
    size_t length = 1;
    for (int i = 0; i < field.length && length + 2 < sizeof word; i++)
        if (!strchr(" _-.:", field.text[i]))
            word[length++] = (char)rg_ascii_lower(field.text[i]);
    word[length] = ' ';
    return length > 1 && strstr(words, word);
}

static int column_among(const rg_field *fields, int count, const char *words) {
    for (int column = 0; column < count; column++)
        if (is_among(fields[column], words))
            return column;
    return -1;
}

static const char *const role_words[RG_ROLES] = {
    " source from src sourceid fromid srcid fromnodeid fromnode sourcenode startid ",
    " target to dst dest destination targetid toid dstid tonodeid tonode targetnode endid ",
    " weight weights value score combinedscore count similarity "};

static bool occurs(rg_lines sample, const char *from, rg_field name, char separator) {
    rg_field fields[MOST_COLUMNS];
    for (const char *line = from; line < sample.end; line = next_edge(sample, line))
        for (int i = (int)rg_least(split(line, separator, fields), 2) - 1; i >= 0; i--)
            if (fields[i].length == name.length &&
                memcmp(fields[i].text, name.text, (size_t)name.length) == 0)
                return true;
    return false;
}

/* A bad weight in the first edge must not make that a header. */
static bool is_title(rg_field field) {
    double number = 0;
    int first = rg_ascii_lower(*field.text);
    return ((first >= 'a' && first <= 'z') || (unsigned char)first >= 0x80) &&
           !rg_field_is_number(field, &number) && !is_among(field, " na n/a null none ");
}

/* Two words look like titles if they are like "gene1" and "gene2" and the next names are not, or if
 * the next names are numbers. */
static bool differ_from_next(rg_lines sample, const rg_field *pair, char separator) {
    static const char *const stems = " node vertex id nodeid name gene protein item user ";
    const char *second = next_edge(sample, sample.at);
    rg_field next[MOST_COLUMNS], stem = {pair[0].text, pair[0].length - 1, false};
    if (second == sample.end || split(second, separator, next) < 2)
        return false;
    bool numbered = pair[0].length == pair[1].length && is_among(stem, stems) &&
                    memcmp(stem.text, pair[1].text, (size_t)stem.length) == 0 &&
                    strncmp(stem.text, next[0].text, (size_t)stem.length) != 0;
    return numbered || (is_digits(next[0]) && is_digits(next[1]));
}

/* For titles that are not the usual words. A header's are not names further on. */
static bool seems_a_header(rg_lines sample, const rg_field *fields, int count, char separator) {
    const char *second = next_edge(sample, sample.at);
    for (int i = 0; i < 2; i++)
        if (is_digits(fields[i]) || occurs(sample, second, fields[i], separator))
            return false;
    return count == 3 ? is_title(fields[2])
                      : count == 2 && differ_from_next(sample, fields, separator);
}

/* Sets the columns from the first line, and returns whether that is a header. */
static bool take_header(const rg_text_share *text, rg_lines sample, rg_dialect *dialect) {
    rg_field fields[MOST_COLUMNS];
    int count = split(sample.at, dialect->separator, fields), named[RG_ROLES];
    /* pandas and R start with a column of row numbers, which has no title. */
    int first = count > 2 && fields[0].length == 0, titled = count - first;
    double number = 0;
    for (int role = 0; role < RG_ROLES; role++)
        named[role] = column_among(fields, count, role_words[role]);
    bool weighted = titled > 2 && rg_field_is_number(fields[first + 2], &number);
    if (named[RG_SOURCE] >= 0 && named[RG_TARGET] >= 0 && !weighted) {
        if (named[RG_WEIGHT] < 0 && titled == 3)
            named[RG_WEIGHT] = 3 * first + 3 - named[RG_SOURCE] - named[RG_TARGET];
        if (titled > 3)
            rg_warn(text->team, "%.900s: of its %d columns, only the source%s are read", text->file,
                    titled,
                    named[RG_WEIGHT] < 0 ? " and the target" : ", the target and the weight");
        *dialect = (rg_dialect){dialect->separator, count, {named[0], named[1], named[2]}};
        return true;
    }
    bool sure = !weighted && ((titled == 3 && named[RG_WEIGHT] == first + 2) ||
                              (first && titled < 4 && is_title(fields[count - 1])));
    if (!sure && (count < 2 || !seems_a_header(sample, fields, count, dialect->separator)))
        return false;
    if (!sure)
        rg_warn(text->team,
                "%.900s: line %" PRId64 " is taken for a header; to be plain, call the columns "
                "source, target and weight",
                text->file, sample.passed + 1);
    *dialect =
        (rg_dialect){dialect->separator, count, {first, first + 1, titled == 3 ? first + 2 : -1}};
    return true;
}

/* Fails if a field is not a whole number. */
static bool read_sizes(const rg_field *fields, int count, uint64_t *sizes) {
    for (int i = 0; i < count; i++) {
        rg_whole whole;
        if (rg_parse_whole(fields[i].text, &whole) != fields[i].text + fields[i].length ||
            whole.negative || whole.magnitude > INT64_MAX)
            return false;
        sizes[i] = whole.magnitude;
    }
    return true;
}

rg_status rg_refuse_sizes(const rg_edge_preamble *preamble) {
    return rg_fail(RG_BAD_INPUT,
                   "line %" PRId64 " looks like the sizes of a Matrix Market file that has no "
                   "banner; add a first line like \"%%%%MatrixMarket matrix coordinate real "
                   "general\" or, if this is an edge list, the header \"source\", \"target\", "
                   "\"weight\"",
                   preamble->first_line);
}

/* Matrix Market's sizes bound the indices that follow. Only the count of lines, which is known at
 * the end, tells three sizes from an edge if those lines have three fields too. */
static rg_status look_for_sizes(rg_lines sample, rg_edge_preamble *preamble) {
    rg_field fields[MOST_COLUMNS];
    uint64_t sizes[3], indices[2];
    int count = split(sample.at, preamble->dialect.separator, fields);
    int64_t lines = 0, like_edges = 0, with_indices = 0, like_values = 0;
    if (count < 2 || count > 3 || !read_sizes(fields, count, sizes) || !sizes[0] || !sizes[1])
        return RG_OK;
    for (const char *line = sample.at; (line = next_edge(sample, line)) < sample.end; lines++) {
        int found = split(line, preamble->dialect.separator, fields);
        bool whole = found >= 2 && read_sizes(fields, 2, indices);
        double value = 0;
        with_indices += whole && indices[0] <= sizes[0] && indices[1] <= sizes[1];
        like_edges += found == count;
        like_values += !whole && found > 0 && found < 3 && rg_field_is_number(fields[0], &value) &&
                       rg_field_is_number(fields[found - 1], &value);
    }
    if (count == 2)
        return 2 * like_values > lines ? rg_refuse_sizes(preamble) : RG_OK;
    if (with_indices < lines || (lines == 0 && sizes[2] > 0))
        return RG_OK;
    preamble->declared = (int64_t)sizes[2];
    return like_edges == 0 ? rg_refuse_sizes(preamble) : RG_OK;
}

static void pass_line(rg_lines *lines) {
    lines->at = rg_next_line(lines->at);
    lines->passed++;
}

/* Excel may put a line like "sep=;" first. */
static bool names_separator(const char *line) {
    return strncmp(line, "sep=", 4) == 0 && !rg_is_line_end(line[4]) && rg_is_line_end(line[5]);
}

rg_status rg_edges_read_preamble(rg_text_share *text, rg_edge_preamble *preamble) {
    rg_lines *lines = &text->lines;
    if (text->input.foreign)
        return rg_fail(RG_BAD_INPUT, "%s", text->input.foreign);
    if (lines->at < lines->end && strncmp(lines->at, "\xef\xbb\xbf", 3) == 0)
        lines->at += 3;
    while (lines->at < lines->end && (rg_is_idle_line(lines->at) || names_separator(lines->at))) {
        pass_line(lines);
        RG_TRY(rg_text_share_refill(text));
    }
    if (lines->at == lines->end)
        return rg_fail(RG_BAD_INPUT, "the file is empty%s",
                       lines->passed > 0 ? " but for comments and blank lines" : "");
    /* The sample is the same whatever the size of the buffer. */
    RG_TRY(rg_text_gather(&text->input, RG_SAMPLE_BYTES, lines));
    rg_lines sample = {lines->at, lines->at, lines->passed};
    while (sample.end < lines->end && sample.end - sample.at < RG_SAMPLE_BYTES)
        sample.end = rg_next_line(sample.end);
    *preamble =
        (rg_edge_preamble){{choose_separator(sample), RG_ROLES, {RG_SOURCE, RG_TARGET, RG_WEIGHT}},
                           .declared = -1,
                           .first_line = lines->passed + 1};
    if (!take_header(text, sample, &preamble->dialect))
        return look_for_sizes(sample, preamble);
    pass_line(lines);
    return RG_OK;
}
