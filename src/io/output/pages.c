/* Writes the draft so that each of its pages has a single writer.
 *
 * An NFS client sends whole pages to the server, so two hosts that write parts of one page erase
 * each other's bytes. Locks prevent that, but many mounts lack them or keep them to one host.
 * Instead, a rank writes only the pages that it fills, and hands the rest, its edges, to rank 0. */
#include "io/output/output.h"

#include "core/arrays.h"
#include "io/file.h"

#include <fcntl.h>
#include <string.h>

enum { FLUSHED_BYTES = 32 << 20 };

static char *edge(const rg_output *output, int extent, bool last) {
    return output->edges + (2 * extent + last) * output->page_bytes;
}

static rg_status write_whole_pages(rg_output *output, int extent, const char *data, int64_t bytes,
                                   int64_t position) {
    const int64_t page = output->page_bytes;
    for (int64_t done = 0, step = 0; done < bytes; done += step) {
        int64_t at = position + done, inside = at % page, left = bytes - done;
        if (inside == 0 && left >= page) {
            step = left - left % page;
            RG_TRY(rg_write_at(output->file, data + done, step, at));
            continue;
        }
        /* A page that begins within the extent waits in the last edge until it is full. */
        bool last = at - inside >= output->extents[extent].start;
        step = rg_least(left, page - inside);
        memcpy(edge(output, extent, last) + inside, data + done, (size_t)step);
        if (last && inside + step == page)
            RG_TRY(rg_write_at(output->file, edge(output, extent, last), page, at - inside));
    }
    return RG_OK;
}

/* Sends each stretch that a write completes on its way to the disk, which would otherwise stand
 * idle until the final sync. That sync reports any failure. */
static void start_flushing(const rg_output *output, int64_t position, int64_t bytes) {
    int64_t first = position / FLUSHED_BYTES * FLUSHED_BYTES;
    int64_t end = (position + bytes) / FLUSHED_BYTES * FLUSHED_BYTES;
    if (first < end)
        (void)sync_file_range(output->file, first, end - first, SYNC_FILE_RANGE_WRITE);
}

rg_status rg_output_write(rg_output *output, int extent, const void *data, int64_t bytes,
                          int64_t position) {
    rg_extent *written = &output->extents[extent];
    if (written->start == written->end)
        written->start = position;
    written->end = position + bytes;
    if (output->verify || output->summed)
        written->checksum = rg_checksum(written->checksum, data, bytes);
    RG_TRY(output->team->rank == 0 ? rg_write_at(output->file, data, bytes, position)
                                   : write_whole_pages(output, extent, data, bytes, position));
    if (output->target.kind == RG_TO_FILE)
        start_flushing(output, position, bytes);
    return RG_OK;
}

static rg_status write_edges_of(const rg_output *output, const rg_extent *extents) {
    const int64_t page = output->page_bytes;
    for (int e = 0; e < RG_WRITTEN_EXTENTS; e++) {
        int64_t start = extents[e].start, end = extents[e].end;
        int64_t first = rg_least(end - start, (page - start % page) % page);
        int64_t last = (end - start - first) % page;
        RG_TRY(rg_write_at(output->file, edge(output, e, false) + start % page, first, start));
        RG_TRY(rg_write_at(output->file, edge(output, e, true), last, end - last));
    }
    return RG_OK;
}

rg_status rg_output_write_edges(rg_output *output, rg_status status) {
    rg_team *team = output->team;
    RG_TRY(rg_agree(team, status));
    int bytes = 2 * RG_WRITTEN_EXTENTS * (int)output->page_bytes;
    rg_extent extents[RG_WRITTEN_EXTENTS];
    memcpy(extents, output->extents, sizeof extents);
    /* After a failed write, rank 0 still receives, so that no rank is left waiting. */
    for (int rank = 1; rank < team->size; rank++) {
        RG_TRY(rg_team_hand_in(team, rank, extents, sizeof extents));
        RG_TRY(rg_team_hand_in(team, rank, output->edges, bytes));
        if (team->rank == 0 && status == RG_OK)
            status = write_edges_of(output, extents);
    }
    return status;
}
