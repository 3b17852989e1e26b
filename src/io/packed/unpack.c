#include "io/packed/unpack.h"

#include "io/packed/archive.h"

#include <string.h>

enum { MOST_LAYERS = 4, TAR_MARK_AT = 257 };

#define STARTS(stream, text) (memcmp((stream)->head, text, sizeof(text) - 1) == 0)

/* Leaves the stream as it is if its content is not packed. Text could start with "BZh", and a
 * Matrix Market comment could hold tar's mark. */
static rg_status push_layer(rg_layer **stream) {
    const rg_layer *top = *stream;
    if (STARTS(top, "\x1f\x8b"))
        return rg_layer_push_inflater(stream);
    if (STARTS(top, "BZh") && memcmp(top->head + 4, "1AY&SY", 6) == 0)
        return rg_layer_push_unpacker(stream, RG_BZIP2, "bzip2");
    if (STARTS(top, "\3757zXZ"))
        return rg_layer_push_unpacker(stream, RG_XZ, "xz");
    if (STARTS(top, "\x28\xb5\x2f\xfd") || STARTS(top, "\x50\x2a\x4d\x18"))
        return rg_layer_push_unpacker(stream, RG_ZSTD, "zstd");
    if (STARTS(top, "PK\3\4"))
        return rg_layer_push_unpacker(stream, RG_ZIP, "zip");
    if (memcmp(top->head + TAR_MARK_AT, "ustar", 5) == 0 && *top->head != '%' &&
        memchr(top->head, '\0', TAR_MARK_AT))
        return rg_layer_push_unpacker(stream, RG_TAR, "tar");
    return RG_OK;
}

rg_status rg_archive_find(rg_layer *archive, const char *member) {
    const char *found = "";
    member += strspn(member, "/");
    for (int count = 0; found && count < RG_MOST_MEMBERS; count++) {
        RG_TRY(rg_archive_next(archive, &found));
        if (found && strcmp(found, member) == 0)
            return RG_OK;
    }
    return rg_fail(RG_BAD_INPUT, "the archive has no file \"%.200s\"", member);
}

rg_status rg_unpack(const char *file, const char *member, rg_layer **stream) {
    RG_TRY(rg_layer_open(file, stream));
    bool entered = false;
    for (int layers = 0; layers <= MOST_LAYERS; layers++) {
        const rg_layer *before = *stream;
        RG_TRY(rg_layer_look(*stream));
        RG_TRY(push_layer(stream));
        if (*stream == before && member && !entered)
            return rg_fail(
                RG_BAD_INPUT,
                "the file is not HDF5 or an archive, so it has no path \"%.200s\" inside", member);
        if (*stream == before || ((*stream)->is_archive && !member))
            return RG_OK;
        if ((*stream)->is_archive && entered)
            return rg_fail(RG_BAD_INPUT, "this is an archive in an archive; unpack the outer one");
        if ((*stream)->is_archive)
            RG_TRY(rg_archive_find(*stream, member));
        entered |= (*stream)->is_archive;
    }
    return rg_fail(RG_BAD_INPUT, "the file is packed over the limit of %d layers deep; unpack it",
                   MOST_LAYERS);
}
