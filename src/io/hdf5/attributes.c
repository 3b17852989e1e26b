#include "io/hdf5/attributes.h"

bool rg_h5_put_attribute(hid_t object, const char *name, hid_t type, hid_t space,
                         const void *data) {
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = attribute >= 0 && H5Awrite(attribute, type, data) >= 0;
    rg_h5_close(attribute);
    rg_h5_close(space);
    return written;
}

hid_t rg_h5_text_type(void) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

bool rg_h5_put_text(hid_t object, const char *name, const char *text) {
    hid_t type = rg_h5_text_type();
    bool written = rg_h5_put_attribute(object, name, type, H5Screate(H5S_SCALAR), &text);
    rg_h5_close(type);
    return written;
}

bool rg_h5_put_encoding(hid_t object, const char *type, const char *version) {
    return rg_h5_put_text(object, "encoding-type", type) &&
           rg_h5_put_text(object, "encoding-version", version);
}
