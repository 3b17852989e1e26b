/* Reads a Matrix Market file. Entries go to their owners a buffer at a time. */
#include "io/mtx/mtx.h"

#include "core/memory.h"
#include "dist/comm/blame.h"
#include "dist/matrix/builder.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct reader {
    rg_text_share *text;
    struct {
        rg_mtx_header header;
        int64_t expected; /* the header's entries, if the file could hold them */
    } file;               /* what rank 0 learns and shares */
    bool skip_zeros;
    int64_t before; /* entries in the file before the next one, as far as this rank knows */
    int64_t parsed; /* by this rank */
    rg_entries *batches;
    rg_mtx_oddities *oddities; /* for each batch */
    rg_builder builder;
} reader;

static rg_status read_header(reader *self) {
    rg_text_share *text = self->text;
    rg_mtx_header *header = &self->file.header;
    while (!header->complete && text->lines.at != text->lines.end) {
        if (rg_mtx_parse_header(&text->lines, header) != RG_OK)
            return rg_text_fail_at_line(text, RG_BAD_INPUT, rg_message());
        RG_TRY(rg_text_share_refill(text));
    }
    if (text->lines.passed == 0)
        return rg_fail(RG_BAD_INPUT, "the file is empty");
    if (!header->complete)
        return rg_fail(RG_BAD_INPUT, "the file ends at line %" PRId64 " with no %s",
                       text->lines.passed,
                       header->has_banner ? "size line" : "\"%%MatrixMarket\" banner");
    /* An entry takes at least two bytes of text. */
    int64_t size = text->input.size;
    int64_t least_bytes = header->stored / (text->input.plain ? 1 : RG_DEFLATE_RATIO);
    if (size >= 0 && least_bytes / 64 > size)
        return rg_fail(RG_BAD_INPUT,
                       "line %" PRId64 " declares %" PRId64 " entries, far more than a file of "
                       "%" PRId64 " bytes can hold",
                       header->size_line, header->stored, size);
    self->file.expected = header->stored <= size / 2 ? header->stored : 0;
    return RG_OK;
}

/* An array's positions follow from the number of values before them, which takes a first pass. */
static rg_status count_values_before(reader *self) {
    int64_t values = 0, total = 0;
    RG_TRY(rg_agree_blaming(self->text->team, rg_text_share_count(self->text, &values)));
    return rg_team_prefix(self->text->team, values, &self->before, &total);
}

static rg_status make_batches(reader *self) {
    int threads = self->text->threads;
    RG_TRY(rg_host_alloc_zeroed(threads, sizeof *self->oddities, &self->oddities, "the parsers"));
    RG_TRY(rg_host_alloc(threads, sizeof *self->batches, &self->batches, "the parsers"));
    for (int t = 0; t < threads; t++)
        self->batches[t] = rg_entries_for(&self->file.header.shape);
    return RG_OK;
}

static rg_status refuse_excess(const rg_mtx_header *header) {
    bool skew_array = header->array && header->shape.symmetry == RG_SKEW;
    return rg_fail(RG_BAD_INPUT,
                   "too many entries: the file has more than the %" PRId64 " that line %" PRId64
                   " declares%s",
                   header->stored, header->size_line,
                   skew_array ? "; a skew-symmetric array must leave out its diagonal, which old "
                                "versions of SciPy write. Remove that with awk '/^%/ || !n {print; "
                                "if (!/^%/) n = $1; next} k-- {print; next} {k = --n}' FILE > NEW"
                              : "");
}

static rg_status parse_piece(void *context, int piece, rg_lines *lines) {
    reader *self = context;
    return rg_mtx_parse_entries(lines, &self->file.header, &self->batches[piece],
                                &self->oddities[piece]);
}

static rg_status parse_buffer(reader *self) {
    const rg_mtx_header *header = &self->file.header;
    RG_TRY(rg_text_share_parse(self->text, parse_piece, self));
    for (int t = 0; t < self->text->threads; t++) {
        int64_t count = self->batches[t].count;
        if (self->before + count > header->stored)
            return refuse_excess(header);
        if (header->array && count > 0)
            rg_mtx_place_entries(header, self->before, self->skip_zeros, &self->batches[t]);
        self->before += count;
        self->parsed += count;
    }
    return RG_OK;
}

