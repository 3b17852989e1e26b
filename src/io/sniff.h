/* Recognises a file by its content. */
#ifndef RG_IO_SNIFF_H
#define RG_IO_SNIFF_H

#include "core/status.h"

#include <stdint.h>

typedef enum rg_file_kind {
    RG_TEXT_FILE, /* or anything unknown, or a pipe */
    RG_HDF5_FILE,
    RG_MATLAB_FILE, /* before 7.3 */
    RG_PETSC_FILE,
    RG_NPY_FILE,
    RG_NPZ_FILE,
    RG_ARCHIVE_FILE,
    RG_FOLDER
} rg_file_kind;

/* Refuses a file that cannot be read. Nothing is consumed from a pipe. */
rg_status rg_sniff(const char *name, rg_file_kind *kind);

/* What to tell the user if content that should be text starts like something else; else NULL. */
const char *rg_foreign_content(const char *start, int64_t bytes);

#endif
