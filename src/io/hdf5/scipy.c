/* Describes a group with SciPy's data, indices and indptr: AnnData, h5sparse and 10x. */
#include "io/hdf5/layout.h"
#include "io/hdf5/storage.h"

#include <stdio.h>

/* 10x does not say that it stores columns, and people save rows under the same names, even in a
 * group called /matrix and beside a list of genes. Only the barcodes tell them apart. */
static rg_status infer_axis(hid_t group, rg_h5_layout *layout, const char **convention) {
    const rg_shape *shape = &layout->shape;
    bool tenx = rg_h5_has(group, "barcodes");
    if (!tenx && shape->rows == shape->cols) {
        char path[RG_H5_PATH_BYTES] = "";
        H5Iget_name(group, path, sizeof path);
        return rg_fail(
            RG_BAD_INPUT,
            "nothing says whether this square matrix is stored by rows or by columns; "
            "give the group the attribute \"encoding-type\", with the value "
            "\"csr_matrix\" for rows or \"csc_matrix\" for columns, as in "
            "h5py.File(FILE, \"a\")[\"%.200s\"].attrs[\"encoding-type\"] = \"csr_matrix\"",
            path);
    }
    layout->by_column = shape->rows == shape->cols || layout->pointers.length - 1 != shape->rows;
    if (tenx && layout->by_column)
        *convention = "10x";
    return RG_OK;
}

rg_status rg_scipy_describe(hid_t group, rg_h5_layout *layout) {
    static const char *const axes[] = {"csr", "csc", "csr_matrix", "csc_matrix", NULL};
    static const struct {
        const char *name, *axis, *shape;
    } conventions[] = {{"AnnData", "encoding-type", "shape"},
                       {"h5sparse", "h5sparse_format", "h5sparse_shape"},
                       {"SciPy", "format", "shape"}};
    int which = 0, axis = -1;
    while (which < 2 && !rg_h5_has_attribute(group, conventions[which].axis))
        which++;
    const char *convention = conventions[which].name;
    RG_TRY(rg_h5_text_among(group, conventions[which].axis, axes, &axis));
    if (axis < 0 && rg_h5_has_attribute(group, conventions[which].axis))
        return rg_fail(RG_BAD_INPUT, "the attribute \"%s\" names neither CSR nor CSC",
                       conventions[which].axis);
    int64_t sizes[2];
    RG_TRY(rg_h5_sizes(group, conventions[which].shape, 2, sizes));
    layout->shape = (rg_shape){.rows = sizes[0], .cols = sizes[1]};
    RG_TRY(rg_h5_indices_open(group, "indptr", &layout->pointers));
    RG_TRY(rg_h5_indices_open(group, "indices", &layout->minors));
    RG_TRY(rg_h5_array_open(group, "data", &layout->values));
    layout->by_column = axis % 2 == 1;
    if (axis < 0)
        RG_TRY(infer_axis(group, layout, &convention));
    (void)snprintf(layout->format, sizeof layout->format, "%s %s", convention,
                   layout->by_column ? "CSC" : "CSR");
    return RG_OK;
}
