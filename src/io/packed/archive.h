/* The layers of a stream that libarchive reads. */
#ifndef RG_IO_PACKED_ARCHIVE_H
#define RG_IO_PACKED_ARCHIVE_H

#include "io/packed/layer.h"

typedef enum rg_packing { RG_BZIP2, RG_XZ, RG_ZSTD, RG_TAR, RG_ZIP } rg_packing;

/* Puts a layer on top. That of an archive is before its first member. `name` is for messages. */
rg_status rg_layer_push_unpacker(rg_layer **stream, rg_packing packing, const char *name);

/* Moves an archive to its next regular file. The name lasts until the next call, and is NULL at the
 * end. */
rg_status rg_archive_next(rg_layer *archive, const char **member);

/* NULL if this build lacks libarchive. */
const char *rg_libarchive_version(void);

#endif
