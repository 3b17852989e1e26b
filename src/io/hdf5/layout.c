#include "io/hdf5/layout.h"

#include "io/hdf5/storage.h"

#include <stdlib.h>

bool rg_h5_is_sparse(hid_t group) {
    return rg_h5_has_attribute(group, "binsparse") || rg_h5_follows_convention(group);
}

/* MATLAB stores strings and objects as integers too, and marks them and logical arrays. */
static bool is_matlab_text(hid_t dataset) {
    int64_t decoding = 0;
    return rg_h5_has_attribute(dataset, "MATLAB_object_decode") ||
           (rg_h5_has_attribute(dataset, "MATLAB_int_decode") &&
            rg_h5_sizes(dataset, "MATLAB_int_decode", 1, &decoding) == RG_OK && decoding > 1);
}

static bool is_dense(const rg_array *array) {
    return array->dimensions == 2 && array->type != RG_TYPE_COUNT &&
           !is_matlab_text(array->dataset) && !rg_h5_has_attribute(array->dataset, "MATLAB_empty");
}

bool rg_h5_is_dense(hid_t file, const char *path) {
    rg_array array;
    bool dense = rg_h5_array_open(file, path, &array) == RG_OK && is_dense(&array);
    rg_h5_array_close(&array);
    return dense;
}

static rg_status describe_dense(hid_t file, const char *path, rg_stored_matrix *layout) {
    rg_array *values = &layout->values;
    int logical = -1;
    RG_TRY(rg_h5_array_open(file, path, values));
    if (!is_dense(values))
        return rg_fail(RG_BAD_INPUT, "the dataset is not a two-dimensional array of numbers");
    RG_TRY(rg_h5_text_among(values->dataset, "MATLAB_class", (const char *[]){"logical", NULL},
                            &logical));
    layout->storage = RG_DENSE;
    layout->boolean = logical == 0;
    RG_TRY(rg_h5_describe_dense(layout));
    layout->shape.rows = layout->by_column ? values->row_length : values->rows;
    layout->shape.cols = layout->by_column ? values->rows : values->row_length;
    return RG_OK;
}

static rg_status describe(hid_t file, const char *path, rg_watch *watch, rg_stored_matrix *layout) {
    hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    if (object < 0)
        return rg_h5_fail(RG_BAD_INPUT, "HDF5 cannot open it");
    rg_status status = RG_OK;
    if (H5Iget_type(object) == H5I_DATASET)
        status = describe_dense(file, path, layout);
    else if (rg_h5_has_attribute(object, "binsparse"))
        status = rg_binsparse_describe(object, layout);
    else
        status = rg_h5_describe_sparse(object, layout);
    if (status == RG_OK)
        status = rg_h5_watch_file_of(object, watch);
    rg_h5_close(object);
    return status;
}

rg_status rg_h5_layout_open(hid_t file, const char *path, rg_watch *watch,
                            rg_stored_matrix *layout) {
    *layout = (rg_stored_matrix){.stored = -1};
    RG_TRY(describe(file, path, watch, layout));
    const rg_array *arrays[] = {&layout->majors, &layout->pointers, &layout->minors,
                                &layout->values};
    for (int i = 0; i < 4; i++)
        RG_TRY(rg_h5_check_storage(arrays[i]->dataset, arrays[i]->name, 0, watch));
    return rg_stored_check(layout);
}

static rg_status check_written(const rg_array *array, int64_t items) {
    return rg_h5_check_storage(array->dataset, array->name, rg_least(items, array->length), NULL);
}

/* A writer may leave out zeros on purpose in a dense matrix, in the leading offsets, and in the
 * indices of an axis of length 1. Offsets that are missing further on decrease, which is refused.
 */
rg_status rg_h5_layout_check_written(const rg_stored_matrix *layout) {
    const rg_shape *shape = &layout->shape;
    if (layout->storage == RG_DENSE)
        return RG_OK;
    if ((layout->by_column ? shape->cols : shape->rows) > 1)
        RG_TRY(check_written(&layout->majors, layout->stored));
    if ((layout->by_column ? shape->rows : shape->cols) > 1)
        RG_TRY(check_written(&layout->minors, layout->stored));
    return check_written(&layout->values, layout->stored * (layout->interleaved ? 2 : 1));
}

void rg_h5_layout_close(rg_stored_matrix *layout) {
    rg_h5_array_close(&layout->majors);
    rg_h5_array_close(&layout->pointers);
    rg_h5_array_close(&layout->minors);
    free(layout->values.source);
    rg_h5_array_close(&layout->values);
}
