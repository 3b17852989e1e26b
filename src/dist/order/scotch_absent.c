/* Stands in for scotch.c in a build without PT-Scotch. */
#include "dist/order/graph.h"

rg_status rg_require_scotch(void) {
    return rg_fail(
        RG_UNSUPPORTED,
        "reordering needs PT-Scotch, which this build lacks; run ./bootstrap, or install "
        "libptscotch-dev (Debian) or libptscotch (conda-forge) and run make again");
}

const char *rg_scotch_version(void) {
    return NULL;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the real one writes them
rg_status rg_graph_divide(rg_team *team, const rg_graph *graph, int count, int32_t *parts) {
    (void)team, (void)graph, (void)count, (void)parts;
    return rg_require_scotch();
}
