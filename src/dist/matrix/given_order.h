/* Sorting a block that came in any order, and bringing values into its stored order. */
#ifndef RG_DIST_MATRIX_GIVEN_ORDER_H
#define RG_DIST_MATRIX_GIVEN_ORDER_H

#include "core/import.h"

/* Sorts the pattern of a block in `home`, and merges its duplicates. Release `order` whatever the
 * status. */
rg_status rg_given_order_find(rg_backend *home, rg_csr *block, rg_given_order *order);

/* An order is kept on a device only if it takes a small part of the free budget, and else on the
 * host. The first call copies one by that rule; release `copy` whatever the status. The second
 * applies the rule to one that exists. */
rg_status rg_given_order_copy(const rg_given_order *order, rg_backend *home, rg_backend *host,
                              rg_given_order *copy);
rg_status rg_given_order_yield(rg_given_order *order, rg_backend *host);

/* Writes the stored values, in `to`, from given ones, in `from`. Works where the order lives, and
 * moves that to the host if the budget is too small there. */
rg_status rg_given_order_apply(rg_given_order *order, rg_backend *host, rg_type type,
                               rg_backend *from, const void *given, rg_backend *to, void *stored);

void rg_given_order_release(rg_given_order *order);

#endif
