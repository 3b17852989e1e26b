#include "io/hdf5/layout.h"

#include "io/hdf5/storage.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_scipy(hid_t group) {
    return rg_h5_has(group, "indptr") || rg_h5_has_attribute(group, "h5sparse_format") ||
           (rg_h5_has(group, "indices") && rg_h5_has(group, "data") &&
            (rg_h5_has_attribute(group, "shape") || rg_h5_has(group, "shape")));
}

bool rg_h5_is_sparse(hid_t group) {
    return rg_h5_has_attribute(group, "binsparse") || rg_h5_has_attribute(group, "MATLAB_sparse") ||
           is_scipy(group);
}

/* MATLAB stores strings and objects as integers too, and marks them and logical arrays. */
static bool is_matlab_text(hid_t dataset) {
    int64_t decoding = 0;
    return rg_h5_has_attribute(dataset, "MATLAB_object_decode") ||
           (rg_h5_has_attribute(dataset, "MATLAB_int_decode") &&
            rg_h5_sizes(dataset, "MATLAB_int_decode", 1, &decoding) == RG_OK && decoding > 1);
}

static bool is_dense(const rg_h5_array *array) {
    return array->dimensions == 2 && array->type != RG_TYPE_COUNT &&
           !is_matlab_text(array->dataset) && !rg_h5_has_attribute(array->dataset, "MATLAB_empty");
}

bool rg_h5_is_dense(hid_t file, const char *path) {
    rg_h5_array array;
    bool dense = rg_h5_array_open(file, path, &array) == RG_OK && is_dense(&array);
    rg_h5_array_close(&array);
    return dense;
}

static rg_status describe_dense(hid_t file, const char *path, rg_h5_layout *layout) {
    rg_h5_array *values = &layout->values;
    int logical = -1;
    RG_TRY(rg_h5_array_open(file, path, values));
    if (!is_dense(values))
        return rg_fail(RG_BAD_INPUT, "the dataset is not a two-dimensional array of numbers");
    RG_TRY(rg_h5_text_among(values->dataset, "MATLAB_class", (const char *[]){"logical", NULL},
                            &logical));
    layout->storage = RG_DENSE;
    layout->boolean = logical == 0;
    layout->by_column = rg_h5_has_attribute(values->dataset, "MATLAB_class");
    layout->shape.rows = layout->by_column ? values->row_length : values->rows;
    layout->shape.cols = layout->by_column ? values->rows : values->row_length;
    (void)snprintf(layout->format, sizeof layout->format, "%s dense",
                   layout->by_column ? "MATLAB 7.3" : "HDF5");
    return RG_OK;
}

static rg_status describe(hid_t file, const char *path, rg_watch *watch, rg_h5_layout *layout) {
    hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    if (object < 0)
        return rg_h5_fail(RG_BAD_INPUT, "HDF5 cannot open it");
    rg_status status = RG_OK;
    if (H5Iget_type(object) == H5I_DATASET)
        status = describe_dense(file, path, layout);
    else if (rg_h5_has_attribute(object, "binsparse"))
        status = rg_binsparse_describe(object, layout);
    else if (rg_h5_has_attribute(object, "MATLAB_sparse"))
        status = rg_matlab_describe(object, layout);
    else
        status = rg_scipy_describe(object, layout);
    if (status == RG_OK)
        status = rg_h5_watch_file_of(object, watch);
    rg_h5_close(object);
    return status;
}

static rg_status check_length(const rg_h5_array *array, int64_t needed, bool padded,
                              const char *reason) {
    if (array->length == needed || (padded && array->length > needed))
        return RG_OK;
    if (!array->dataset)
        return rg_fail(RG_BAD_INPUT, "the dataset %s is missing", array->name);
    return rg_fail(RG_BAD_INPUT, "%s has length %" PRId64 ", but %s it needs %" PRId64, array->name,
                   array->length, reason, needed);
}

static rg_status count_compressed(const rg_h5_layout *layout, int64_t *count) {
    const rg_h5_array *pointers = &layout->pointers;
    int64_t ranges = layout->listed      ? layout->majors.length
                     : layout->by_column ? layout->shape.cols
                                         : layout->shape.rows;
    int64_t first = *count = 0;
    if (pointers->length == 0 && (ranges == 0 || layout->stored == 0))
        return RG_OK;
    RG_TRY(check_length(pointers, rg_least(ranges, INT64_MAX - 1) + 1, false,
                        layout->listed ? "for the length of indices_0" : "for the shape"));
    RG_TRY(rg_h5_read_indices(pointers, 0, 1, sizeof first, &first));
    RG_TRY(rg_h5_read_indices(pointers, ranges, 1, sizeof *count, count));
    if (first != 0)
        return rg_fail(RG_BAD_INPUT, "%s[0] is %" PRId64 ", but offsets must start at 0",
                       pointers->name, first);
    if (*count < 0)
        return rg_fail(RG_BAD_INPUT, "%s ends with the negative offset %" PRId64, pointers->name,
                       *count);
    return RG_OK;
}

