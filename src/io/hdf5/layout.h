/* How a matrix lies in an HDF5 file. Each convention has a small reader that fills this in. */
#ifndef RG_IO_HDF5_LAYOUT_H
#define RG_IO_HDF5_LAYOUT_H

#include "dist/matrix/entries.h"
#include "io/hdf5/array.h"
#include "io/source.h"
#include "io/watch.h"

typedef enum rg_h5_storage { RG_COMPRESSED, RG_COORDINATES, RG_DENSE } rg_h5_storage;

/* The major axis is the rows, or the columns if `by_column`. */
typedef struct rg_h5_layout {
    char format[64];
    rg_shape shape;
    rg_h5_storage storage;
    bool by_column;
    /* `majors` has an index for each entry of RG_COORDINATES. For RG_COMPRESSED it has one for each
     * range of `pointers` if `listed`; else range i is major index i. */
    rg_h5_array majors, pointers, minors, values;
    bool listed;
    bool vector;      /* there is one column and no `minors` */
    bool pattern;     /* there are no values */
    bool iso;         /* one value stands for all */
    bool interleaved; /* a complex value is two items */
    bool boolean;     /* read as RG_I64, so that a stored false can be kept */
    bool padded;      /* the arrays may have room beyond the last entry */
    int64_t stored;   /* entries; -1 until known */
} rg_h5_layout;

/* These leave the type, and the checks that all conventions share, to rg_h5_layout_open. */
rg_status rg_binsparse_describe(hid_t group, rg_h5_layout *layout);
rg_status rg_matlab_describe(hid_t group, rg_h5_layout *layout);
/* AnnData, h5sparse and 10x, which all store SciPy's three arrays. */
rg_status rg_scipy_describe(hid_t group, rg_h5_layout *layout);

bool rg_h5_is_sparse(hid_t group);
bool rg_h5_is_dense(hid_t file, const char *path);

/* Describes the matrix at `path`, which must outlive the layout, and checks the lengths of its
 * arrays and that their sources exist. Adds the files that hold them to `watch`, unless that is
 * NULL. Close the layout whatever the status. */
rg_status rg_h5_layout_open(hid_t file, const char *path, rg_watch *watch, rg_h5_layout *layout);
/* Refuses entries that were never written. It walks the index of every chunk, so one rank does. */
rg_status rg_h5_layout_check_written(const rg_h5_layout *layout);
void rg_h5_layout_close(rg_h5_layout *layout);

/* Reads the values of some entries as shape.type. */
rg_status rg_h5_read_values(const rg_h5_layout *layout, int64_t first, int64_t count, char *values);

/* Lists the matrices, and sets contents->chosen to `wanted` or, if that is NULL, to the only or the
 * conventional one. With `quick` the list stays empty if the choice is plain without it. */
rg_status rg_h5_find(hid_t file, const char *wanted, bool quick, rg_contents *contents);
/* The error for a file in which rg_h5_find chose nothing. */
rg_status rg_h5_refuse_choice(const rg_contents *contents);

/* Puts the path of a matrix before the message of a failure. */
rg_status rg_h5_locate(rg_status status, const char *path);

#endif
