/* Finding out how a matrix lies in an HDF5 file. */
#ifndef RG_IO_HDF5_LAYOUT_H
#define RG_IO_HDF5_LAYOUT_H

#include "io/arrays/stored.h"
#include "io/hdf5/array.h"
#include "io/watch.h"

/* These leave the type, and the checks that all conventions share, to rg_h5_layout_open. */
rg_status rg_binsparse_describe(hid_t group, rg_stored_matrix *layout);
/* Any other sparse matrix, by the table of conventions. */
rg_status rg_h5_describe_sparse(hid_t group, rg_stored_matrix *layout);
/* Adds what a convention says of the dense matrix in layout->values. */
rg_status rg_h5_describe_dense(rg_stored_matrix *layout);
/* Whether the table has a convention for this group. */
bool rg_h5_follows_convention(hid_t group);
/* Collective. Reads the names that the layout's convention has, if any. */
rg_status rg_h5_read_convention_names(rg_team *team, hid_t file, const char *path,
                                      const rg_stored_matrix *layout, rg_axes *axes);

/* If few chunks of a dense matrix were written and its zeros are to be skipped, makes it a list of
 * those chunks. */
rg_status rg_h5_skip_unwritten(rg_stored_matrix *layout);

bool rg_h5_is_sparse(hid_t group);
bool rg_h5_is_dense(hid_t file, const char *path);

/* Describes the matrix at `path`, which must outlive the layout, and checks the lengths of its
 * arrays and that their sources exist. Adds the files that hold them to `watch`, unless that is
 * NULL. Close the layout whatever the status. */
rg_status rg_h5_layout_open(hid_t file, const char *path, rg_watch *watch,
                            rg_stored_matrix *layout);
/* Refuses entries that were never written. It walks the index of every chunk, so one rank does. */
rg_status rg_h5_layout_check_written(const rg_stored_matrix *layout);
void rg_h5_layout_close(rg_stored_matrix *layout);

/* Lists the matrices, and sets contents->chosen to `wanted` or, if that is NULL, to the only or the
 * conventional one. With `quick` the list stays empty if the choice is plain without it. */
rg_status rg_h5_find(hid_t file, const char *wanted, bool quick, rg_contents *contents);
/* The error for a file in which rg_h5_find chose nothing. */
rg_status rg_h5_refuse_choice(const rg_contents *contents);

/* Puts the path of a matrix before the message of a failure. */
rg_status rg_h5_locate(rg_status status, const char *path);

#endif
