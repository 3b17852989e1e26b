#include "io/hdf5/library.h"

#include "core/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAUSE_BYTES = 400 };

rg_h5_printer rg_h5_silence(void) {
    rg_h5_printer printer = {0};
    H5Eget_auto2(H5E_DEFAULT, &printer.print, &printer.data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return printer;
}

void rg_h5_restore(rg_h5_printer printer) {
    H5Eset_auto2(H5E_DEFAULT, printer.print, printer.data);
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *cause) {
    if (depth == 0 && error->desc)
        (void)snprintf(cause, CAUSE_BYTES, "%.*s", (int)strcspn(error->desc, "\n"), error->desc);
    return 0;
}

rg_status rg_h5_fail(rg_status status, const char *what) {
    char cause[CAUSE_BYTES] = "HDF5 gives no cause";
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, cause);
    if (!strstr(cause, "bad version number"))
        return rg_fail(status, "%s: %s", what, cause);
    return rg_fail(
        status,
        "%s: %s; the file is damaged, or in a format newer than this build's HDF5 %d.%d: "
        "save it in an older one, as h5py does unless given libver=\"latest\"",
        what, cause, H5_VERS_MAJOR, H5_VERS_MINOR);
}

hid_t rg_h5_file_access(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
    H5Pset_file_locking(access, false, true);
#endif
    return access;
}

rg_status rg_h5_open(const char *name, hid_t *file) {
    rg_h5_provide_lzf();
    hid_t access = rg_h5_file_access();
    *file = H5Fopen(name, H5F_ACC_RDONLY, access);
    /* A file that the caller holds open can be opened again only with the same locking. */
    if (*file < 0)
        *file = H5Fopen(name, H5F_ACC_RDONLY, H5P_DEFAULT);
    rg_status status =
        *file < 0 ? rg_h5_fail(RG_BAD_INPUT, "HDF5 cannot open the file, which may be truncated, "
                                             "damaged or still being written")
                  : RG_OK;
    rg_h5_close(access);
    return status;
}

void rg_h5_close(hid_t id) {
    if (id > 0)
        H5Idec_ref(id);
}

bool rg_h5_has(hid_t group, const char *path) {
    return H5Lexists(group, path, H5P_DEFAULT) > 0;
}

bool rg_h5_has_attribute(hid_t object, const char *name) {
    return H5Aexists(object, name) > 0;
}

static rg_status read_text(hid_t attribute, hid_t type, char **text) {
    if (H5Tis_variable_str(type) <= 0) {
        RG_TRY(rg_host_alloc_zeroed((int64_t)H5Tget_size(type) + 1, 1, text, "an attribute"));
        return H5Aread(attribute, type, *text) < 0
                   ? rg_h5_fail(RG_BAD_INPUT, "cannot read an attribute")
                   : RG_OK;
    }
    char *held = NULL;
    if (H5Aread(attribute, type, &held) < 0)
        return rg_h5_fail(RG_BAD_INPUT, "cannot read an attribute");
    size_t length = held ? strlen(held) : 0;
    rg_status status = rg_host_alloc_zeroed((int64_t)length + 1, 1, text, "an attribute");
    if (status == RG_OK && held)
        memcpy(*text, held, length + 1);
    H5free_memory(held);
    return status;
}

rg_status rg_h5_text(hid_t object, const char *name, char **text) {
    *text = NULL;
    if (!rg_h5_has_attribute(object, name))
        return RG_OK;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    rg_status status = RG_OK;
    if (H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1)
        status = read_text(attribute, type, text);
    rg_h5_close(space);
    rg_h5_close(type);
    rg_h5_close(attribute);
    return status;
}

rg_status rg_h5_text_among(hid_t object, const char *name, const char *const *choices, int *which) {
    char *text = NULL;
    rg_status status = rg_h5_text(object, name, &text);
    *which = -1;
    for (int i = 0; status == RG_OK && text && choices[i]; i++)
        if (strcmp(text, choices[i]) == 0)
            *which = i;
    free(text);
    return status;
}

hid_t rg_h5_scalar_type(rg_type type) {
    if (type == RG_F32 || type == RG_C64)
        return H5T_NATIVE_FLOAT;
    if (type == RG_F64 || type == RG_C128)
        return H5T_NATIVE_DOUBLE;
    return type == RG_I64   ? H5T_NATIVE_INT64
           : type == RG_U64 ? H5T_NATIVE_UINT64
                            : H5T_NATIVE_UINT8;
}

hid_t rg_h5_complex_type(rg_type type, const char *real, const char *imaginary) {
    hid_t pair = H5Tcreate(H5T_COMPOUND, rg_type_bytes(type));
    H5Tinsert(pair, real, 0, rg_h5_scalar_type(type));
    H5Tinsert(pair, imaginary, rg_type_bytes(type) / 2, rg_h5_scalar_type(type));
    return pair;
}
