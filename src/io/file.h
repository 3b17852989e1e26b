/* Whole reads and writes on a file descriptor, in calls of at most rg_limits.io_bytes. */
#ifndef RG_IO_FILE_H
#define RG_IO_FILE_H

#include "core/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

rg_status rg_read_at(int file, void *data, int64_t bytes, int64_t offset);

/* Items that lie together in a file, in this machine's byte order. */
typedef struct rg_stored_array {
    int file;
    int64_t position;
    size_t item_bytes;
    bool is_unsigned; /* for rg_read_indices */
} rg_stored_array;

/* Reads items [first, first + count), with several threads if there are enough. */
rg_status rg_read_items(const rg_stored_array *array, int64_t first, int64_t count, int threads,
                        void *items);
/* Likewise for integers of 4 or 8 bytes, which become signed ones of `bytes`. One that does not fit
 * becomes the nearest that does. */
rg_status rg_read_indices(const rg_stored_array *array, int64_t first, int64_t count, int threads,
                          size_t bytes, void *indices);

/* A negative offset writes at the descriptor's own position, as a pipe needs. */
rg_status rg_write_at(int file, const void *data, int64_t bytes, int64_t offset);

/* Continues a CRC-32, which starts from 0. */
int64_t rg_checksum(int64_t checksum, const void *data, int64_t bytes);

/* Explains the errno of a failed write, sync or close. */
rg_status rg_write_failed(void);

#endif