/* Collective. Once any thread of any rank has met a fraction among integers, all values are real.
 */
static rg_status follow_fractions(reader *self, rg_status status) {
    rg_row_block *block = &self->builder.block;
    int64_t any = 0;
    for (int t = 0; t < self->text->threads; t++)
        any |= self->oddities[t].fractions;
    RG_TRY(rg_agree_max_blaming(self->text->team, status, &any, 1));
    if (!any)
        return RG_OK;
    for (int t = 0; t < self->text->threads; t++) {
        if (!self->oddities[t].fractions)
            rg_mtx_make_real(block->shape.type, &self->batches[t]);
        self->oddities[t].fractions = true;
    }
    rg_mtx_make_real(block->shape.type, &block->entries);
    block->shape.type = RG_F64;
    return RG_OK;
}

static void warn_of_oddities(reader *self) {
    rg_text_share *text = self->text;
    rg_entries *kept = &self->builder.block.entries;
    for (int t = 0; t < text->threads; t++)
        if (self->oddities[t].missing_marks)
            rg_warn(text->team,
                    "%.900s has the value 1e308, which R's writeMM writes for NA and Inf; it is "
                    "read as that number",
                    text->file);
    if (!self->oddities->fractions)
        return;
    rg_warn(text->team,
            "%.900s: the banner says that the values are integers, but some are not; all are read "
            "as real",
            text->file);
    /* A zero that was negated as an integer has no sign, so none may have one. */
    for (int64_t e = 0; e < kept->count; e++)
        ((double *)kept->values)[e] += 0.0;
}

static rg_status read_body(reader *self) {
    const rg_mtx_header *header = &self->file.header;
    rg_text_share *text = self->text;
    RG_TRY(rg_agree_blaming(text->team, make_batches(self)));
    if (header->array && text->divided)
        RG_TRY(count_values_before(self));
    for (bool more = true; more;) {
        rg_status status = parse_buffer(self);
        if (rg_type_is_integer(self->builder.block.shape.type))
            RG_TRY(follow_fractions(self, status));
        more = !text->input.finished;
        RG_TRY(rg_builder_add(&self->builder, status, self->batches, text->threads, &more));
    }
    RG_TRY(rg_team_sum(text->team, &self->parsed, 1));
    if (self->parsed > header->stored)
        return refuse_excess(header);
    if (self->parsed < header->stored)
        return rg_fail(RG_BAD_INPUT,
                       "too few entries: the file ends after %" PRId64 " of the %" PRId64
                       " that line %" PRId64 " declares; it may be truncated",
                       self->parsed, header->stored, header->size_line);
    warn_of_oddities(self);
    return RG_OK;
}

rg_status rg_mtx_read(rg_text_share *text, const rg_read_options *options, rg_matrix *matrix) {
    rg_team *team = text->team;
    reader self = {.text = text, .builder.team = team};
    const rg_mtx_header *header = &self.file.header;
    rg_status status = team->rank == 0 ? read_header(&self) : RG_OK;
    /* A comment could hold any signature, so one counts only if the header is bad. */
    if (status == RG_BAD_INPUT && text->input.foreign && !header->has_banner)
        status = rg_fail(status, "%s", text->input.foreign);
    RG_CHECK(rg_team_share(team, status, &self.file, sizeof self.file));
    RG_CHECK(rg_check_row_budget(team, header->shape.rows, options->budget_bytes));
    RG_CHECK(rg_text_share_divide(text));
    self.skip_zeros = options->skip_zeros && header->array;
    RG_CHECK(rg_builder_open(team, &header->shape, self.skip_zeros ? 0 : self.file.expected,
                             text->threads, &self.builder));
    self.builder.source = text->file;
    status = read_body(&self);
done:
    for (int t = 0; self.batches && t < text->threads; t++)
        rg_entries_release(&self.batches[t]);
    free(self.batches);
    free(self.oddities);
    /* Before the sort, so that the file is free to change as early as possible. */
    return rg_builder_finish(&self.builder, rg_text_share_finish(text, status), matrix);
}
