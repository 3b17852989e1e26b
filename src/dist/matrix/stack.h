/* Sending consecutive rows of a block to each rank, which stacks those that it gets. */
#ifndef RG_DIST_MATRIX_STACK_H
#define RG_DIST_MATRIX_STACK_H

#include "dist/comm/route.h"

/* The rows that a rank got, in the order of their senders, in the transport's backend. */
typedef struct rg_stack {
    rg_csr block;   /* its columns are numbered as each sender had them */
    int32_t *names; /* of its rows; NULL unless they were sent with names */
    rg_route rows, entries;
} rg_stack;

/* Collective. Sends rows [cuts[r], cuts[r + 1]) of `block` to rank r, in one exchange. The cuts are
 * on the host. `names` has a number for each row, or is NULL on every rank. Release the stack,
 * which starts zeroed, even on failure. */
rg_status rg_stack_rows(rg_transport *transport, rg_type type, const rg_csr *block,
                        const int32_t *names, const int64_t *cuts, rg_stack *stack);

/* Local. Allocates `joined`, even on failure, and gives it `rows` rows. Row i is the stack's rows
 * named i, end to end. Unless `order` is NULL, allocates it too, and writes there which entry of
 * the stack each one was. */
rg_status rg_stack_join(rg_backend *backend, rg_type type, const rg_stack *stack, int64_t rows,
                        rg_csr *joined, int64_t **order);

void rg_stack_release(rg_backend *backend, rg_stack *stack);

#endif
