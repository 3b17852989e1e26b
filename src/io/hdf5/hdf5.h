/* HDF5 files, of every convention, as the rest of src/io sees them. */
#ifndef RG_IO_HDF5_HDF5_H
#define RG_IO_HDF5_HDF5_H

#include "io/output/encoder.h"
#include "io/source.h"
#include "io/watch.h"

/* Collective. `wanted` may be NULL, and options->source may not. Finishes the watch. */
rg_status rg_h5_read(rg_team *team, const char *name, const char *wanted,
                     const rg_read_options *options, rg_watch *watch, rg_matrix *matrix);
/* Local. Finds the path that rg_h5_read would take, and adds the files that it would read. */
rg_status rg_h5_origin(const char *name, const char *wanted, rg_source *source, rg_watch *files);
/* Local. */
rg_status rg_h5_contents(const char *name, const char *path, rg_contents *contents);

extern const rg_encoder rg_h5_encoder;

#endif
