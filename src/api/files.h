/* An output file that rowgemm_interrupt can remove. A context has one at a time. */
#ifndef RG_API_FILES_H
#define RG_API_FILES_H

#include "api/align.h"

/* Collective. Sets context->writer. */
rg_status rg_output_begin(rowgemm_context *context, const char *path,
                          const rowgemm_options *options);

/* Collective. Commits the file, if there is one, when `status`, which the ranks have agreed on, is
 * RG_OK; else removes it. */
rg_status rg_output_end(rowgemm_context *context, rg_status status);

/* Collective if the output is added to a file; call it before the first row. Gives the output the
 * axes of its matrix. `places`, to be released even on failure, then say how the matrix must be
 * permuted to fit that file. */
rg_status rg_output_take_axes(rowgemm_context *context, const rowgemm_options *options,
                              rg_sides sides, rg_axes *places);
/* Collective. Passes a whole matrix to the output, so permuted. */
rg_status rg_output_put(rowgemm_context *context, const rg_matrix *matrix, rg_axes places);

#endif
