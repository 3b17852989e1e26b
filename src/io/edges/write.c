/* Writes lines of names, with commas if the file's name ends in .csv, and else with tabs: an edge
 * list has a line for each entry, and a list of clusters one for each row. */
#include "io/edges/edges.h"

#include "core/memory.h"
#include "io/edges/line.h"
#include "io/name.h"
#include "io/text/decimal.h"
#include "io/text/write.h"

#include <inttypes.h>

/* For a name that is all quotes. */
enum { LONGEST_FIELD = 2 * RG_LONGEST_NAME + 3 };

static bool needs_quotes(const char *name, size_t length, char separator) {
    return strpbrk(name, separator == ',' ? ",;\t\"" : "\t") || strchr("#%\",; ", *name) ||
           name[length - 1] == ' ' || strncmp(name, "\xc2\xa0", 2) == 0 ||
           (length > 1 && strcmp(name + length - 2, "\xc2\xa0") == 0);
}

/* Adds a name as the field that reads back as that name. */
static rg_status add_field(const char *name, char separator, rg_names *fields) {
    char field[LONGEST_FIELD], *end = field;
    size_t length = strlen(name);
    bool writable = length > 0 && length < RG_LONGEST_NAME;
    for (size_t i = 0; i < length; i++)
        writable &= (unsigned char)name[i] >= ' ' || name[i] == '\t';
    if (!writable)
        return rg_fail(RG_BAD_INPUT,
                       "a line of names cannot hold one that is empty, has a line break or other "
                       "control character, or has %d bytes or more; write .h5 or .h5ad",
                       RG_LONGEST_NAME);
    bool quoted = needs_quotes(name, length, separator);
    if (quoted)
        *end++ = '"';
    if (separator == ',' && rg_is_formula(name, (int)length))
        *end++ = '\'';
    for (; *name; *end++ = *name++)
        if (quoted && *name == '"')
            *end++ = '"';
    if (quoted)
        *end++ = '"';
    return rg_names_add(fields, field, (size_t)(end - field));
}

/* Collective. Gets some of an axis's names as fields, unless they are only its numbers. */
static rg_status prepare_fields(rg_writer *writer, const rg_axis *axis, int64_t first,
                                int64_t count, rg_names *fields) {
    rg_names names = {0};
    int64_t longest = RG_DECIMAL_BYTES;
    rg_status status = RG_OK;
    if (rg_axis_named(axis) && !axis->numbered)
        status = rg_axis_get(writer->team, RG_OK, axis, NULL, first, count, &names, NULL);
    for (int64_t i = 0; i < names.count && status == RG_OK; i++) {
        int64_t before = fields->bytes;
        status = add_field(rg_name_at(&names, i), writer->separator, fields);
        longest = rg_most(longest, fields->bytes - before);
    }
    writer->line_bytes += longest + 1;
    rg_names_release(&names);
    return rg_agree(writer->team, status);
}

static rg_status print_header(const rg_writer *writer, char **text) {
    const char *header = writer->separator != ',' || writer->format == RG_FORMAT_CLUSTERS ? ""
                         : writer->shape.type == RG_BOOL ? "source,target\n"
                                                         : "source,target,weight\n";
    return rg_host_clone((int64_t)strlen(header) + 1, 1, header, text, "the header");
}

static char *print_name(const rg_names *fields, int64_t first, int64_t index, char *text) {
    return fields->count > 0 ? stpcpy(text, rg_name_at(fields, index - first))
                             : rg_print_unsigned(text, (uint64_t)index);
}

static char *print_line(const rg_writer *writer, const rg_chunk *chunk, int64_t row, int64_t entry,
                        char *text) {
    text = print_name(&writer->row_fields, writer->first_row, row, text);
    *text++ = writer->separator;
    text = print_name(&writer->column_fields, 0, rg_chunk_column(chunk, entry), text);
    text = rg_print_value(text, writer->separator, writer->shape.type, chunk->block.values, entry);
    *text++ = '\n';
    return text;
}

static char *print_member(const rg_writer *writer, const rg_chunk *chunk, int64_t row,
                          int64_t entry, char *text) {
    bool last = entry + 1 == chunk->block.offsets[row - chunk->first_row + 1];
    text = print_name(&writer->column_fields, 0, rg_chunk_column(chunk, entry), text);
    *text++ = (char)(last ? '\n' : writer->separator);
    return text;
}

/* Rows arrive on a thread that cannot ask other ranks, so each rank holds every column's name. */
static rg_status begin(rg_writer *writer) {
    bool edges = writer->format == RG_FORMAT_EDGES;
    if (edges && rg_type_is_complex(writer->shape.type))
        return rg_fail(RG_BAD_INPUT, "an edge list cannot hold complex values; write .h5 or .mtx");
    writer->separator = rg_ends_packed_with(writer->name, ".csv") ? ',' : '\t';
    writer->line_bytes = RG_DECIMAL_BYTES + 2;
    if (edges)
        RG_TRY(prepare_fields(writer, writer->axes.rows, writer->first_row, writer->local_rows,
                              &writer->row_fields));
    RG_TRY(
        prepare_fields(writer, writer->axes.cols, 0, writer->shape.cols, &writer->column_fields));
    return rg_text_begin(writer, print_header);
}

static rg_status append(rg_writer *writer, const rg_chunk *chunk) {
    return rg_text_append(writer, chunk,
                          writer->format == RG_FORMAT_EDGES ? print_line : print_member,
                          writer->line_bytes);
}

static rg_status finish(rg_writer *writer) {
    return rg_text_finish(writer, print_header);
}

const rg_encoder rg_edges_encoder = {
    .begin = begin, .finish = finish, .append = append, .holds_names = true};
