#include "api/finishing.h"

rg_status rg_finishing_for(const rowgemm_options *options, rg_type type, rg_finishing *finishing) {
    (void)type;
    *finishing = (rg_finishing){.pruning = {.drop = options->drop >= 0,
                                            .tolerance = options->drop >= 0 ? options->drop : 0,
                                            .top_k = options->top_k}};
    return RG_OK;
}
