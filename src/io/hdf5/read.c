/* Reads a matrix from HDF5. */
#include "io/hdf5/hdf5.h"

#include "dist/comm/blame.h"
#include "io/hdf5/names.h"

#include <stdio.h>

static rg_status choose(hid_t file, const char *wanted, char *path) {
    rg_contents contents = {0};
    rg_status status = rg_h5_find(file, wanted, true, &contents);
    if (status == RG_OK && !contents.chosen)
        status = rg_h5_refuse_choice(&contents);
    else if (status == RG_OK &&
             snprintf(path, RG_H5_PATH_BYTES, "%s", contents.chosen) >= RG_H5_PATH_BYTES)
        status = rg_fail(RG_BAD_INPUT, "the matrix's path is over the limit of %d bytes",
                         RG_H5_PATH_BYTES - 1);
    rg_contents_release(&contents);
    return status;
}

/* Only opening a matrix shows which other files it lies in. It is then opened again, so that
 * nothing is used that was read before its file was watched. */
static rg_status open_watched(hid_t file, const char *path, rg_watch *watch,
                              rg_stored_matrix *layout) {
    int known = watch->count;
    RG_TRY(rg_h5_layout_open(file, path, watch, layout));
    if (watch->count == known)
        return RG_OK;
    rg_h5_layout_close(layout);
    return rg_h5_layout_open(file, path, watch, layout);
}

static rg_status read_path(rg_team *team, hid_t file, const rg_read_options *options,
                           rg_watch *watch, rg_stored_matrix *layout, rg_matrix *matrix) {
    RG_TRY(rg_watch_compare(team, open_watched(file, options->source->path, watch, layout), watch));
    RG_TRY(rg_agree(team, team->rank == 0 ? rg_h5_layout_check_written(layout) : RG_OK));
    layout->skip_zeros |= options->skip_zeros && layout->storage == RG_DENSE;
    RG_TRY(rg_agree_blaming(team, rg_h5_skip_unwritten(layout)));
    RG_TRY(rg_stored_read(team, layout, options, matrix));
    RG_TRY(rg_h5_read_convention_names(team, file, options->source->path, layout, options->axes));
    return rg_h5_read_axes(team, file, options->source->path, layout, options->axes);
}

rg_status rg_h5_origin(const char *name, const char *wanted, rg_source *source, rg_watch *files) {
    rg_h5_printer printer = rg_h5_silence();
    rg_stored_matrix layout = {0};
    hid_t file = 0;
    rg_status status = RG_OK;
    RG_CHECK(rg_h5_open(name, &file));
    RG_CHECK(choose(file, wanted, source->path));
    RG_CHECK(rg_h5_layout_open(file, source->path, files, &layout));
done:
    rg_h5_layout_close(&layout);
    rg_h5_close(file);
    rg_h5_restore(printer);
    return status;
}

rg_status rg_h5_read(rg_team *team, const char *name, const char *wanted,
                     const rg_read_options *options, rg_watch *watch, rg_matrix *matrix) {
    rg_h5_printer printer = rg_h5_silence();
    rg_stored_matrix layout = {0};
    char *path = options->source->path;
    _Static_assert(sizeof options->source->path == RG_H5_PATH_BYTES, "a source holds any path");
    hid_t file = 0;
    rg_status status = RG_OK;
    RG_CHECK(rg_watch_compare(team, rg_watch_add(watch, name), watch));
    RG_CHECK(rg_agree_blaming(team, rg_h5_open(name, &file)));
    status = team->rank == 0 ? choose(file, wanted, path) : RG_OK;
    RG_CHECK(rg_team_share(team, status, path, RG_H5_PATH_BYTES));
    status = rg_h5_locate(read_path(team, file, options, watch, &layout, matrix), path);
done:
    /* HDF5 also gives zeros for virtual sources once it has run out of file descriptors. It holds
     * them until the layout is closed, so the watch then fails to open its files too. */
    status = rg_watch_finish(team, status, watch);
    rg_h5_layout_close(&layout);
    rg_h5_close(file);
    rg_h5_restore(printer);
    return status;
}
