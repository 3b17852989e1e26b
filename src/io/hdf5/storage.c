#include "io/hdf5/storage.h"

#include "io/hdf5/source.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Virtual datasets may be made of each other, even in a circle, on which HDF5 would crash. */
enum { MOST_NESTING = 8, MOST_SOURCES = 20000 };

typedef struct audit {
    rg_watch *watch;
    int nesting, sources;
} audit;

/* One part of a virtual dataset. */
typedef struct mapping {
    char file[PATH_MAX], path[RG_H5_PATH_BYTES];
    hid_t selection; /* in the source */
    int64_t items;   /* negative if the part grows with its sources */
} mapping;

static rg_status check_dataset(audit *self, hid_t dataset, int64_t written);

rg_status rg_h5_watch_file_of(hid_t object, rg_watch *watch) {
    char name[PATH_MAX] = "";
    H5Fget_name(object, name, sizeof name);
    return watch ? rg_watch_add(watch, name) : RG_OK;
}

static int64_t count_items(hid_t dataset) {
    hid_t space = H5Dget_space(dataset);
    int64_t items = H5Sget_simple_extent_npoints(space);
    rg_h5_close(space);
    return items;
}

/* Items that were never written read as the fill value. A writer that chose one other than zero
 * may have meant them to. */
static rg_status refuse_unwritten(hid_t creation) {
    double fill = 0;
    if (H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &fill) >= 0 && fill != 0)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT, "some or all of its items were never written; the program that "
                                 "saved it may have stopped early, so save it again");
}

static bool has_enough_chunks(hid_t dataset, hid_t creation, int64_t written) {
#if H5_VERSION_GE(1, 10, 5)
    hsize_t extents[H5S_MAX_RANK], chunk[H5S_MAX_RANK], all = 1, chunk_items = 1, stored = 0;
    hid_t space = H5Dget_space(dataset);
    int dimensions = H5Sget_simple_extent_dims(space, extents, NULL);
    bool known = H5Pget_chunk(creation, H5S_MAX_RANK, chunk) == dimensions &&
                 H5Dget_num_chunks(dataset, space, &stored) >= 0;
    rg_h5_close(space);
    for (int i = 0; known && i < dimensions; i++) {
        all *= (extents[i] + chunk[i] - 1) / chunk[i];
        chunk_items *= chunk[i];
    }
    return known &&
           stored >= (written < count_items(dataset) ? (written - 1) / chunk_items + 1 : all);
#else
    (void)creation, (void)written;
    return H5Dget_storage_size(dataset) > 0;
#endif
}

static rg_status check_external(const audit *self, hid_t dataset, hid_t creation) {
    hid_t type = H5Dget_type(dataset);
    hsize_t left = (hsize_t)count_items(dataset) * H5Tget_size(type);
    rg_h5_close(type);
    for (int i = 0; left > 0 && i < H5Pget_external_count(creation); i++) {
        char stored[PATH_MAX] = "", name[PATH_MAX];
        off_t offset = 0;
        hsize_t bytes = 0;
        H5Pget_external(creation, i, sizeof stored - 1, stored, &offset, &bytes);
        bytes = bytes < left ? bytes : left;
        left -= bytes;
        rg_h5_external_name(dataset, stored, name);
        struct stat about;
        if (stat(name, &about) != 0)
            return rg_fail(RG_BAD_INPUT,
                           "its external storage %.600s cannot be opened: %s; put the file back, "
                           "or set HDF5_EXTFILE_PREFIX to its folder",
                           name, strerror(errno));
        if (about.st_size < offset || (hsize_t)(about.st_size - offset) < bytes)
            return rg_fail(RG_BAD_INPUT,
                           "its external storage %.600s is too short: it has %" PRId64
                           " bytes and needs %" PRIu64,
                           name, (int64_t)about.st_size, (uint64_t)(offset + bytes));
        if (self->watch)
            RG_TRY(rg_watch_add(self->watch, name));
    }
    return RG_OK;
}

static bool holds_selection(hid_t source, const mapping *part) {
    if (part->items <= 0)
        return true;
    if (H5Sget_select_type(part->selection) == H5S_SEL_ALL)
        return count_items(source) >= part->items;
    hsize_t extents[H5S_MAX_RANK], first[H5S_MAX_RANK], last[H5S_MAX_RANK];
    hid_t space = H5Dget_space(source);
    int dimensions = H5Sget_simple_extent_dims(space, extents, NULL);
    rg_h5_close(space);
    bool holds = dimensions == H5Sget_simple_extent_ndims(part->selection) &&
                 H5Sget_select_bounds(part->selection, first, last) >= 0;
    for (int i = 0; holds && i < dimensions; i++)
        holds = last[i] < extents[i];
    return holds;
}

static bool has_source(hid_t dataset, const mapping *part, int block) {
    char file[PATH_MAX], path[PATH_MAX];
    rg_h5_source_name(part->file, block, file);
    rg_h5_source_name(part->path, block, path);
    hid_t source = 0;
    bool found = rg_h5_source_open(dataset, file, path, &source) == RG_OK;
    rg_h5_close(source);
    return found;
}

/* A name with %b stands for numbered sources, which end before the first that is missing. Adds the
 * items that they give to `supplied`. */
