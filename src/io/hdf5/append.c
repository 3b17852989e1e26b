#include "io/hdf5/append.h"

#include "io/hdf5/hdf5.h"
#include "io/hdf5/names.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct slot {
    char group[RG_H5_PATH_BYTES];
    char tables[2][RG_H5_PATH_BYTES + 16]; /* the second is empty if any columns will do */
} slot;

static rg_status find_slot(const char *path, slot *found) {
    size_t root = 0;
    const rg_anndata_slot *kind = rg_anndata_slot_of(path, &root);
    const char *last = strrchr(path, '/');
    *found = (slot){0};
    if (!kind || !kind->holds_many || !last[1] || strcmp(last, "/.") == 0)
        return rg_fail(RG_BAD_INPUT, "a result can be added to an AnnData file as /obsp/NAME, "
                                     "/varp/NAME, /layers/NAME, /obsm/NAME or /varm/NAME");
    (void)snprintf(found->group, sizeof found->group, "%.*s", (int)(last - path), path);
    for (int axis = 0; axis < 2 && kind->tables[axis]; axis++)
        (void)snprintf(found->tables[axis], sizeof *found->tables, "%.*s%s", (int)root, path,
                       kind->tables[axis]);
    return RG_OK;
}

static rg_status count_items(hid_t file, const char *table, int64_t *length) {
    char index[RG_H5_PATH_BYTES];
    RG_TRY(rg_h5_find_index(file, table, index));
    if (strcmp(index, table) == 0)
        return rg_fail(RG_BAD_INPUT,
                       "the file is from AnnData before 0.7; read it with anndata and "
                       "write it again first");
    hid_t dataset = *index ? H5Dopen2(file, index, H5P_DEFAULT) : -1;
    hid_t space = H5Dget_space(dataset);
    *length = H5Sget_simple_extent_npoints(space);
    rg_h5_close(space);
    rg_h5_close(dataset);
    if (*length < 0)
        return rg_fail(RG_BAD_INPUT,
                       "the file is not AnnData, as it has no table %.200s with an index; only "
                       "there can a result be added",
                       table);
    return RG_OK;
}

/* Through a link, HDF5 might change another file, which has no draft. */
static rg_status check_own_group(hid_t file, const char *path) {
    char part[RG_H5_PATH_BYTES];
    for (size_t end = 1; end <= strlen(path); end++) {
        H5L_info_t link;
        (void)snprintf(part, sizeof part, "%.*s", (int)end, path);
        if ((path[end] && path[end] != '/') || H5Lget_info(file, part, &link, H5P_DEFAULT) < 0)
            continue;
        hid_t group = link.type == H5L_TYPE_HARD ? H5Gopen2(file, part, H5P_DEFAULT) : -1;
        rg_h5_close(group);
        if (group < 0)
            return rg_fail(RG_BAD_INPUT, "%.200s is a link or a dataset, not a group of this file",
                           part);
    }
    return RG_OK;
}

rg_status rg_h5_check_slot(const rg_writer *writer, hid_t file, const rg_shape *shape) {
    slot place;
    RG_TRY(find_slot(writer->inside, &place));
    for (int axis = 0; axis < 2 && *place.tables[axis]; axis++) {
        int64_t length = 0;
        RG_TRY(count_items(file, place.tables[axis], &length));
        if (shape && length != (axis ? shape->cols : shape->rows))
            return rg_fail(RG_BAD_INPUT,
                           "the result is %" PRId64 " x %" PRId64 ", and a matrix in %.200s needs "
                           "%" PRId64 " %s, one for each item of %.200s",
                           shape->rows, shape->cols, place.group, length, axis ? "columns" : "rows",
                           place.tables[axis]);
    }
    return check_own_group(file, place.group);
}

static rg_status open_checked(const rg_writer *writer, const rg_shape *shape, hid_t *file) {
    slot unused;
    RG_TRY(find_slot(writer->inside, &unused));
    RG_TRY(rg_h5_open(writer->file, file));
    return rg_h5_check_slot(writer, *file, shape);
}

rg_status rg_h5_check_addition(const rg_writer *writer) {
    rg_h5_printer printer = rg_h5_silence();
    hid_t file = 0;
    rg_status status = open_checked(writer, NULL, &file);
    rg_h5_close(file);
    rg_h5_restore(printer);
    return status;
}

/* Rank 0 alone reads the tables, because another job may replace the file at any moment. */
static rg_status read_table(const rg_writer *writer, hid_t file, const char *table, int64_t length,
                            rg_axis **axis) {
    rg_team *team = writer->team;
    rg_team alone = {.comm = MPI_COMM_SELF, .size = 1, .host = team->host};
    rg_axis *whole = NULL;
    rg_status status =
        team->rank == 0 ? rg_h5_read_table_axis(&alone, file, table, length, &whole) : RG_OK;
    int64_t has[] = {rg_axis_named(whole), rg_axis_ordered(whole)};
    const rg_axis none = {.order = has}, *mine = whole ? whole : &none;
    status = rg_agree_max(team, status, has, 2);
    if (status == RG_OK)
        status = rg_axis_make(team, RG_OK, mine->count, has[0] ? &mine->names : NULL,
                              has[1] ? mine->order : NULL, axis);
    rg_axis_release(whole);
    return status;
}

rg_status rg_h5_slot_axes(const rg_writer *writer, const rg_shape *shape, rg_axes *axes) {
    rg_h5_printer printer = rg_h5_silence();
    hid_t file = 0;
    slot place;
    rg_status status = find_slot(writer->inside, &place);
    if (status == RG_OK && writer->team->rank == 0)
        status = open_checked(writer, shape, &file);
    RG_CHECK(rg_agree(writer->team, status));
    RG_CHECK(read_table(writer, file, place.tables[0], shape->rows, &axes->rows));
    if (strcmp(place.tables[0], place.tables[1]) == 0)
        axes->cols = rg_axis_keep(axes->rows);
    else if (*place.tables[1])
        status = read_table(writer, file, place.tables[1], shape->cols, &axes->cols);
done:
    rg_h5_close(file);
    rg_h5_restore(printer);
    return status;
}
