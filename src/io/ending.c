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

/* Any other name has always given Binsparse, and job scripts rely on that. */
static rg_status check_unknown_ending(const rg_writer *writer) {
    static const char *const refused[] = {".gz", ".bz2", ".xz", ".zst", ".zip", ".mat"};
    const char *path = writer->name, *ending = strrchr(path, '.');
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        if (rg_ends_with(path, refused[i]))
            return rg_fail(RG_BAD_INPUT,
                           "%s files are not written; end the name with .h5, .h5ad, .npz, .mtx, "
                           ".tsv or .csv, the last three perhaps with .gz, or choose a format",
                           refused[i]);
    if (ending && !strchr(ending, '/') && rg_ascii_lower(ending[1]) >= 'a')
        rg_warn(
            writer->team,
            "%.900s is written as Binsparse HDF5, despite its ending %.40s; end it with .h5, or "
            "choose --format binsparse, anndata, mtx, edges, npz or petsc",
            path, ending);
    return RG_OK;
}

rg_status rg_choose_format(rg_format asked, rg_writer *writer) {
    rg_format format = asked == RG_FORMAT_AUTO ? format_of(writer->name) : asked;
    writer->format = format == RG_FORMAT_AUTO ? RG_FORMAT_BINSPARSE : format;
    writer->encoder = formats[writer->format].encoder;
    writer->gzip = formats[writer->format].is_text && rg_ends_with(writer->name, ".gz");
    return format == RG_FORMAT_AUTO ? check_unknown_ending(writer) : RG_OK;
}
