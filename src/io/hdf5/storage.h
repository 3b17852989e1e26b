/* Checks that a dataset's items exist. HDF5 gives zeros, and no error, for those that do not. */
#ifndef RG_IO_HDF5_STORAGE_H
#define RG_IO_HDF5_STORAGE_H

#include "io/hdf5/library.h"
#include "io/watch.h"

/* Refuses a dataset whose virtual sources or external storage are missing or too short, or that
 * has had fewer than `written` items written. Adds the files that hold it to `watch`, unless that
 * is NULL. A message starts with `name`, unless that is a whole path. */
rg_status rg_h5_check_storage(hid_t dataset, const char *name, int64_t written, rg_watch *watch);

/* Adds the file that holds an object, to which an external link may have led. */
rg_status rg_h5_watch_file_of(hid_t object, rg_watch *watch);

/* Reads one or two sizes from an attribute or, without one, from a dataset of that name. */
rg_status rg_h5_sizes(hid_t object, const char *name, int count, int64_t *sizes);

#endif
