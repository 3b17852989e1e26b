/* Changing the type of values, in any backend. */
#ifndef RG_DIST_MATRIX_CONVERT_H
#define RG_DIST_MATRIX_CONVERT_H

#include "dist/matrix/matrix.h"

/* Collective. The type that "auto" stands for: the widest of the operands', and i64 for integers,
 * unless i64 would wrap a u64 value. Then it is u64 if no operand is signed, and otherwise there is
 * a warning. */
rg_status rg_automatic_type(rg_team *team, const rg_matrix *const *operands, int count,
                            rg_semiring semiring, rg_type *type);

/* Local. Writes the block's values as `type`, which is not RG_BOOL, to `to`, in `home`. The matrix
 * may be anywhere. A pattern's values are 1. Refuses to lose an imaginary part or a fraction,
 * naming the entry. Warns of u64 values that wrap in i64, and of finite values that become
 * infinite. */
rg_status rg_convert_values(const rg_team *team, const rg_matrix *matrix, rg_type type,
                            rg_backend *home, void *to);

#endif
