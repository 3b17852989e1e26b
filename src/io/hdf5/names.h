/* Reading the names and the original order of a matrix's rows and columns. */
#ifndef RG_IO_HDF5_NAMES_H
#define RG_IO_HDF5_NAMES_H

#include "dist/matrix/axis.h"
#include "io/hdf5/layout.h"

/* Where our files keep them: beside Binsparse's arrays, and as a column of AnnData's tables. */
#define RG_BINSPARSE_NAMES(axis) ((axis) ? "column_names" : "row_names")
#define RG_BINSPARSE_ORDER(axis) ((axis) ? "column_original_order" : "row_original_order")
#define RG_ANNDATA_ORDER "rowgemm_original_order"
/* An attribute of an index that we made up because AnnData needs one. */
#define RG_ANNDATA_UNNAMED "rowgemm-unnamed"

/* A place for matrices in AnnData, and the tables that describe their rows and columns. */
typedef struct rg_anndata_slot {
    const char *name;
    bool holds_many;
    const char *tables[2]; /* NULL for none */
} rg_anndata_slot;

/* The slot that a matrix's path lies in, or NULL. `root` is where the slot's name starts. */
const rg_anndata_slot *rg_anndata_slot_of(const char *path, size_t *root);

/* Gives the path of the dataset with an AnnData table's names, in RG_H5_PATH_BYTES, or "". */
rg_status rg_h5_find_index(hid_t file, const char *table, char *path);

/* The rest are collective, and the ranks must have agreed and do so on the outcome. Names that do
 * not fit the matrix, or cannot be read, give a warning and a NULL axis: the numbers are still of
 * use. */

/* Reads `length` strings, of fixed or variable length, or integers, from the dataset at `path` in
 * `group`. If there is no such dataset, the axis is NULL without a warning. */
rg_status rg_h5_read_names(rg_team *team, hid_t group, const char *path, int64_t length,
                           rg_axis **axis);

/* Fills in the axes that are still NULL for a Binsparse, AnnData or 10x matrix at `path`. */
rg_status rg_h5_read_axes(rg_team *team, hid_t file, const char *path,
                          const rg_stored_matrix *layout, rg_axes *axes);

/* Reads the index of the AnnData table at `path`, like "/obs", and its column of original places.
 */
rg_status rg_h5_read_table_axis(rg_team *team, hid_t file, const char *path, int64_t length,
                                rg_axis **axis);

#endif
