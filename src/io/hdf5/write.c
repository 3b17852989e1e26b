/* Creates the groups, attributes and empty arrays of a Binsparse or AnnData file. */
/* Writes the HDF5 structure round the three arrays of an output. Only rank 0 calls HDF5, so a
 * serial build is enough. */
#include "io/hdf5/hdf5.h"

#include "io/file.h"
#include "io/hdf5/append.h"
#include "io/hdf5/attributes.h"
#include "io/hdf5/names_write.h"
#include "io/output/csr.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { METADATA_BYTES = 32 << 10 }; /* more than HDF5 needs for its own records */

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
           rg_csr_item_bytes(writer, section);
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
        hid_t index = rg_csr_item_bytes(writer, s) == 4 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64;
        hid_t type = s == RG_VALUES ? value_type(writer) : H5Tcopy(index);
        if (!put_array(group, names[s], type, array_bytes(writer, s), &places[s]))
            return false;
    }
    return true;
}

static bool put_binsparse(const rg_writer *writer, hid_t file, const char *text, int64_t *places) {
    static const char *const names[] = {"pointers_to_1", "indices_1", "values"};
    return rg_h5_put_text(file, "binsparse", text) && put_arrays(writer, file, names, places);
}

static bool put_matrix(const rg_writer *writer, hid_t file, const char *path, int64_t *places) {
    static const char *const names[] = {"indptr", "indices", "data"};
    int64_t shape[] = {writer->shape.rows, writer->shape.cols};
    hid_t group = H5Gcreate2(file, path, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = rg_h5_put_encoding(group, "csr_matrix", "0.1.0") &&
                   rg_h5_put_attribute(group, "shape", H5T_NATIVE_INT64,
                                       H5Screate_simple(1, &(hsize_t){2}, NULL), shape) &&
                   put_arrays(writer, group, names, places);
    rg_h5_close(group);
    return written;
}

static bool put_anndata(const rg_writer *writer, hid_t file, const char *text, int64_t *places) {
    return rg_h5_put_encoding(file, "anndata", "0.1.0") &&
           rg_h5_put_text(file, "provenance", text) && put_matrix(writer, file, "X", places);
}

/* Makes the slot's group if it is missing, and empties the matrix's place in it. */
static bool make_room(hid_t file, const char *path) {
    char slot[RG_H5_PATH_BYTES];
    (void)snprintf(slot, sizeof slot, "%.*s", (int)(strrchr(path, '/') - path), path);
    if (rg_h5_has(file, slot))
        return !rg_h5_has(file, path) || H5Ldelete(file, path, H5P_DEFAULT) >= 0;
    hid_t group = H5Gcreate2(file, slot, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = rg_h5_put_encoding(group, "dict", "0.1.0");
    rg_h5_close(group);
    return written;
}

static bool put_addition(const rg_writer *writer, hid_t file, const char *text, int64_t *places) {
    if (!make_room(file, writer->inside) || !put_matrix(writer, file, writer->inside, places))
        return false;
    hid_t group = H5Gopen2(file, writer->inside, H5P_DEFAULT);
    bool written = rg_h5_put_text(group, "provenance", text);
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
                  rg_csr_item_bytes(writer, RG_POINTERS) == 4 ? "int32" : "int64", "indices_1",
                  rg_csr_item_bytes(writer, RG_INDICES) == 4 ? "int32" : "int64", "values",
                  value_types[writer->shape.type], "provenance", writer->provenance);
    char *text = json_dumps(root, JSON_ENSURE_ASCII);
    json_decref(root);
    return text;
}

/* HDF5 cannot close a file after a failed write, and then crashes at exit. So a full disk or a
 * size limit has to be met here first. */
static rg_status try_space(const rg_writer *writer, int64_t text_bytes) {
    int file = writer->output.file;
    int64_t start = lseek(file, 0, SEEK_END), size = start + METADATA_BYTES + text_bytes;
    memset(writer->buffer, 0xff, METADATA_BYTES);
    for (int64_t done = start; done < size; done += METADATA_BYTES)
        RG_TRY(rg_write_at(file, writer->buffer, rg_least(METADATA_BYTES, size - done), done));
    int64_t names = rg_h5_axes_bytes(writer);
    errno = names > 0 ? posix_fallocate(file, size, names) : 0;
    if (errno == ENOSPC || errno == EDQUOT)
        return rg_write_failed();
    size += names;
    for (int s = 0; s < RG_SECTIONS; s++)
        size += array_bytes(writer, s);
    return ftruncate(file, size) == 0 && ftruncate(file, start) == 0 ? RG_OK : rg_write_failed();
}

static rg_status open_draft(rg_writer *writer, int64_t text_bytes, hid_t *file) {
    const char *draft = writer->output.draft;
    RG_TRY(rg_output_create(&writer->output));
    if (*writer->inside)
        RG_TRY(rg_output_copy_target(&writer->output));
    RG_TRY(try_space(writer, text_bytes));
    hid_t access = rg_h5_file_access();
    *file = *writer->inside ? H5Fopen(draft, H5F_ACC_RDWR, access)
                            : H5Fcreate(draft, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    rg_status status = *file < 0 ? rg_h5_fail(RG_IO_FAILED, "HDF5 cannot create the file") : RG_OK;
    rg_h5_close(access);
    RG_TRY(status);
    return *writer->inside ? rg_h5_check_slot(writer, *file, &writer->shape) : RG_OK;
}

static rg_status begin_frame(rg_writer *writer, hid_t *file, int64_t *places) {
    bool anndata = writer->format == RG_FORMAT_ANNDATA;
    char *text =
        anndata ? json_dumps(writer->provenance, JSON_ENSURE_ASCII) : binsparse_descriptor(writer);
    if (!text)
        return rg_fail(RG_NO_MEMORY, "out of memory for the description of the output");
    rg_status status = open_draft(writer, (int64_t)strlen(text), file);
    if (status == RG_OK && !(*writer->inside ? put_addition
                             : anndata       ? put_anndata
                                             : put_binsparse)(writer, *file, text, places))
        status = rg_h5_fail(RG_IO_FAILED, "HDF5 cannot write the file");
    free(text);
    return status;
}

/* Tells the output of all that the ranks will not write: the gaps around the arrays, in whichever
 * order HDF5 placed those, and the first row offset, which it writes. */
static rg_status note_frame(rg_writer *writer, const int64_t *places) {
    RG_TRY(rg_write_at(writer->output.file, &(int64_t){0}, rg_csr_item_bytes(writer, RG_POINTERS),
                       places[RG_POINTERS]));
    int64_t size = lseek(writer->output.file, 0, SEEK_END);
    for (int after = -1; after < RG_SECTIONS; after++) {
        if (after >= 0 && array_bytes(writer, after) == 0)
            continue;
        int64_t start = after < 0 ? 0 : places[after] + array_bytes(writer, after), end = size;
        for (int s = 0; s < RG_SECTIONS; s++)
            if (array_bytes(writer, s) > 0 && places[s] >= start)
                end = rg_least(end, places[s] +
                                        (s == RG_POINTERS) * (int64_t)rg_csr_item_bytes(writer, s));
        RG_TRY(rg_output_note(&writer->output, RG_SECTIONS + 1 + after, start, end));
    }
    return RG_OK;
}

static rg_status create_frame(rg_writer *writer, int64_t places[RG_SECTIONS]) {
    rg_h5_printer printer = rg_h5_silence();
    hid_t file = 0;
    rg_status status = writer->team->rank == 0 ? begin_frame(writer, &file, places) : RG_OK;
    status = rg_h5_write_axes(writer, status, file);
    if (file > 0 && H5Fclose(file) < 0 && status == RG_OK)
        status = rg_h5_fail(RG_IO_FAILED, "HDF5 cannot write the file");
    rg_h5_restore(printer);
    return status == RG_OK && file > 0 ? note_frame(writer, places) : status;
}

static rg_status begin(rg_writer *writer) {
    return rg_csr_begin(writer, create_frame);
}

static rg_status finish(rg_writer *writer) {
    return rg_csr_finish(writer, create_frame);
}

const rg_encoder rg_h5_encoder = {begin, finish, rg_csr_append, .holds_names = true,
                                  .holds_order = true};
