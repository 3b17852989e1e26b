/* The parts of HDF5 that the readers and the writer share, for versions 1.10 to 2.x. */
#ifndef RG_IO_HDF5_LIBRARY_H
#define RG_IO_HDF5_LIBRARY_H

#include "core/algebra.h"
#include "core/status.h"

#include <hdf5.h>
#include <stdint.h>

enum { RG_H5_PATH_BYTES = 1024 };

/* HDF5 prints its errors unless told not to. The caller's own setting is put back afterwards. */
typedef struct rg_h5_printer {
    H5E_auto2_t print;
    void *data;
} rg_h5_printer;

rg_h5_printer rg_h5_silence(void);
void rg_h5_restore(rg_h5_printer printer);

/* Records "`what`: the cause of HDF5's latest failure". Call it before any other HDF5 function. */
rg_status rg_h5_fail(rg_status status, const char *what);

/* File access properties without locking, which some parallel file systems lack. */
hid_t rg_h5_file_access(void);
rg_status rg_h5_open(const char *name, hid_t *file);

/* Closes an identifier of any kind. Accepts 0 and failures. */
void rg_h5_close(hid_t id);

/* Whether a group has a member, or an object an attribute. A path may have several parts. */
bool rg_h5_has(hid_t group, const char *path);
bool rg_h5_has_attribute(hid_t object, const char *name);

/* A string attribute, of fixed or variable length, to be freed. NULL if there is no such one. */
rg_status rg_h5_text(hid_t object, const char *name, char **text);
/* The place of a string attribute among `choices`, which end with NULL; else -1. */
rg_status rg_h5_text_among(hid_t object, const char *name, const char *const *choices, int *which);

/* The memory type of a value, or of one part of a complex value. Not to be closed. */
hid_t rg_h5_scalar_type(rg_type type);
/* A new compound type with these names for the parts of a complex value. */
hid_t rg_h5_complex_type(rg_type type, const char *real, const char *imaginary);

/* Lets HDF5 read the LZF compression of h5py, unless it already can. */
void rg_h5_provide_lzf(void);

#endif
