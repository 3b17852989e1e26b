/* Finds the files that a dataset refers to, by the rules of HDF5, which has no call that says what
 * it found. Each resulting name has room for PATH_MAX bytes. */
#ifndef RG_IO_HDF5_SOURCE_H
#define RG_IO_HDF5_SOURCE_H

#include "io/hdf5/library.h"

#include <limits.h>

/* The file that a name of external storage means. */
void rg_h5_external_name(hid_t dataset, const char *stored, char *name);

/* Expands %% and %b in the name of a virtual source. Returns whether there was a %b. */
bool rg_h5_source_name(const char *pattern, int block, char *name);

/* Opens a source of a virtual dataset. */
rg_status rg_h5_source_open(hid_t dataset, const char *file, const char *path, hid_t *source);

#endif
