#include "io/hdf5/names_write.h"

#include "core/memory.h"
#include "io/hdf5/attributes.h"
#include "io/hdf5/names.h"
#include "io/text/decimal.h"

#include <stdlib.h>

enum {
    NAME_BYTES = 48, /* more than a name takes in the file beside its text */
    BATCH = 1 << 16,
    MOST_MADE_UP = 100000000,
};

/* The datasets of one axis, on rank 0. */
typedef struct lists {
    const rg_writer *writer;
    const rg_axis *axis;
    int64_t length;
    bool anndata, has_names;
    hid_t names, order;
} lists;

/* AnnData needs names, so it gets numbers; but too long an axis gets none, and AnnData numbers it.
 */
static lists lists_for(const rg_writer *writer, int which) {
    lists out = {writer, which ? writer->axes.cols : writer->axes.rows,
                 which ? writer->shape.cols : writer->shape.rows,
                 .anndata = writer->format == RG_FORMAT_ANNDATA};
    out.has_names = out.anndata ? out.axis || out.length <= MOST_MADE_UP : rg_axis_named(out.axis);
    return out;
}

/* Converting to UTF-8 may double a name, and so may the gaps in HDF5's heaps. */
int64_t rg_h5_axes_bytes(const rg_writer *writer) {
    int64_t bytes = 0;
    for (int which = 0; which < 2 && !*writer->inside; which++) {
        lists out = lists_for(writer, which);
        bytes += (out.has_names * NAME_BYTES + rg_axis_ordered(out.axis) * 8) * out.length;
        bytes += out.axis ? 3 * out.axis->name_bytes : 0;
    }
    return bytes;
}

