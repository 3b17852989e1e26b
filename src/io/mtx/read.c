/* Reads a Matrix Market file. The ranks share a plain file by byte range; rank 0 reads one that
 * cannot be entered midway. Either way entries go to their owners a buffer at a time. */
#include "io/mtx/mtx.h"

#include "core/memory.h"
#include "dist/comm/blame.h"
#include "dist/matrix/builder.h"
#include "io/text/input.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADED_BYTES = 1 << 16, GZIP_BEST_RATIO = 1032 };

/* What rank 0 learns and shares. */
typedef struct preamble {
    rg_mtx_header header;
    int64_t body;     /* the offset after the size line; 0 if rank 0 must read everything */
    int64_t size;     /* of the file */
    int64_t expected; /* the header's entries, if the file could hold them */
} preamble;

/* One thread's part of a buffer. */
typedef struct piece {
    rg_lines lines;
    rg_status status;
    char cause[320];
} piece;

typedef struct reader {
    rg_team *team;
    int threads;
    preamble file;
    rg_text_input input;
    rg_lines lines; /* `passed` counts from `begin` */
    int64_t begin;  /* of this rank's byte range; 0 on rank 0, which reads the header too */
    int64_t before; /* entries in the file before the next one, as far as this rank knows */
    int64_t parsed; /* by this rank */
    piece *pieces;
    rg_entries *batches;
} reader;

/* Passes the rest of the selected range, counting its lines and those that have data. */
static rg_status count_lines(reader *self, int64_t *all, int64_t *with_data) {
    rg_text_input *input = &self->input;
    while (!input->finished) {
        rg_lines lines;
        RG_TRY(rg_team_poll(self->team));
        RG_TRY(rg_text_next(input, &lines));
        for (const char *at = lines.at; at < lines.end; at = rg_next_line(at), ++*all)
            *with_data += !rg_ends_data(*rg_skip_blanks(at));
    }
    return RG_OK;
}

/* Only an error needs the lines before this rank's range, so only then are they counted. */
static rg_status fail_at_line(reader *self, rg_status status, const char *cause) {
    int64_t line = self->lines.passed + 1, with_data = 0;
    if (self->begin > 0) {
        rg_text_select(&self->input, 0, self->begin);
        RG_TRY(count_lines(self, &line, &with_data));
    }
    return rg_fail(status, "line %" PRId64 ": %s", line, cause);
}

static rg_status read_preamble(reader *self, const char *file) {
    rg_text_input *input = &self->input;
    rg_mtx_header *header = &self->file.header;
    RG_TRY(rg_text_open(file, self->threads, input));
    while (!header->complete && !input->finished) {
        RG_TRY(rg_text_next(input, &self->lines));
        if (rg_mtx_parse_header(&self->lines, header) != RG_OK)
            return fail_at_line(self, RG_BAD_INPUT, rg_message());
    }
    if (self->lines.passed == 0)
        return rg_fail(RG_BAD_INPUT, "the file is empty");
    if (!header->complete)
        return rg_fail(RG_BAD_INPUT, "the file ends at line %" PRId64 " with no %s",
                       self->lines.passed,
                       header->has_banner ? "size line" : "\"%%MatrixMarket\" banner");
    self->file.size = input->size;
    self->file.body = input->stream ? 0 : rg_text_offset(input, self->lines.at);
    /* An entry takes at least two bytes of text. */
    int64_t least_bytes = header->stored / (input->stream ? GZIP_BEST_RATIO : 1);
    if (input->size >= 0 && least_bytes / 64 > input->size)
        return rg_fail(RG_BAD_INPUT,
                       "line %" PRId64 " declares %" PRId64 " entries, far more than a file of "
                       "%" PRId64 " bytes can hold",
                       header->size_line, header->stored, input->size);
    self->file.expected = header->stored <= input->size / 2 ? header->stored : 0;
    return RG_OK;
}

static rg_status open_range(reader *self, const char *file) {
    const preamble *shared = &self->file;
    int rank = self->team->rank, ranks = self->team->size;
    if (rank > 0)
        RG_TRY(rg_text_open(file, self->threads, &self->input));
    if (self->input.size != shared->size || self->input.stream)
        return rg_fail(RG_BAD_INPUT, "the file changed while it was being opened");
    int64_t range[2];
    for (int side = 0; side < 2; side++) {
        range[side] =
            shared->body + rg_share_start(shared->size - shared->body, ranks, rank + side);
        RG_TRY(rg_text_align(&self->input, &range[side]));
    }
    self->begin = rank > 0 ? range[0] : 0;
    self->lines.at = self->lines.end;
    rg_text_select(&self->input, range[0], range[1]);
    return RG_OK;
}

/* An array's positions follow from the number of values before them, which takes a first pass. */
static rg_status count_values_before(reader *self, rg_status status) {
    int64_t begin = self->input.position, end = self->input.end, lines = 0, values = 0;
    if (status == RG_OK)
        status = count_lines(self, &lines, &values);
    rg_text_select(&self->input, begin, end);
    RG_TRY(rg_agree_blaming(self->team, status));
    int64_t total = 0;
    return rg_team_prefix(self->team, values, &self->before, &total);
}

