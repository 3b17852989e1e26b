/* Opens a file through whatever it is packed in. Nothing is written to disk. */
#ifndef RG_IO_PACKED_UNPACK_H
#define RG_IO_PACKED_UNPACK_H

#include "io/packed/layer.h"

enum { RG_MOST_MEMBERS = 20000 };

/* Opens the content of a file or, if `member` is set, of that member of an archive, and looks at
 * its head. Without a member, the stream of an archive has `is_archive`. Close it whatever the
 * status.
 */
rg_status rg_unpack(const char *file, const char *member, rg_layer **stream);

/* Moves an archive on to a member. */
rg_status rg_archive_find(rg_layer *archive, const char *member);

#endif
