/* Writing attributes. The calls return whether they succeeded. */
#ifndef RG_IO_HDF5_ATTRIBUTES_H
#define RG_IO_HDF5_ATTRIBUTES_H

#include "io/hdf5/library.h"

/* A new type for UTF-8 strings of variable length. */
hid_t rg_h5_text_type(void);

/* Closes `space`. */
bool rg_h5_put_attribute(hid_t object, const char *name, hid_t type, hid_t space, const void *data);
bool rg_h5_put_text(hid_t object, const char *name, const char *text);
/* Says what an object is to AnnData. */
bool rg_h5_put_encoding(hid_t object, const char *type, const char *version);

#endif
