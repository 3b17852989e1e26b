/* cuSPARSE's transpose, for moves.c. */
#ifndef BENCH_MOVES_H
#define BENCH_MOVES_H

#include "rowgemm.h"

/* Times one cusparseCsr2cscEx2 of an f64 matrix on the device, with 32-bit offsets, and with its
 * result and workspace allocated beforehand. Negative if it fails. */
double cusparse_transpose_seconds(rowgemm_matrix *matrix);

#endif
