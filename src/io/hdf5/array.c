#include "io/hdf5/array.h"

#include "core/arrays.h"
#include "core/limits.h"
#include "io/hdf5/direct.h"

#include <stdio.h>

static bool is_real(hid_t type) {
    H5T_class_t kind = H5Tget_class(type);
    return (kind == H5T_FLOAT && H5Tget_size(type) <= 8) ||
           (kind == H5T_INTEGER && H5Tget_size(type) <= 4);
}

static bool is_single(hid_t type) {
    return H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) <= 4;
}

static void classify_compound(hid_t stored, rg_array *array) {
    static const char *const names[][2] = {
        {"r", "i"}, {"real", "imag"}, {"re", "im"}, {"Real", "Imaginary"}, {"Re", "Im"}};
    for (size_t i = 0; i < sizeof names / sizeof *names && H5Tget_nmembers(stored) == 2; i++) {
        if (H5Tget_member_index(stored, names[i][0]) < 0 ||
            H5Tget_member_index(stored, names[i][1]) < 0)
            continue;
        hid_t first = H5Tget_member_type(stored, 0), second = H5Tget_member_type(stored, 1);
        if (is_real(first) && is_real(second)) {
            array->type = is_single(first) && is_single(second) ? RG_C64 : RG_C128;
            array->memory_type = rg_h5_complex_type(array->type, names[i][0], names[i][1]);
        }
        rg_h5_close(first);
        rg_h5_close(second);
    }
}

static void classify(hid_t stored, rg_array *array) {
    H5T_class_t kind = H5Tget_class(stored);
    size_t bytes = H5Tget_size(stored);
    array->boolean = (kind == H5T_BITFIELD && bytes == 1) ||
                     (kind == H5T_ENUM && H5Tget_member_index(stored, "TRUE") >= 0);
    if (kind == H5T_COMPOUND)
        classify_compound(stored, array);
#if H5_VERSION_GE(2, 0, 0) && defined(H5_HAVE_COMPLEX_NUMBERS)
    if (kind == H5T_COMPLEX && bytes <= 16) {
        array->type = bytes <= 8 ? RG_C64 : RG_C128;
        array->memory_type = H5Tcomplex_create(rg_h5_scalar_type(array->type));
    }
#endif
    if (bytes > 8 || (kind != H5T_INTEGER && kind != H5T_FLOAT && !array->boolean))
        return;
    if (kind == H5T_FLOAT)
        array->type = is_single(stored) ? RG_F32 : RG_F64;
    else
        array->type = bytes == 8 && H5Tget_sign(stored) == H5T_SGN_NONE ? RG_U64 : RG_I64;
    array->memory_type =
        H5Tcopy(kind == H5T_BITFIELD ? H5T_NATIVE_B64 : rg_h5_scalar_type(array->type));
}

/* Reading in ranges decompresses each chunk once only if a whole row of chunks stays cached. */
static void cache_chunks(hid_t group, rg_array *array, size_t item_bytes) {
    hsize_t chunk[2] = {1, 1};
    hid_t creation = H5Dget_create_plist(array->dataset);
    bool cached = H5Pget_nfilters(creation) > 0 && H5Pget_chunk(creation, 2, chunk) > 0;
    rg_h5_close(creation);
    if (!cached)
        return;
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 12421, chunk[0] * (array->row_length + chunk[1]) * item_bytes, 1);
    rg_h5_close(array->dataset);
    array->dataset = H5Dopen2(group, array->name, access);
    rg_h5_close(access);
}

/* A filter may be optional and unused, so a missing one counts only once a read has failed. */
static rg_status explain_failed_read(const rg_array *array) {
    char what[RG_H5_PATH_BYTES + 64];
    (void)snprintf(what, sizeof what, "cannot read %s, which may be damaged", array->name);
    rg_status status = rg_h5_fail(RG_BAD_INPUT, what);
    hid_t creation = H5Dget_create_plist(array->dataset);
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t id = H5Pget_filter2(creation, i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(id) <= 0)
            rg_fail(status,
                    "%s needs the HDF5 compression filter %d (%s), which is not installed; set "
                    "HDF5_PLUGIN_PATH to a folder with its plugin (the hdf5plugin package has "
                    "most), or save the file with gzip compression",
                    array->name, id, *name ? name : "unnamed");
    }
    rg_h5_close(creation);
    return status;
}