static rg_status check_lengths(rg_h5_layout *layout) {
    int64_t count = layout->majors.length;
    char reason[64] = "for the length of indices_0";
    if (layout->storage == RG_COMPRESSED) {
        RG_TRY(count_compressed(layout, &count));
        (void)snprintf(reason, sizeof reason, "for the last offset in %s", layout->pointers.name);
    } else if (layout->storage == RG_DENSE) {
        if (__builtin_mul_overflow(layout->shape.rows, layout->shape.cols, &count))
            count = INT64_MAX;
        (void)snprintf(reason, sizeof reason, "for the shape");
    }
    if (count > INT64_MAX / 2)
        return rg_fail(RG_BAD_INPUT, "the matrix claims over 2^62 entries");
    if (layout->storage != RG_DENSE && !layout->vector)
        RG_TRY(check_length(&layout->minors, count, layout->padded, reason));
    int parts = layout->interleaved ? 2 : 1;
    if (layout->iso && count > 0)
        RG_TRY(check_length(&layout->values, parts, false, "as an iso value"));
    else if (!layout->iso && !layout->pattern)
        RG_TRY(check_length(&layout->values, count * parts, layout->padded, reason));
    if (layout->stored >= 0 && layout->stored != count && layout->storage != RG_DENSE)
        return rg_fail(RG_BAD_INPUT,
                       "\"number_of_stored_values\" is %" PRId64 ", but the arrays hold %" PRId64,
                       layout->stored, count);
    layout->stored = count;
    return RG_OK;
}

static rg_status choose_type(rg_h5_layout *layout) {
    const rg_h5_array *values = &layout->values;
    rg_type type = values->type;
    if (type == RG_TYPE_COUNT && values->length > 0)
        return rg_fail(RG_BAD_INPUT,
                       "%s must hold integers, booleans, or real or complex numbers of at most "
                       "64 bits a part",
                       values->name);
    if (values->rows > 1 && values->row_length > 1 && layout->storage != RG_DENSE &&
        !(layout->interleaved && values->row_length == 2))
        return rg_fail(RG_BAD_INPUT, "%s must be a list, and it has two dimensions", values->name);
    if (type == RG_TYPE_COUNT)
        type = layout->boolean ? RG_I64 : RG_F64;
    layout->interleaved &= !rg_type_is_complex(type);
    if (layout->interleaved && rg_type_is_integer(type))
        return rg_fail(RG_BAD_INPUT, "values is declared complex, but holds integers");
    if (layout->interleaved)
        type = type == RG_F32 ? RG_C64 : RG_C128;
    layout->boolean = (layout->boolean || values->boolean) && type == RG_I64;
    layout->shape.type = layout->pattern ? RG_BOOL : type;
    return RG_OK;
}

rg_status rg_h5_layout_open(hid_t file, const char *path, rg_watch *watch, rg_h5_layout *layout) {
    *layout = (rg_h5_layout){.stored = -1};
    RG_TRY(describe(file, path, watch, layout));
    const rg_h5_array *arrays[] = {&layout->majors, &layout->pointers, &layout->minors,
                                   &layout->values};
    for (int i = 0; i < 4; i++)
        RG_TRY(rg_h5_check_storage(arrays[i]->dataset, arrays[i]->name, 0, watch));
    RG_TRY(choose_type(layout));
    RG_TRY(check_lengths(layout));
    return rg_shape_check_symmetry(&layout->shape);
}

static rg_status check_written(const rg_h5_array *array, int64_t items) {
    return rg_h5_check_storage(array->dataset, array->name, rg_least(items, array->length), NULL);
}

/* A writer may leave out zeros on purpose in a dense matrix, in the leading offsets, and in the
 * indices of an axis of length 1. Offsets that are missing further on decrease, which is refused.
 */
rg_status rg_h5_layout_check_written(const rg_h5_layout *layout) {
    const rg_shape *shape = &layout->shape;
    if (layout->storage == RG_DENSE)
        return RG_OK;
    if ((layout->by_column ? shape->cols : shape->rows) > 1)
        RG_TRY(check_written(&layout->majors, layout->stored));
    if ((layout->by_column ? shape->rows : shape->cols) > 1)
        RG_TRY(check_written(&layout->minors, layout->stored));
    return check_written(&layout->values, layout->stored * (layout->interleaved ? 2 : 1));
}

void rg_h5_layout_close(rg_h5_layout *layout) {
    rg_h5_array_close(&layout->majors);
    rg_h5_array_close(&layout->pointers);
    rg_h5_array_close(&layout->minors);
    rg_h5_array_close(&layout->values);
}

rg_status rg_h5_read_values(const rg_h5_layout *layout, int64_t first, int64_t count,
                            char *values) {
    int parts = layout->interleaved ? 2 : 1;
    if (layout->pattern || count == 0)
        return RG_OK;
    if (!layout->iso)
        return rg_h5_read_items(&layout->values, first * parts, count * parts, values);
    RG_TRY(rg_h5_read_items(&layout->values, 0, parts, values));
    size_t bytes = rg_type_bytes(layout->shape.type);
    for (int64_t e = 1; e < count; e++)
        rg_copy_item(values, e, values, 0, bytes);
    return RG_OK;
}
