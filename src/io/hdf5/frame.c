/* Creates the groups, attributes and empty arrays of a Binsparse or AnnData file. */
#include "io/hdf5/frame.h"

#include "core/limits.h"
#include "io/file.h"
#include "io/hdf5/library.h"
#include "io/text/decimal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int rg_h5_item_bytes(const rg_writer *writer, int section) {
    if (section == RG_VALUES)
        return writer->shape.type == RG_BOOL ? 1 : (int)rg_type_bytes(writer->shape.type);
    int64_t bound = section == RG_POINTERS ? writer->nnz : writer->shape.cols;
    return bound > rg_limits.narrow_columns ? 8 : 4;
}

enum {
    METADATA_BYTES = 32 << 10, /* more than HDF5 needs for its own records */
    NAME_BYTES = 48,           /* more than a name takes in the file */
    NAME_BATCH = 1 << 14,
    MOST_NAMES = 100000000,
};

static bool put_attribute(hid_t object, const char *name, hid_t type, hid_t space,
                          const void *data) {
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = attribute >= 0 && H5Awrite(attribute, type, data) >= 0;
    rg_h5_close(attribute);
    rg_h5_close(space);
    return written;
}

static hid_t text_type(void) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

static bool put_text(hid_t object, const char *name, const char *text) {
    hid_t type = text_type();
    bool written = put_attribute(object, name, type, H5Screate(H5S_SCALAR), &text);
    rg_h5_close(type);
    return written;
}

static hid_t value_type(const rg_writer *writer) {
    rg_type type = writer->shape.type;
    if (writer->format == RG_FORMAT_ANNDATA && rg_type_is_complex(type))
        return rg_h5_complex_type(type, "r", "i");
    if (writer->format != RG_FORMAT_ANNDATA || type != RG_BOOL)
        return H5Tcopy(rg_h5_scalar_type(type));
    hid_t truth = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(truth, "FALSE", &(int8_t){0});
    H5Tenum_insert(truth, "TRUE", &(int8_t){1});
    return truth;
}

static int64_t array_bytes(const rg_writer *writer, int section) {
    return (section == RG_POINTERS ? writer->shape.rows + 1 : writer->nnz) *
           rg_h5_item_bytes(writer, section);
}

