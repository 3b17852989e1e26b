#include "dist/matrix/layout.h"

#include "core/memory.h"

#include <stdlib.h>

rg_status rg_layout_even(int64_t rows, int ranks, rg_layout *layout) {
    layout->ranks = ranks;
    RG_TRY(rg_host_alloc((int64_t)ranks + 1, sizeof(int64_t), &layout->starts, "row blocks"));
    for (int rank = 0; rank <= ranks; rank++)
        layout->starts[rank] = rg_share_start(rows, ranks, rank);
    return RG_OK;
}

rg_status rg_layout_copy(const rg_layout *from, rg_layout *layout) {
    RG_TRY(rg_layout_even(0, from->ranks, layout));
    memcpy(layout->starts, from->starts, ((size_t)from->ranks + 1) * sizeof *from->starts);
    return RG_OK;
}

void rg_layout_release(rg_layout *layout) {
    free(layout->starts);
    *layout = (rg_layout){0};
}
