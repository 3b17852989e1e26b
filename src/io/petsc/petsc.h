/* PETSc's binary format, which is big-endian: four integers, the length of each row, the columns
 * and the values. Integers and values have the sizes that PETSc was built with. */
#ifndef RG_IO_PETSC_PETSC_H
#define RG_IO_PETSC_PETSC_H

#include "io/output/encoder.h"
#include "io/source.h"
#include "io/watch.h"

/* The four integers are this mark, the rows, the columns and the entries. */
enum { RG_PETSC_MATRIX_MARK = 1211216 };

/* Collective. Finishes the watch. */
rg_status rg_petsc_read(rg_team *team, const char *file, const rg_read_options *options,
                        rg_watch *watch, rg_matrix *matrix);

extern const rg_encoder rg_petsc_encoder;

#endif
