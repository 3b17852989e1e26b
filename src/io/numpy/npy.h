/* One of NumPy's arrays: a .npy file, or a member of a .npz. */
#ifndef RG_IO_NUMPY_NPY_H
#define RG_IO_NUMPY_NPY_H

#include "io/arrays/raw.h"
#include "io/packed/layer.h"

typedef struct rg_npy {
    rg_raw raw; /* for strings the kind is 'S' or 'U', and the width is that of the whole */
    const char *file, *member; /* `member` is NULL for a .npy file */
    rg_layer *stream;
    int64_t passed, bytes; /* of the items: that the stream has given, and all */
    int dimensions;
    int64_t extents[3];
    bool by_column;
} rg_npy;

/* Reads the header. The strings must outlive the array, which is to be closed whatever the status.
 * A member is read by one thread, and from its start again for each step back. */
rg_status rg_npy_open(const char *file, const char *member, rg_npy *npy, rg_array *array);
void rg_npy_close(rg_npy *npy);

#endif
