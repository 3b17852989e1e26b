#include "io/file.h"

#include "core/arrays.h"
#include "core/limits.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

rg_status rg_read_at(int file, void *data, int64_t bytes, int64_t offset) {
    for (int64_t done = 0; done < bytes;) {
        size_t wanted = (size_t)rg_least(bytes - done, rg_limits.io_bytes);
        ssize_t got = pread(file, (char *)data + done, wanted, offset + done);
        if (got == 0)
            return rg_fail(RG_IO_FAILED, "the file shrank while it was being read");
        if (got < 0 && errno != EINTR)
            return rg_fail(RG_IO_FAILED, "cannot read the file: %s", strerror(errno));
        done += got > 0 ? got : 0;
    }
    return RG_OK;
}

rg_status rg_write_at(int file, const void *data, int64_t bytes, int64_t offset) {
    for (int64_t done = 0; done < bytes;) {
        size_t wanted = (size_t)rg_least(bytes - done, rg_limits.io_bytes);
        const char *rest = (const char *)data + done;
        ssize_t put =
            offset < 0 ? write(file, rest, wanted) : pwrite(file, rest, wanted, offset + done);
        if (put < 0 && errno != EINTR)
            return rg_write_failed();
        done += put > 0 ? put : 0;
    }
    return RG_OK;
}

int64_t rg_checksum(int64_t checksum, const void *data, int64_t bytes) {
    return (int64_t)crc32_z((uLong)checksum, data, (size_t)bytes);
}

rg_status rg_write_failed(void) {
    const char *remedy = errno == ENOSPC || errno == EDQUOT
                             ? "; the disk or quota is full: free some space or write elsewhere"
                         : errno == EFBIG ? "; see ulimit -f and the file system's limit"
                                          : "";
    return rg_fail(RG_IO_FAILED, "cannot write: %s%s", strerror(errno), remedy);
}
