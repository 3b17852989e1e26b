/* Reads the draft back, to show that the file system holds what the ranks gave it. */
#include "io/output/output.h"

#include "core/arrays.h"
#include "core/memory.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What one rank wrote. */
typedef struct claim {
    int64_t host; /* a hash of its name */
    rg_extent extents[RG_EXTENTS];
} claim;

static rg_status sum_extent(rg_team *team, int file, rg_extent *extent) {
    char buffer[1 << 16];
    extent->checksum = 0;
    for (int64_t at = extent->start; at < extent->end; at += sizeof buffer) {
        int64_t bytes = rg_least(sizeof buffer, extent->end - at);
        RG_TRY(rg_team_poll(team));
        RG_TRY(rg_read_at(file, buffer, bytes, at));
        extent->checksum = rg_checksum(extent->checksum, buffer, bytes);
    }
    return RG_OK;
}

rg_status rg_output_note(rg_output *output, int extent, int64_t start, int64_t end) {
    rg_extent *noted = &output->extents[extent];
    *noted = (rg_extent){.start = start, .end = end};
    return output->verify ? sum_extent(output->team, output->file, noted) : RG_OK;
}

static int64_t host_hash(void) {
    char name[MPI_MAX_PROCESSOR_NAME] = "";
    int length = 0;
    MPI_Get_processor_name(name, &length);
    return rg_checksum(0, name, length);
}

/* The first rank on another host, looking from one host's worth of ranks further on, which spreads
 * the reading evenly. With one host, the next rank. */
static int reader_of(int writer, const claim *claims, int ranks, int host_ranks) {
    if (host_ranks == ranks)
        return (writer + 1) % ranks;
    int reader = (writer + host_ranks) % ranks;
    while (claims[reader].host == claims[writer].host)
        reader = (reader + 1) % ranks;
    return reader;
}

static rg_status check_claim(rg_team *team, int file, int writer, const rg_extent *extents) {
    for (int e = 0; e < RG_EXTENTS; e++) {
        rg_extent found = extents[e];
        RG_TRY(sum_extent(team, file, &found));
        if (found.checksum != extents[e].checksum)
            return rg_fail(RG_WRONG_RESULT,
                           "bytes %" PRId64 " to %" PRId64 " differ from what rank %d wrote",
                           found.start, found.end - 1, writer);
    }
    return RG_OK;
}

static rg_status check_claims(rg_team *team, int file, int64_t size, const claim *claims) {
    int64_t found = lseek(file, 0, SEEK_END);
    if (found != size)
        return rg_fail(RG_WRONG_RESULT, "it has %" PRId64 " bytes, not %" PRId64, found, size);
    /* Or else this host's cache might answer in the file system's place. */
    (void)posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    int host_ranks = 0;
    for (int rank = 0; rank < team->size; rank++)
        host_ranks += claims[rank].host == claims[0].host;
    for (int writer = 0; writer < team->size; writer++)
        if (reader_of(writer, claims, team->size, host_ranks) == team->rank)
            RG_TRY(check_claim(team, file, writer, claims[writer].extents));
    return RG_OK;
}

static rg_status open_and_check(const rg_output *output, int64_t size, const claim *claims) {
    int file = open(output->draft, O_RDONLY | O_CLOEXEC);
    rg_status status = file < 0 ? rg_fail(RG_IO_FAILED, "%s", strerror(errno))
                                : check_claims(output->team, file, size, claims);
    if (file >= 0)
        close(file);
    if (status != RG_IO_FAILED && status != RG_WRONG_RESULT)
        return status;
    return rg_fail(status, "rank %d read the new file back: %s; the output was left as it was",
                   output->team->rank, rg_message());
}

rg_status rg_output_read_back(const rg_output *output, int64_t size) {
    rg_team *team = output->team;
    claim mine = {.host = host_hash()}, *claims = NULL;
    memcpy(mine.extents, output->extents, sizeof mine.extents);
    rg_status status = RG_OK;
    RG_CHECK(rg_agree(team, rg_host_alloc(team->size, sizeof mine, &claims, "the checksums")));
    RG_CHECK(rg_team_allgather(team, (const int64_t *)&mine, sizeof(mine) / (sizeof(int64_t)),
                               (int64_t *)claims));
    status = open_and_check(output, size, claims);
done:
    free(claims);
    return status;
}