rg_status rg_h5_read_box(const rg_array *array, const hsize_t *start, const hsize_t *extent,
                         hid_t type, void *items) {
    hid_t stored = H5Dget_space(array->dataset);
    hid_t memory = H5Screate_simple(array->dimensions, extent, NULL);
    if (array->dimensions > 0)
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, extent, NULL);
    rg_status status = H5Dread(array->dataset, type, memory, stored, H5P_DEFAULT, items) < 0
                           ? explain_failed_read(array)
                           : RG_OK;
    rg_h5_close(memory);
    rg_h5_close(stored);
    return status;
}

static rg_status read_range(const rg_array *array, int64_t first, int64_t count, size_t index_bytes,
                            void *to) {
    hid_t type = index_bytes == 0   ? array->memory_type
                 : index_bytes == 4 ? H5T_NATIVE_INT32
                                    : H5T_NATIVE_INT64;
    char *items = to;
    if (array->threads > 0 && count > 0 && first + count <= array->length &&
        rg_h5_read_directly(array->dataset, first, count, type, array->threads, items))
        return RG_OK;
    /* HDF5 keeps a record for each chunk that a call touches, so calls stay well under the limit.
     */
    int64_t most = rg_least(rg_limits.io_bytes, 64 << 20) / 16 + 1, width = array->row_length;
    for (int64_t end = first + count; first < end;) {
        int64_t wanted = rg_least(end - first, most), skipped = first % width;
        hsize_t start[] = {first / width, skipped}, extent[] = {wanted / width, width};
        if (skipped > 0 || wanted < width) {
            extent[0] = 1;
            extent[1] = rg_least(wanted, width - skipped);
        }
        RG_TRY(rg_h5_read_box(array, start, extent, type, items));
        first += (int64_t)(extent[0] * extent[1]);
        items += extent[0] * extent[1] * H5Tget_size(type);
    }
    return RG_OK;
}

rg_status rg_h5_array_open(hid_t group, const char *name, rg_array *array) {
    *array = (rg_array){.name = name, .row_length = 1, .type = RG_TYPE_COUNT};
    if (!rg_h5_has(group, name))
        return RG_OK;
    array->dataset = H5Dopen2(group, name, H5P_DEFAULT);
    if (array->dataset < 0)
        return rg_h5_fail(RG_BAD_INPUT, name);
    array->read = read_range;
    hid_t space = H5Dget_space(array->dataset), stored = H5Dget_type(array->dataset);
    hsize_t extents[H5S_MAX_RANK] = {H5Sget_simple_extent_type(space) == H5S_SCALAR, 1};
    array->dimensions = H5Sget_simple_extent_dims(space, extents, NULL);
    array->row_length = (int64_t)extents[1];
    classify(stored, array);
    size_t item_bytes = H5Tget_size(stored);
    rg_h5_close(stored);
    rg_h5_close(space);
    if (array->dimensions < 0 || array->dimensions > 2)
        return rg_fail(RG_BAD_INPUT, "%s has %d dimensions", name, array->dimensions);
    if (__builtin_mul_overflow(extents[0], extents[1], &array->length) || array->row_length < 0 ||
        extents[0] > INT64_MAX)
        return rg_fail(RG_BAD_INPUT, "%s has over 2^63 items", name);
    array->rows = (int64_t)extents[0];
    cache_chunks(group, array, item_bytes);
    return RG_OK;
}

rg_status rg_h5_indices_open(hid_t group, const char *name, rg_array *array) {
    RG_TRY(rg_h5_array_open(group, name, array));
    return rg_array_check_indices(array);
}

void rg_h5_array_close(rg_array *array) {
    rg_h5_close(array->memory_type);
    rg_h5_close(array->dataset);
    *array = (rg_array){0};
}
