/* Decides whether a node's ranks fetch through relays, and finds what each relay must fetch. */
#ifndef RG_DIST_MATRIX_RELAY_H
#define RG_DIST_MATRIX_RELAY_H

#include "dist/matrix/hop.h"
#include "dist/matrix/layout.h"
#include "dist/matrix/needs.h"

/* Given the rows that a node's ranks ask of other nodes, how many of those are repeats, and whether
 * that is so of at least half of some owner's. */
bool rg_relaying_pays(int64_t asked, int64_t saved, bool hubs);

/* For all the ranks of a node. `hop` is open and has relays, and `needed` lists the rows of a
 * matrix with `layout` that it asks for. Plans the hop as far as its requests, and unites those
 * that this rank got in `united`. The hop's served rows become places in that list, and cuts[r]
 * where rank r's rows start there.
 *
 * Stops early, with `pays` false on the whole node, if its ranks need few rows in common. */
rg_status rg_relay_plan(rg_hop *hop, const int32_t *needed, const rg_layout *layout,
                        int64_t *allowance, rg_needs *united, int64_t *cuts, bool *pays);

#endif