// NOLINTNEXTLINE(misc-no-recursion): MOST_NESTING bounds it
static rg_status check_sources(audit *self, hid_t dataset, const mapping *part, bool written,
                               int64_t *supplied) {
    for (int block = 0;; block++) {
        if (++self->sources > MOST_SOURCES)
            return rg_fail(RG_BAD_INPUT, "it is over the limit of %d virtual sources",
                           MOST_SOURCES);
        char file[PATH_MAX], path[PATH_MAX];
        bool numbered = rg_h5_source_name(part->file, block, file);
        numbered |= rg_h5_source_name(part->path, block, path);
        hid_t source = 0;
        rg_status status = rg_h5_source_open(dataset, file, path, &source);
        if (status != RG_OK && block > 0 && !has_source(dataset, part, block + 1))
            return RG_OK;
        if (status == RG_OK && !holds_selection(source, part))
            status = rg_fail(RG_BAD_INPUT, "it is too short for the part that is taken from it");
        if (status == RG_OK) {
            int64_t items = part->items < 0 ? count_items(source) : part->items;
            if (__builtin_add_overflow(*supplied, items, supplied))
                *supplied = INT64_MAX;
            status = check_dataset(self, source, written ? items : 0);
        }
        rg_h5_close(source);
        if (status != RG_OK)
            return rg_fail(status, "its virtual source %.100s:%.60s: %s", file, path, rg_message());
        if (!numbered)
            return RG_OK;
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static rg_status check_virtual(audit *self, hid_t dataset, hid_t creation, int64_t written) {
    if (self->nesting == MOST_NESTING)
        return rg_fail(RG_BAD_INPUT,
                       "virtual datasets are nested over the limit of %d deep, or in a circle",
                       MOST_NESTING);
    size_t count = 0;
    H5Pget_virtual_count(creation, &count);
    int64_t supplied = 0;
    bool growing = false;
    rg_status status = RG_OK;
    self->nesting++;
    for (size_t i = 0; i < count && status == RG_OK; i++) {
        mapping part = {.selection = H5Pget_virtual_srcspace(creation, i)};
        H5Pget_virtual_filename(creation, i, part.file, sizeof part.file - 1);
        H5Pget_virtual_dsetname(creation, i, part.path, sizeof part.path - 1);
        hid_t target = H5Pget_virtual_vspace(creation, i);
        part.items = H5Sget_select_npoints(target);
        growing |= part.items < 0;
        if (part.items != 0)
            status = check_sources(self, dataset, &part, written > 0, &supplied);
        rg_h5_close(target);
        rg_h5_close(part.selection);
    }
    self->nesting--;
    /* Such a dataset is as long as its longest part, so a gap is a source that fell behind. */
    if (status == RG_OK && growing && supplied < count_items(dataset))
        return rg_fail(RG_BAD_INPUT,
                       "its virtual sources leave gaps, so some are missing or too short");
    return status == RG_OK && supplied < written ? refuse_unwritten(creation) : status;
}

// NOLINTNEXTLINE(misc-no-recursion)
static rg_status check_dataset(audit *self, hid_t dataset, int64_t written) {
    RG_TRY(rg_h5_watch_file_of(dataset, self->watch));
    hid_t creation = H5Dget_create_plist(dataset);
    H5D_layout_t layout = H5Pget_layout(creation);
    rg_status status = RG_OK;
    if (layout == H5D_VIRTUAL)
        status = check_virtual(self, dataset, creation, written);
    else if (H5Pget_external_count(creation) > 0)
        status = check_external(self, dataset, creation);
    else if (written > 0 && (layout == H5D_CHUNKED ? !has_enough_chunks(dataset, creation, written)
                                                   : H5Dget_storage_size(dataset) == 0))
        status = refuse_unwritten(creation);
    rg_h5_close(creation);
    return status;
}

rg_status rg_h5_check_storage(hid_t dataset, const char *name, int64_t written, rg_watch *watch) {
    audit self = {.watch = watch};
    rg_status status = dataset > 0 ? check_dataset(&self, dataset, written) : RG_OK;
    /* A dense matrix is named by its path, which rg_h5_locate adds. */
    return status == RG_OK || *name == '/' ? status : rg_fail(status, "%s: %s", name, rg_message());
}

static bool read_all(hid_t source, bool attribute, hid_t type, void *data) {
    return (attribute ? H5Aread(source, type, data)
                      : H5Dread(source, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data)) >= 0;
}

rg_status rg_h5_sizes(hid_t object, const char *name, int count, int64_t *sizes) {
    bool attribute = rg_h5_has_attribute(object, name);
    if (!attribute && !rg_h5_has(object, name))
        return rg_fail(RG_BAD_INPUT, "\"%s\" is missing", name);
    hid_t source =
        attribute ? H5Aopen(object, name, H5P_DEFAULT) : H5Dopen2(object, name, H5P_DEFAULT);
    if (!attribute && rg_h5_check_storage(source, name, count, NULL) != RG_OK) {
        rg_h5_close(source);
        return RG_BAD_INPUT;
    }
    hid_t space = attribute ? H5Aget_space(source) : H5Dget_space(source);
    /* R stores sizes as doubles. Reading both ways shows any fraction or overflow. */
    double reals[2] = {0};
    bool valid = H5Sget_simple_extent_npoints(space) == count &&
                 read_all(source, attribute, H5T_NATIVE_INT64, sizes) &&
                 read_all(source, attribute, H5T_NATIVE_DOUBLE, reals);
    rg_h5_close(space);
    rg_h5_close(source);
    for (int i = 0; valid && i < count; i++)
        valid = sizes[i] >= 0 && (double)sizes[i] == reals[i];
    if (!valid)
        return rg_fail(RG_BAD_INPUT, "\"%s\" must be %s from 0 to 2^63 - 1", name,
                       count == 1 ? "one whole number" : "two whole numbers");
    return RG_OK;
}
