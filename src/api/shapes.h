/* Refusing operands whose shapes do not match, in the caller's terms. */
#ifndef RG_API_SHAPES_H
#define RG_API_SHAPES_H

#include "api/handles.h"

/* Local. The message names the files, and the transposes that would fit. `mask` may be NULL. */
rg_status rg_check_shapes(int count, rowgemm_matrix *const operands[], const rowgemm_matrix *mask,
                          const rowgemm_options *options);

#endif