static rg_status prepare(reader *self, const char *file) {
    RG_TRY(rg_host_alloc(self->threads, sizeof *self->pieces, &self->pieces, "the parsers"));
    RG_TRY(
        rg_host_alloc_zeroed(self->threads, sizeof *self->batches, &self->batches, "the parsers"));
    for (int t = 0; t < self->threads; t++)
        self->batches[t] = rg_entries_for(&self->file.header.shape);
    if (self->file.body > 0)
        return open_range(self, file);
    self->input.finished |= self->team->rank > 0;
    return RG_OK;
}

static void parse_pieces(reader *self, int count) {
    const char *at = self->lines.at, *end = self->lines.end;
    for (int t = 0; t < count; t++) {
        const char *stop = at + (end - at) / (count - t);
        stop = stop < end ? rg_next_line(stop) : end;
        self->pieces[t].lines = (rg_lines){at, stop, 0};
        at = stop;
    }
    self->lines.at = end;
#pragma omp parallel for num_threads(count)
    for (int t = 0; t < count; t++) {
        piece *part = &self->pieces[t];
        part->status = rg_mtx_parse_entries(&part->lines, &self->file.header, &self->batches[t]);
        if (part->status != RG_OK)
            (void)snprintf(part->cause, sizeof part->cause, "%s", rg_message());
    }
}

static rg_status refuse_excess(const rg_mtx_header *header) {
    return rg_fail(RG_BAD_INPUT,
                   "too many entries: the file has more than the %" PRId64 " that line %" PRId64
                   " declares",
                   header->stored, header->size_line);
}

/* Fills the batches from the lines left over after the header, or else from the next buffer. */
static rg_status parse_buffer(reader *self) {
    const rg_mtx_header *header = &self->file.header;
    if (self->lines.at == self->lines.end && !self->input.finished)
        RG_TRY(rg_text_next(&self->input, &self->lines));
    if (self->lines.at == self->lines.end)
        return RG_OK;
    int count = self->lines.end - self->lines.at > THREADED_BYTES ? self->threads : 1;
    parse_pieces(self, count);
    for (int t = 0; t < count; t++) {
        self->lines.passed += self->pieces[t].lines.passed;
        if (self->pieces[t].status != RG_OK)
            return fail_at_line(self, self->pieces[t].status, self->pieces[t].cause);
        if (self->before + self->batches[t].count > header->stored)
            return refuse_excess(header);
        if (header->array)
            rg_mtx_place_entries(header, self->before, &self->batches[t]);
        self->before += self->batches[t].count;
        self->parsed += self->batches[t].count;
    }
    return RG_OK;
}

static rg_status read_body(reader *self, const char *file, rg_builder *builder) {
    const rg_mtx_header *header = &self->file.header;
    rg_status status = prepare(self, file);
    if (header->array && self->file.body > 0 && self->team->size > 1)
        status = count_values_before(self, status);
    RG_TRY(rg_agree_blaming(self->team, status));
    for (bool more = true; more;) {
        status = parse_buffer(self);
        more = !self->input.finished;
        RG_TRY(rg_builder_add(builder, status, self->batches, self->threads, &more));
    }
    RG_TRY(rg_team_sum(self->team, &self->parsed, 1));
    if (self->parsed > header->stored)
        return refuse_excess(header);
    if (self->parsed < header->stored)
        return rg_fail(RG_BAD_INPUT,
                       "too few entries: the file ends after %" PRId64 " of the %" PRId64
                       " that line %" PRId64 " declares; it may be truncated",
                       self->parsed, header->stored, header->size_line);
    return RG_OK;
}

rg_status rg_mtx_read(rg_team *team, const char *file, const rg_read_options *options,
                      rg_watch *watch, rg_matrix *matrix) {
    int threads = options->threads;
    reader self = {.team = team, .threads = threads, .input.file = -1};
    rg_builder builder = {.team = team};
    rg_status status = team->rank == 0 ? read_preamble(&self, file) : RG_OK;
    /* A comment could hold any signature, so one counts only if the header is bad. */
    if (status == RG_BAD_INPUT && self.input.foreign && !self.file.header.has_banner)
        status = rg_fail(status, "%s", self.input.foreign);
    status = rg_team_share(team, status, &self.file, sizeof self.file);
    if (status == RG_OK)
        status = rg_check_row_budget(team, self.file.header.shape.rows, options->budget_bytes);
    if (status == RG_OK && self.file.body > 0 && team->size > 1)
        status = rg_watch_compare(team, rg_watch_add(watch, file), watch);
    if (status == RG_OK)
        status =
            rg_builder_open(team, &self.file.header.shape, self.file.expected, threads, &builder);
    if (status == RG_OK)
        status = read_body(&self, file, &builder);
    rg_text_close(&self.input);
    for (int t = 0; self.batches && t < threads; t++)
        rg_entries_release(&self.batches[t]);
    free(self.batches);
    free(self.pieces);
    /* Before the sort, so that the file is free to change as early as possible. */
    status = rg_watch_finish(team, rg_agree(team, status), watch);
    return rg_builder_finish(&builder, status, matrix);
}
