/* Whole reads and writes on a file descriptor, in calls of at most rg_limits.io_bytes. */
#ifndef RG_IO_FILE_H
#define RG_IO_FILE_H

#include "core/status.h"

#include <stdint.h>

rg_status rg_read_at(int file, void *data, int64_t bytes, int64_t offset);

/* A negative offset writes at the descriptor's own position, as a pipe needs. */
rg_status rg_write_at(int file, const void *data, int64_t bytes, int64_t offset);

/* Continues a CRC-32, which starts from 0. */
int64_t rg_checksum(int64_t checksum, const void *data, int64_t bytes);

/* Explains the errno of a failed write, sync or close. */
rg_status rg_write_failed(void);

#endif
