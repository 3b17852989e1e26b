/* SciPy's .npz files of sparse matrices, and NumPy's .npy files of dense ones. */
#ifndef RG_IO_NUMPY_NUMPY_H
#define RG_IO_NUMPY_NUMPY_H

#include "io/output/encoder.h"
#include "io/source.h"
#include "io/watch.h"

/* Collective. These finish the watch. */
rg_status rg_npz_read(rg_team *team, const char *file, const rg_read_options *options,
                      rg_watch *watch, rg_matrix *matrix);
rg_status rg_npy_read(rg_team *team, const char *file, const rg_read_options *options,
                      rg_watch *watch, rg_matrix *matrix);

extern const rg_encoder rg_npz_encoder;

#endif
