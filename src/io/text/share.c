#include "io/text/share.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "dist/comm/blame.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADED_BYTES = 1 << 16 };

rg_status rg_text_share_open(rg_team *team, const char *file, const char *member, int threads,
                             rg_watch *watch, rg_text_share *share) {
    *share = (rg_text_share){.team = team, .threads = threads, .file = file, .watch = watch};
    RG_TRY(rg_host_alloc(threads, sizeof *share->pieces, &share->pieces, "the parsers"));
    share->input.finished = team->rank > 0;
    if (team->rank > 0)
        return RG_OK;
    RG_TRY(rg_text_open(file, member, threads, &share->input));
    return rg_text_gather(&share->input, RG_SAMPLE_BYTES, &share->lines);
}

void rg_text_share_close(rg_text_share *share) {
    rg_text_close(&share->input);
    free(share->pieces);
    share->pieces = NULL;
}

rg_status rg_text_share_refill(rg_text_share *share) {
    return rg_text_gather(&share->input, 1, &share->lines);
}

/* Passes the rest of the selected range, counting its lines and those that have data. */
static rg_status count_lines(rg_text_share *share, int64_t *all, int64_t *with_data) {
    for (rg_lines lines = {0}; !share->input.finished;) {
        RG_TRY(rg_team_poll(share->team));
        RG_TRY(rg_text_gather(&share->input, 1, &lines));
        for (; lines.at < lines.end; lines.at = rg_next_line(lines.at), ++*all)
            *with_data += !rg_ends_data(*rg_skip_blanks(lines.at));
    }
    return RG_OK;
}

rg_status rg_text_share_count(rg_text_share *share, int64_t *count) {
    int64_t begin = share->input.position, end = share->input.end, lines = 0;
    RG_TRY(count_lines(share, &lines, count));
    rg_text_select(&share->input, begin, end);
    return RG_OK;
}

/* Only an error needs the lines before this rank's range, so only then are they counted. */
rg_status rg_text_fail_at_line(rg_text_share *share, rg_status status, const char *cause) {
    int64_t line = share->lines.passed + 1, with_data = 0;
    if (share->begin > 0) {
        rg_text_select(&share->input, 0, share->begin);
        RG_TRY(count_lines(share, &line, &with_data));
    }
    return rg_fail(status, "line %" PRId64 ": %s", line, cause);
}

static rg_status open_range(rg_text_share *share, int64_t body, int64_t size) {
    int rank = share->team->rank, ranks = share->team->size;
    if (rank > 0)
        RG_TRY(rg_text_open(share->file, NULL, share->threads, &share->input));
    if (!share->input.plain || share->input.size != size)
        return rg_fail(RG_BAD_INPUT, "the file changed while it was being opened");
    int64_t range[2];
    for (int side = 0; side < 2; side++) {
        range[side] = body + rg_share_start(size - body, ranks, rank + side);
        if (range[side] > body)
            RG_TRY(rg_text_align(&share->input, &range[side]));
    }
    share->begin = rank > 0 ? range[0] : 0;
    share->lines.at = share->lines.end = NULL;
    rg_text_select(&share->input, range[0], range[1]);
    return RG_OK;
}

rg_status rg_text_share_divide(rg_text_share *share) {
    rg_team *team = share->team;
    const rg_text_input *input = &share->input;
    int64_t body[] = {input->plain ? rg_text_offset(input, share->lines.at) : -1, input->size};
    RG_TRY(rg_team_share(team, RG_OK, body, sizeof body));
    share->divided = body[0] >= 0 && team->size > 1;
    if (!share->divided)
        return RG_OK;
    RG_TRY(rg_watch_compare(team, rg_watch_add(share->watch, share->file), share->watch));
    return rg_agree_blaming(team, open_range(share, body[0], body[1]));
}

rg_status rg_text_share_parse(rg_text_share *share, rg_line_parser *parse, void *context) {
    RG_TRY(rg_text_share_refill(share));
    const char *at = share->lines.at, *end = share->lines.end;
    if (at == end)
        return RG_OK;
    int count = end - at > THREADED_BYTES ? share->threads : 1;
    for (int t = 0; t < count; t++) {
        const char *stop = at + (end - at) / (count - t);
        stop = stop < end ? rg_next_line(stop) : end;
        share->pieces[t].lines = (rg_lines){at, stop, 0};
        at = stop;
    }
    share->lines.at = end;
#pragma omp parallel for num_threads(count)
    for (int t = 0; t < count; t++) {
        rg_text_piece *piece = &share->pieces[t];
        piece->status = parse(context, t, &piece->lines);
        if (piece->status != RG_OK)
            (void)snprintf(piece->cause, sizeof piece->cause, "%s", rg_message());
    }
    for (const rg_text_piece *piece = share->pieces; piece < share->pieces + count; piece++) {
        share->lines.passed += piece->lines.passed;
        if (piece->status != RG_OK)
            return rg_text_fail_at_line(share, piece->status, piece->cause);
    }
    return RG_OK;
}

rg_status rg_text_share_finish(rg_text_share *share, rg_status status) {
    rg_text_share_close(share);
    return rg_watch_finish(share->team, rg_agree(share->team, status), share->watch);
}
