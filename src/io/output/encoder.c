#include "io/output/encoder.h"

#include "core/memory.h"
#include "io/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

rg_status rg_sections_start(rg_writer *writer, const int64_t places[RG_SECTIONS]) {
    for (int s = 0; s < RG_SECTIONS; s++) {
        writer->sections[s].position = places[s];
        if (writer->promised < 0)
            RG_TRY(rg_output_spool(&writer->output, s, &writer->sections[s].spool));
    }
    return RG_OK;
}

rg_status rg_section_write(rg_writer *writer, rg_section *section, const void *data,
                           int64_t bytes) {
    if (writer->team->interrupted)
        return rg_fail(RG_INTERRUPTED, "interrupted by a signal");
    if (section->spool < 0) {
        RG_TRY(rg_output_write(&writer->output, section->extent, data, bytes, section->position));
    } else {
        RG_TRY(rg_write_at(section->spool, data, bytes, section->position));
        if (writer->output.verify)
            section->checksum = rg_checksum(section->checksum, data, bytes);
    }
    section->position += bytes;
    return RG_OK;
}

rg_status rg_section_unspool(rg_writer *writer, rg_section *section, int64_t position,
                             rg_section_sink *put) {
    rg_section placed = {.extent = section->extent, .spool = -1, .position = position};
    const int64_t step = RG_WRITER_BUFFER_BYTES;
    int64_t checksum = 0;
    char *data = NULL;
    rg_status status = RG_OK;
    RG_CHECK(rg_host_alloc(step, 1, &data, "copying the output"));
    for (int64_t done = 0; done < section->position; done += step) {
        int64_t bytes = rg_least(step, section->position - done);
        RG_CHECK(rg_team_poll(writer->team));
        RG_CHECK(rg_read_at(section->spool, data, bytes, done));
        if (writer->output.verify)
            checksum = rg_checksum(checksum, data, bytes);
        /* Where the file system can do this, the disk never holds the result twice. */
        (void)fallocate(section->spool, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, done, bytes);
        RG_CHECK(put(writer, &placed, data, bytes));
    }
    /* NFS may report a failed write no earlier than this, having read back zeros in its place. */
    if (close(section->spool) != 0)
        status = rg_write_failed();
    else if (checksum != section->checksum)
        status = rg_fail(RG_WRONG_RESULT,
                         "rank %d read other bytes back from its spool than it wrote; the output "
                         "was left as it was",
                         writer->team->rank);
    *section = placed;
done:
    free(data);
    return status;
}
