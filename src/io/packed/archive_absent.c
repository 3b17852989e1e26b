/* Stands in for archive.c in a build without libarchive. */
#include "io/packed/archive.h"

#include <stddef.h>

rg_status rg_layer_push_unpacker(rg_layer **stream, rg_packing packing, const char *name) {
    (void)stream;
    return rg_fail(
        RG_BAD_INPUT,
        "reading %s needs libarchive, which this build lacks; run ./bootstrap, or install "
        "it and build again with LIBARCHIVE=1. Or unpack the file%s",
        name,
        packing == RG_ZIP ? "; if it is SciPy's .npz, load it with "
                            "scipy.sparse.load_npz and save it with scipy.io.mmwrite"
                          : "");
}

rg_status rg_archive_next(rg_layer *archive, const char **member) {
    (void)archive;
    *member = NULL;
    return RG_OK;
}

const char *rg_libarchive_version(void) {
    return NULL;
}
