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

/* For a writer that adds to an AnnData file. The first is local, and checks the file and the path.
 * The second is collective, checks the shape too, and reads the axes that the matrix must have
 * there. */
rg_status rg_h5_check_addition(const rg_writer *writer);
rg_status rg_h5_slot_axes(const rg_writer *writer, const rg_shape *shape, rg_axes *axes);

extern const rg_encoder rg_h5_encoder;

#endif
