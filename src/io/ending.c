#include "io/ending.h"

#include "io/edges/edges.h"
#include "io/hdf5/hdf5.h"
#include "io/mtx/mtx.h"
#include "io/name.h"
#include "io/numpy/numpy.h"
#include "io/petsc/petsc.h"
#include "io/text/ascii.h"

#define ENDINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct format {
    const rg_encoder *encoder;
    bool is_text; /* so that .gz may follow */
    const char *const *endings;
} formats[] = {
    [RG_FORMAT_BINSPARSE] = {&rg_h5_encoder, false,
                             ENDINGS(".h5", ".hdf5", ".hdf", ".he5", ".bsp")},
    [RG_FORMAT_MTX] = {&rg_mtx_encoder, true, ENDINGS(".mtx", ".mm")},
    [RG_FORMAT_ANNDATA] = {&rg_h5_encoder, false, ENDINGS(".h5ad")},
    [RG_FORMAT_EDGES] = {&rg_edges_encoder, true,
                         ENDINGS(".tsv", ".csv", ".txt", ".abc", ".edges")},
    [RG_FORMAT_NPZ] = {&rg_npz_encoder, false, ENDINGS(".npz")},
    [RG_FORMAT_PETSC] = {&rg_petsc_encoder, false, ENDINGS(NULL)},
    [RG_FORMAT_CLUSTERS] = {&rg_edges_encoder, true, ENDINGS(NULL)},
};

static rg_format format_of(const char *path) {
    for (rg_format format = RG_FORMAT_BINSPARSE; format <= RG_FORMAT_PETSC; format++) {
        bool gzip = formats[format].is_text && rg_ends_with(path, ".gz");
        for (const char *const *ending = formats[format].endings; *ending; ending++)
            if (gzip ? rg_ends_packed_with(path, *ending) : rg_ends_with(path, *ending))
                return format;
    }
    return RG_FORMAT_AUTO;
}

/* NULL unless the name promises a file that is never written. */
static const char *refused_ending(const char *path) {
    for (const char *const *ending = ENDINGS(".gz", ".bz2", ".xz", ".zst", ".zip", ".mat"); *ending;
         ending++)
        if (rg_ends_with(path, *ending))
            return *ending;
    return NULL;
}

/* Any other name has always given Binsparse, and job scripts rely on that. */
static rg_status check_unknown_ending(const rg_writer *writer) {
    const char *path = writer->name, *ending = strrchr(path, '.');
    if (refused_ending(path))
        return rg_fail(RG_BAD_INPUT,
                       "%s files are not written; end the name with .h5, .h5ad, .npz, .mtx, "
                       ".tsv or .csv, the last three perhaps with .gz, or choose a format",
                       refused_ending(path));
    if (ending && !strchr(ending, '/') && rg_ascii_lower(ending[1]) >= 'a')
        rg_warn(
            writer->team,
            "%.900s is written as Binsparse HDF5, despite its ending %.40s; end it with .h5, or "
            "choose --format binsparse, anndata, mtx, edges, npz or petsc",
            path, ending);
    return RG_OK;
}

/* This format is the default of `cluster`, so its user may have expected the ending's. */
static rg_status check_ending_of_clusters(const rg_writer *writer) {
    rg_format named = format_of(writer->name);
    if (named == RG_FORMAT_EDGES ||
        (named == RG_FORMAT_AUTO && (writer->gzip || !refused_ending(writer->name))))
        return RG_OK;
    return rg_fail(RG_BAD_INPUT, "clusters are written as text; end the name with .txt or .csv, "
                                 "perhaps with .gz, or choose the format auto for their matrix");
}

rg_status rg_choose_format(rg_format asked, rg_writer *writer) {
    rg_format format = asked == RG_FORMAT_AUTO ? format_of(writer->name) : asked;
    writer->format = format == RG_FORMAT_AUTO ? RG_FORMAT_BINSPARSE : format;
    writer->encoder = formats[writer->format].encoder;
    writer->gzip = formats[writer->format].is_text && rg_ends_with(writer->name, ".gz");
    if (format == RG_FORMAT_CLUSTERS)
        return check_ending_of_clusters(writer);
    return format == RG_FORMAT_AUTO ? check_unknown_ending(writer) : RG_OK;
}
