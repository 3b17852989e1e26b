/* Describes a sparse matrix of MATLAB 7.3. */
#include "io/hdf5/layout.h"
#include "io/hdf5/storage.h"

#include <stdio.h>

rg_status rg_matlab_describe(hid_t group, rg_h5_layout *layout) {
    int logical = -1;
    (void)snprintf(layout->format, sizeof layout->format, "MATLAB 7.3 sparse");
    RG_TRY(rg_h5_text_among(group, "MATLAB_class", (const char *[]){"logical", NULL}, &logical));
    RG_TRY(rg_h5_sizes(group, "MATLAB_sparse", 1, &layout->shape.rows));
    RG_TRY(rg_h5_indices_open(group, "jc", &layout->pointers));
    RG_TRY(rg_h5_indices_open(group, "ir", &layout->minors));
    RG_TRY(rg_h5_array_open(group, "data", &layout->values));
    if (layout->pointers.length == 0)
        return rg_fail(RG_BAD_INPUT, "jc is missing or empty");
    layout->shape.cols = layout->pointers.length - 1;
    layout->by_column = layout->padded = true;
    layout->boolean = logical == 0;
    return RG_OK;
}
