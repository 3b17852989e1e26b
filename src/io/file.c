#include "io/file.h"

#include "core/arrays.h"
#include "core/limits.h"
#include "dist/matrix/entries.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

enum { THREAD_BYTES = 1 << 20, CONVERTED_AT_ONCE = 1 << 13 };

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

/* Reads some of an array into `to`, where items have `bytes` each. */
typedef rg_status part_reader(const rg_stored_array *array, int64_t first, int64_t count,
                              size_t bytes, char *to);

static rg_status read_part(const rg_stored_array *array, int64_t first, int64_t count, size_t bytes,
                           char *to) {
    return rg_read_at(array->file, to, count * (int64_t)bytes,
                      array->position + first * (int64_t)bytes);
}

static rg_status convert_part(const rg_stored_array *array, int64_t first, int64_t count,
                              size_t bytes, char *to) {
    const size_t width = array->item_bytes;
    const int64_t most = bytes == 4 ? INT32_MAX : INT64_MAX;
    int64_t stored[CONVERTED_AT_ONCE] = {0};
    for (int64_t done = 0; done < count; done += CONVERTED_AT_ONCE) {
        int64_t items = rg_least(CONVERTED_AT_ONCE, count - done);
        RG_TRY(read_part(array, first + done, items, width, (char *)stored));
        for (int64_t i = 0; i < items; i++) {
            int64_t index = rg_index_get(stored, width, i);
            if (array->is_unsigned && index < 0)
                index = width == 4 ? (uint32_t)index : INT64_MAX;
            rg_index_set(to, bytes, done + i, rg_most(-most - 1, rg_least(index, most)));
        }
    }
    return RG_OK;
}

static rg_status read_in_parts(part_reader *reader, const rg_stored_array *array, int64_t first,
                               int64_t count, int threads, size_t bytes, char *to) {
    int64_t part_bytes = rg_least(THREAD_BYTES, rg_limits.io_bytes);
    int parts = (int)rg_most(1, rg_least(threads, count * (int64_t)bytes / part_bytes));
    rg_status failure = RG_OK;
    char message[RG_MESSAGE_BYTES]; /* as each thread has its own */
#pragma omp parallel for num_threads(threads) if (parts > 1)
    for (int part = 0; part < parts; part++) {
        int64_t begin = rg_share_start(count, parts, part);
        int64_t end = rg_share_start(count, parts, part + 1);
        rg_status status = reader(array, first + begin, end - begin, bytes, to + begin * bytes);
        if (status == RG_OK)
            continue;
#pragma omp critical
        {
            failure = status;
            (void)snprintf(message, sizeof message, "%s", rg_message());
        }
    }
    return failure == RG_OK ? RG_OK : rg_fail(failure, "%s", message);
}

rg_status rg_read_items(const rg_stored_array *array, int64_t first, int64_t count, int threads,
                        void *items) {
    return read_in_parts(read_part, array, first, count, threads, array->item_bytes, items);
}

rg_status rg_read_indices(const rg_stored_array *array, int64_t first, int64_t count, int threads,
                          size_t bytes, void *indices) {
    bool as_stored = bytes == array->item_bytes && !array->is_unsigned;
    return read_in_parts(as_stored ? read_part : convert_part, array, first, count, threads, bytes,
                         indices);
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
