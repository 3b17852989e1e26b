/* MATLAB's files of versions 5 to 7, through matio. Those of 7.3 are HDF5. */
#ifndef RG_IO_MATLAB_MATLAB_H
#define RG_IO_MATLAB_MATLAB_H

#include "dist/matrix/matrix.h"
#include "io/source.h"

/* Local. Lists the matrices, and chooses `wanted` or, if that is NULL, the only or the conventional
 * one. */
rg_status rg_matlab_contents(const char *file, const char *wanted, rg_contents *contents);

/* Collective. Rank 0 loads the variable whole, and deals out its entries. */
rg_status rg_matlab_read(rg_team *team, const char *file, const char *wanted,
                         const rg_read_options *options, rg_matrix *matrix);

/* 0.0.0 if this build lacks matio. */
void rg_matio_version(int version[3]);

#endif
