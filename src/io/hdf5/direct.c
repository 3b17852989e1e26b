#include "io/hdf5/direct.h"

#include "io/file.h"

/* The descriptor that HDF5 reads the dataset from, which may be that of a linked file; or -1. */
static int descriptor_of(hid_t dataset) {
    hid_t file = H5Iget_file_id(dataset), access = H5Fget_access_plist(file);
    int *handle = NULL;
    if (H5Pget_driver(access) == H5FD_SEC2)
        (void)H5Fget_vfd_handle(file, access, (void **)&handle);
    int descriptor = handle ? *handle : -1;
    rg_h5_close(access);
    rg_h5_close(file);
    return descriptor;
}

/* Where the items start, if the first `bytes` of them lie together; or -1. */
static int64_t position_of(hid_t dataset, int64_t bytes) {
    hid_t creation = H5Dget_create_plist(dataset);
    bool whole = H5Pget_layout(creation) == H5D_CONTIGUOUS &&
                 H5Pget_external_count(creation) == 0 &&
                 H5Dget_storage_size(dataset) >= (hsize_t)bytes;
    rg_h5_close(creation);
    haddr_t address = whole ? H5Dget_offset(dataset) : HADDR_UNDEF;
    return address < (haddr_t)(INT64_MAX - bytes) ? (int64_t)address : -1;
}

static bool is_signed_index(hid_t type) {
    return H5Tequal(type, H5T_NATIVE_INT32) > 0 || H5Tequal(type, H5T_NATIVE_INT64) > 0;
}

static bool is_unsigned_index(hid_t type) {
    return H5Tequal(type, H5T_NATIVE_UINT32) > 0 || H5Tequal(type, H5T_NATIVE_UINT64) > 0;
}

bool rg_h5_read_directly(hid_t dataset, int64_t first, int64_t count, hid_t type, int threads,
                         void *items) {
    hid_t stored = H5Dget_type(dataset);
    rg_stored_array array = {.item_bytes = H5Tget_size(stored),
                             .is_unsigned = is_unsigned_index(stored)};
    bool same = H5Tequal(stored, type) > 0;
    bool indices = is_signed_index(type) && (is_signed_index(stored) || array.is_unsigned);
    rg_h5_close(stored);
    int64_t end = 0;
    if (!(same || indices) || __builtin_mul_overflow(first + count, array.item_bytes, &end) ||
        (array.position = position_of(dataset, end)) < 0 ||
        (array.file = descriptor_of(dataset)) < 0)
        return false;
    return (same ? rg_read_items(&array, first, count, threads, items)
                 : rg_read_indices(&array, first, count, threads, H5Tget_size(type), items)) ==
           RG_OK;
}
