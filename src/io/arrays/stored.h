/* A matrix that a file stores as arrays. Each binary format fills this in, and one reader does the
 * rest. */
#ifndef RG_IO_ARRAYS_STORED_H
#define RG_IO_ARRAYS_STORED_H

#include "dist/matrix/entries.h"
#include "dist/matrix/matrix.h"
#include "io/arrays/array.h"
#include "io/source.h"

/* RG_PLACED has values alone, like RG_DENSE, and a function that gives their positions. */
typedef enum rg_storage_form { RG_COMPRESSED, RG_COORDINATES, RG_DENSE, RG_PLACED } rg_storage_form;

/* The major axis is the rows, or the columns if `by_column`. */
typedef struct rg_stored_matrix rg_stored_matrix;
struct rg_stored_matrix {
    char format[64];
    rg_shape shape;
    rg_storage_form storage;
    bool by_column;
    /* `majors` has an index for each entry of RG_COORDINATES. For RG_COMPRESSED it has one for each
     * range of `pointers` if `listed`; else range i is major index i. */
    rg_array majors, pointers, minors, values;
    bool listed;
    bool vector;      /* there is one column and no `minors` */
    bool pattern;     /* there are no values */
    bool iso;         /* one value stands for all */
    bool interleaved; /* a complex value is two items */
    bool boolean;     /* read as RG_I64, so that a stored false can be kept */
    bool padded;      /* the arrays may have room beyond the last entry */
    bool skip_zeros;  /* the zeros of RG_DENSE or RG_PLACED are not entries */
    bool alone;       /* only rank 0 can read the arrays */
    int64_t stored;   /* entries; -1 until known */

    /* For RG_PLACED. A value whose position is outside the shape is padding. */
    void (*place)(const rg_stored_matrix *layout, int64_t value, int64_t *major, int64_t *minor);
};

/* Sets the type and `stored`, and checks the lengths of the arrays. */
rg_status rg_stored_check(rg_stored_matrix *layout);

/* Reads the values of some entries as shape.type. */
rg_status rg_stored_values(const rg_stored_matrix *layout, int64_t first, int64_t count,
                           char *values);

/* Reads the count + 1 offsets of some ranges, and checks them. The first is there already if
 * `continued`, since some arrays can only be read forwards. */
rg_status rg_stored_offsets(const rg_stored_matrix *layout, int64_t first, int64_t count,
                            bool continued, int64_t *offsets);

/* Collective. Reads a matrix that was checked, and names its format in the options' source. */
rg_status rg_stored_read(rg_team *team, rg_stored_matrix *layout, const rg_read_options *options,
                         rg_matrix *matrix);

/* Collective. Likewise for one that only rank 0 has described, with the outcome `status`. The other
 * ranks give a zeroed layout. */
rg_status rg_stored_read_alone(rg_team *team, rg_status status, rg_stored_matrix *layout,
                               const rg_read_options *options, rg_matrix *matrix);

#endif
