/* Brings a rank the values that it needs of a vector: a matrix of one column with an entry in every
 * row, here in the transport's backend. Both calls are collective. They
 * allocate `values` in that backend, even on failure, and the ranks have yet to agree on the
 * result.
 */
#ifndef RG_DIST_MATRIX_VECTOR_H
#define RG_DIST_MATRIX_VECTOR_H

#include "dist/comm/transport.h"
#include "dist/matrix/matrix.h"

/* Those of rows [first, end). */
rg_status rg_vector_span(rg_transport *transport, const rg_matrix *vector, int64_t first,
                         int64_t end, void **values);

/* Those of some ascending rows, which are listed on the host. */
rg_status rg_vector_entries(rg_transport *transport, const rg_matrix *vector, const int64_t *rows,
                            int64_t count, void **values);

#endif
