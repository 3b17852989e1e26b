/* Tells matrices apart by their contents, however their rows are spread over the ranks. */
#ifndef RG_IO_CHECKPOINT_DIGEST_H
#define RG_IO_CHECKPOINT_DIGEST_H

#include "dist/matrix/matrix.h"

/* It is part of the checkpoint's format, so it must never change. */
typedef struct rg_digest {
    char text[128];
} rg_digest;

/* Collective, and the ranks have agreed on what it returns. */
rg_status rg_matrix_digest(rg_team *team, const rg_matrix *matrix, bool pattern_only, int threads,
                           rg_digest *digest);

#endif