/* Allocates a contiguous dataset, gives its place, and closes `type`. */
static bool put_array(hid_t group, const char *name, hid_t type, int64_t bytes, int64_t *place) {
    hsize_t length = type < 0 ? 0 : (hsize_t)bytes / H5Tget_size(type);
    hid_t space = H5Screate_simple(1, &length, NULL), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(creation, false);
    hid_t dataset = H5Dcreate2(group, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    haddr_t address = length > 0 ? H5Dget_offset(dataset) : 0;
    *place = (int64_t)address;
    rg_h5_close(dataset);
    rg_h5_close(creation);
    rg_h5_close(space);
    rg_h5_close(type);
    return dataset >= 0 && address != HADDR_UNDEF;
}

static bool put_arrays(const rg_writer *writer, hid_t group, const char *const *names,
                       int64_t *places) {
    for (int s = 0; s < RG_SECTIONS; s++) {
        hid_t index = rg_h5_item_bytes(writer, s) == 4 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64;
        hid_t type = s == RG_VALUES ? value_type(writer) : H5Tcopy(index);
        if (!put_array(group, names[s], type, array_bytes(writer, s), &places[s]))
            return false;
    }
    return true;
}

static bool put_binsparse(const rg_writer *writer, hid_t file, const char *text, int64_t *places) {
    static const char *const names[] = {"pointers_to_1", "indices_1", "values"};
    return put_text(file, "binsparse", text) && put_arrays(writer, file, names, places);
}

static bool put_encoding(hid_t object, const char *type, const char *version) {
    return put_text(object, "encoding-type", type) && put_text(object, "encoding-version", version);
}

/* How many names an axis gets, or -1. Too long an axis gets none, and AnnData numbers it. */
static int64_t name_count(const rg_writer *writer, int axis) {
    int64_t length = axis == 0 ? writer->shape.rows : writer->shape.cols;
    return writer->format == RG_FORMAT_ANNDATA && length <= MOST_NAMES ? length : -1;
}

static bool put_annotations(const rg_writer *writer, hid_t file, int axis) {
    hid_t group = H5Gcreate2(file, axis ? "var" : "obs", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    int64_t count = name_count(writer, axis);
    bool written = count < 0 ? put_encoding(group, "dict", "0.1.0")
                             : put_encoding(group, "dataframe", "0.2.0");
    if (written && count >= 0) {
        hid_t type = text_type(), space = H5Screate_simple(1, &(hsize_t){(hsize_t)count}, NULL);
        hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
        H5Pset_obj_track_times(creation, false);
        hid_t names = H5Dcreate2(group, "_index", type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
        written = put_encoding(names, "string-array", "0.2.0") &&
                  put_text(group, "_index", "_index") &&
                  put_attribute(group, "column-order", H5T_NATIVE_DOUBLE,
                                H5Screate_simple(1, &(hsize_t){0}, NULL), &(double){0});
        rg_h5_close(names);
        rg_h5_close(creation);
        rg_h5_close(space);
        rg_h5_close(type);
    }
    rg_h5_close(group);
    return written;
}

/* The names are the numbers from 0, as AnnData's own defaults are. */
static rg_status put_name_batch(const rg_writer *writer, hid_t dataset, hsize_t first,
                                hsize_t count) {
    _Static_assert(NAME_BATCH * (sizeof(char *) + RG_DECIMAL_BYTES) <= RG_WRITER_BUFFER_BYTES,
                   "a batch of names fits the buffer");
    char **names = (char **)writer->buffer, *text = (char *)(names + count);
    for (hsize_t i = 0; i < count; i++) {
        names[i] = text;
        text = rg_print_unsigned(text, first + i);
        *text++ = '\0';
    }
    hid_t type = text_type(), batch = H5Screate_simple(1, &count, NULL);
    hid_t all = H5Dget_space(dataset);
    H5Sselect_hyperslab(all, H5S_SELECT_SET, &first, NULL, &count, NULL);
    rg_status status = H5Dwrite(dataset, type, batch, all, H5P_DEFAULT, writer->buffer) < 0
                           ? rg_h5_fail(RG_IO_FAILED, "HDF5 cannot write the names")
                           : RG_OK;
    rg_h5_close(all);
    rg_h5_close(batch);
    rg_h5_close(type);
    return status;
}

static rg_status put_names(const rg_writer *writer, hid_t file, int axis) {
    int64_t count = name_count(writer, axis);
    if (count <= 0)
        return RG_OK;
    hid_t dataset = H5Dopen2(file, axis ? "var/_index" : "obs/_index", H5P_DEFAULT);
    rg_status status = RG_OK;
    for (int64_t first = 0; first < count; first += NAME_BATCH) {
        RG_CHECK(rg_team_poll(writer->team));
        RG_CHECK(put_name_batch(writer, dataset, (hsize_t)first,
                                (hsize_t)rg_least(NAME_BATCH, count - first)));
    }
done:
    rg_h5_close(dataset);
    return status;
}

static bool put_anndata(const rg_writer *writer, hid_t file, const char *text, int64_t *places) {
    static const char *const names[] = {"indptr", "indices", "data"};
    int64_t shape[] = {writer->shape.rows, writer->shape.cols};
    hid_t group = H5Gcreate2(file, "X", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = put_encoding(file, "anndata", "0.1.0") && put_text(file, "provenance", text) &&
                   put_encoding(group, "csr_matrix", "0.1.0") &&
                   put_attribute(group, "shape", H5T_NATIVE_INT64,
                                 H5Screate_simple(1, &(hsize_t){2}, NULL), shape) &&
                   put_annotations(writer, file, 0) && put_annotations(writer, file, 1) &&
                   put_arrays(writer, group, names, places);
    rg_h5_close(group);
    return written;
}

static char *binsparse_descriptor(const rg_writer *writer) {
    static const char *const value_types[RG_TYPE_COUNT] = {[RG_F32] = "float32",
                                                           [RG_F64] = "float64",
                                                           [RG_C64] = "complex[float32]",
                                                           [RG_C128] = "complex[float64]",
                                                           [RG_I64] = "int64",
                                                           [RG_U64] = "uint64",
                                                           [RG_BOOL] = "bint8"};
    json_t *root =
        json_pack("{s:{s:s,s:s,s:[I,I],s:I,s:{s:s,s:s,s:s}},s:O}", "binsparse", "version",
                  writer->long_version ? "0.1.0" : "0.1", "format", "CSR", "shape",
                  (json_int_t)writer->shape.rows, (json_int_t)writer->shape.cols,
                  "number_of_stored_values", (json_int_t)writer->nnz, "data_types", "pointers_to_1",
                  rg_h5_item_bytes(writer, RG_POINTERS) == 4 ? "int32" : "int64", "indices_1",
                  rg_h5_item_bytes(writer, RG_INDICES) == 4 ? "int32" : "int64", "values",
                  value_types[writer->shape.type], "provenance", writer->provenance);
    char *text = json_dumps(root, JSON_ENSURE_ASCII);
    json_decref(root);
    return text;
}

/* HDF5 cannot close a file after a failed write, and then crashes at exit. So a full disk or a
 * size limit has to be met here first. */
static rg_status try_space(const rg_writer *writer, int64_t text_bytes) {
    int64_t size = METADATA_BYTES + text_bytes;
    memset(writer->buffer, 0xff, METADATA_BYTES);
    for (int64_t done = 0; done < size; done += METADATA_BYTES)
        RG_TRY(rg_write_at(writer->output.file, writer->buffer,
                           rg_least(METADATA_BYTES, size - done), done));
    int64_t names = (name_count(writer, 0) + name_count(writer, 1)) * NAME_BYTES;
    errno = names > 0 ? posix_fallocate(writer->output.file, size, names) : 0;
    if (errno == ENOSPC || errno == EDQUOT)
        return rg_write_failed();
    size += names;
    for (int s = 0; s < RG_SECTIONS; s++)
        size += array_bytes(writer, s);
    return ftruncate(writer->output.file, size) == 0 ? RG_OK : rg_write_failed();
}

static rg_status create(const rg_writer *writer, const char *text, int64_t *places) {
    hid_t access = rg_h5_file_access();
    hid_t file = H5Fcreate(writer->output.draft, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    rg_status status = file < 0 ? rg_h5_fail(RG_IO_FAILED, "HDF5 cannot create the file") : RG_OK;
    rg_h5_close(access);
    RG_TRY(status);
    bool written = writer->format == RG_FORMAT_ANNDATA ? put_anndata(writer, file, text, places)
                                                       : put_binsparse(writer, file, text, places);
    for (int axis = 0; axis < 2 && written && status == RG_OK; axis++)
        status = put_names(writer, file, axis);
    if ((H5Fclose(file) < 0 || !written) && status == RG_OK)
        return rg_h5_fail(RG_IO_FAILED, "HDF5 cannot write the file");
    return status;
}

/* Tells the output of all that the ranks will not write: the gaps around the arrays, in whichever
 * order HDF5 placed those, and the first row offset. */
static rg_status note_frame(rg_writer *writer, const int64_t *places) {
    int64_t size = lseek(writer->output.file, 0, SEEK_END);
    for (int after = -1; after < RG_SECTIONS; after++) {
        if (after >= 0 && array_bytes(writer, after) == 0)
            continue;
        int64_t start = after < 0 ? 0 : places[after] + array_bytes(writer, after), end = size;
        for (int s = 0; s < RG_SECTIONS; s++)
            if (array_bytes(writer, s) > 0 && places[s] >= start)
                end = rg_least(end, places[s] +
                                        (s == RG_POINTERS) * (int64_t)rg_h5_item_bytes(writer, s));
        RG_TRY(rg_output_note(&writer->output, RG_SECTIONS + 1 + after, start, end));
    }
    return RG_OK;
}

rg_status rg_h5_create_frame(rg_writer *writer, int64_t places[RG_SECTIONS]) {
    char *text = writer->format == RG_FORMAT_ANNDATA
                     ? json_dumps(writer->provenance, JSON_ENSURE_ASCII)
                     : binsparse_descriptor(writer);
    if (!text)
        return rg_fail(RG_NO_MEMORY, "out of memory for the description of the output");
    rg_h5_printer printer = rg_h5_silence();
    rg_status status = try_space(writer, (int64_t)strlen(text));
    if (status == RG_OK)
        status = create(writer, text, places);
    rg_h5_restore(printer);
    free(text);
    return status == RG_OK ? note_frame(writer, places) : status;
}