/* Closes `type`. */
static hid_t create_list(hid_t group, const char *name, hid_t type, int64_t length) {
    hid_t space = H5Screate_simple(1, &(hsize_t){(hsize_t)length}, NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    hid_t dataset = H5Dcreate2(group, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    rg_h5_close(creation);
    rg_h5_close(space);
    rg_h5_close(type);
    return dataset;
}

static bool create_lists(hid_t group, const char *names, const char *order, lists *out) {
    if (out->has_names)
        out->names = create_list(group, names, rg_h5_text_type(), out->length);
    if (rg_axis_ordered(out->axis))
        out->order = create_list(group, order, H5Tcopy(H5T_NATIVE_INT64), out->length);
    return out->names >= 0 && out->order >= 0;
}

static bool describe_table(hid_t table, const lists *out) {
    const char *column = RG_ANNDATA_ORDER;
    hid_t type = out->order ? rg_h5_text_type() : H5Tcopy(H5T_NATIVE_DOUBLE);
    bool written =
        rg_h5_put_attribute(table, "column-order", type,
                            H5Screate_simple(1, &(hsize_t){out->order != 0}, NULL), &column) &&
        rg_h5_put_encoding(table, "dataframe", "0.2.0") &&
        rg_h5_put_text(table, "_index", "_index") &&
        rg_h5_put_encoding(out->names, "string-array", "0.2.0") &&
        (rg_axis_named(out->axis) || rg_h5_put_text(out->names, RG_ANNDATA_UNNAMED, "true")) &&
        (!out->order || rg_h5_put_encoding(out->order, "array", "0.2.0"));
    rg_h5_close(type);
    return written;
}

static bool create_table(hid_t file, int which, lists *out) {
    hid_t table = H5Gcreate2(file, which ? "var" : "obs", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = out->has_names ? create_lists(table, "_index", RG_ANNDATA_ORDER, out) &&
                                        describe_table(table, out)
                                  : rg_h5_put_encoding(table, "dict", "0.1.0");
    rg_h5_close(table);
    return written;
}

static rg_status put_items(hid_t dataset, hsize_t first, hsize_t count, const void *items) {
    hid_t type = H5Dget_type(dataset), batch = H5Screate_simple(1, &count, NULL);
    hid_t all = H5Dget_space(dataset);
    H5Sselect_hyperslab(all, H5S_SELECT_SET, &first, NULL, &count, NULL);
    rg_status status = H5Dwrite(dataset, type, batch, all, H5P_DEFAULT, items) < 0
                           ? rg_h5_fail(RG_IO_FAILED, "HDF5 cannot write the names")
                           : RG_OK;
    rg_h5_close(all);
    rg_h5_close(batch);
    rg_h5_close(type);
    return status;
}

static bool is_utf8(const char *name) {
    const char *at = name;
    while (*at && !(*at & 0x80))
        at++;
    json_t *checked = *at ? json_string(name) : json_true();
    json_decref(checked);
    return checked;
}

static rg_status add_as_latin1(const char *name, rg_names *names) {
    char *text = NULL, *end = NULL;
    RG_TRY(rg_host_alloc_zeroed((int64_t)strlen(name) + 1, 2, &text, "names"));
    for (end = text; *name; name++) {
        unsigned char byte = (unsigned char)*name;
        if (byte >= 0x80)
            *end++ = (char)(0xc0 | byte >> 6);
        *end++ = (char)(byte < 0x80 ? byte : byte & 0xbf);
    }
    rg_status status = rg_names_add(names, text, SIZE_MAX);
    free(text);
    return status;
}

/* Without a name, an item is called by its original place, as AnnData would call it. */
static rg_status add_name(const lists *out, const char *given, int64_t place, rg_names *names) {
    char number[RG_DECIMAL_BYTES];
    if (!given)
        return rg_names_add(names, number, (size_t)(rg_print_unsigned(number, place) - number));
    if (!out->anndata || is_utf8(given))
        return rg_names_add(names, given, SIZE_MAX);
    rg_warn(out->writer->team,
            "%.900s: AnnData needs names in UTF-8, so others were taken as Latin-1",
            out->writer->name);
    return add_as_latin1(given, names);
}

static rg_status put_names(const lists *out, int64_t first, int64_t count, const rg_names *given,
                           const int64_t *order) {
    rg_names names = {0};
    const char **pointers = NULL;
    rg_status status = RG_OK;
    for (int64_t i = 0; i < count; i++)
        RG_CHECK(add_name(out, given->count ? rg_name_at(given, i) : NULL,
                          order ? order[i] : first + i, &names));
    RG_CHECK(rg_host_alloc(count, sizeof *pointers, &pointers, "names"));
    for (int64_t i = 0; i < count; i++)
        pointers[i] = rg_name_at(&names, i);
    status = put_items(out->names, (hsize_t)first, (hsize_t)count, (const void *)pointers);
done:
    free((void *)pointers);
    rg_names_release(&names);
    return status;
}

/* Collective if there is an axis. Keeps a failure of rank 0 for the next agreement. */
static rg_status put_batch(const lists *out, rg_status *own, int64_t first) {
    rg_team *team = out->writer->team;
    int64_t count = team->rank == 0 ? rg_least(BATCH, out->length - first) : 0, *order = NULL;
    rg_names names = {0};
    rg_status status = *own;
    if (out->axis)
        status = rg_axis_get(team, *own, out->axis, NULL, first, count, &names, &order);
    if (status == RG_OK && out->names)
        *own = put_names(out, first, count, &names, order);
    if (status == RG_OK && *own == RG_OK && out->order)
        *own = put_items(out->order, (hsize_t)first, (hsize_t)count, order);
    if (status == RG_OK && *own == RG_OK && !out->axis)
        *own = rg_team_poll(team);
    rg_names_release(&names);
    free(order);
    return status;
}

rg_status rg_h5_write_axes(const rg_writer *writer, rg_status status, hid_t file) {
    bool writes = writer->team->rank == 0;
    for (int which = 0; which < 2 && !*writer->inside; which++) {
        lists out = lists_for(writer, which);
        if (writes && status == RG_OK &&
            !(out.anndata
                  ? create_table(file, which, &out)
                  : create_lists(file, RG_BINSPARSE_NAMES(which), RG_BINSPARSE_ORDER(which), &out)))
            status = rg_h5_fail(RG_IO_FAILED, "HDF5 cannot write the file");
        rg_status agreed = RG_OK;
        bool takes_part = out.axis || (writes && out.has_names);
        for (int64_t first = 0; takes_part && agreed == RG_OK && first < out.length; first += BATCH)
            agreed = put_batch(&out, &status, first);
        rg_h5_close(out.names);
        rg_h5_close(out.order);
        status = agreed == RG_OK ? status : agreed;
    }
    return status;
}
