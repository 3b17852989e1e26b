#include "api/finishing.h"

rg_status rg_check_has_values(rg_type type, const char *what) {
    if (type != RG_BOOL)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT, "%s needs values, and the type bool has none", what);
}

rg_status rg_check_ordered(rg_type type, const char *what) {
    if (!rg_type_is_complex(type))
        return RG_OK;
    return rg_fail(RG_BAD_INPUT, "%s needs values that have an order, and those of %s have none",
                   what, rg_type_name(type));
}

rg_status rg_refuse_to_verify(const char *what) {
    return rg_fail(RG_BAD_INPUT, "verify cannot check a product with %s; verify it without that",
                   what);
}

rg_status rg_check_power(rg_type type, double exponent) {
    RG_TRY(rg_check_has_values(type, "a power"));
    if (!isfinite(exponent))
        return rg_fail(RG_BAD_INPUT, "the exponent of a power must be finite");
    if (rg_type_is_integer(type) &&
        (exponent < 0 || exponent >= 0x1p64 || exponent != trunc(exponent)))
        return rg_fail(RG_BAD_INPUT,
                       "a power of %s values needs a whole exponent from 0 to 2^64 - 1; choose the "
                       "type f64 for others",
                       rg_type_name(type));
    return RG_OK;
}

static rg_status pruning_for(const rowgemm_options *options, rg_type type, rg_pruning *pruning) {
    bool at_least = isfinite(options->at_least);
    *pruning = (rg_pruning){.drop = options->drop >= 0,
                            .tolerance = options->drop >= 0 ? options->drop : 0,
                            .top_k = options->top_k,
                            .keep = (rg_keep)options->keep,
                            .at_least = at_least,
                            .least = at_least ? options->at_least : 0,
                            .part = (rg_part)options->part,
                            .no_diagonal = options->no_diagonal};
    if (pruning->part == RG_PART_DIAGONAL && pruning->no_diagonal)
        return rg_fail(RG_BAD_INPUT, "no-diagonal would leave nothing of the part \"diagonal\"");
    if (pruning->keep != RG_KEEP_MAGNITUDE)
        RG_TRY(rg_check_ordered(type, pruning->keep == RG_KEEP_LARGEST ? "keep largest"
                                                                       : "keep smallest"));
    return at_least ? rg_check_ordered(type, "at-least") : RG_OK;
}

static rg_status check_normalization(rg_type type, rg_reduction reduction) {
    if (type == RG_BOOL || rg_type_is_integer(type))
        return rg_fail(RG_BAD_INPUT,
                       "normalize makes fractions, which %s cannot hold; choose the type f64",
                       rg_type_name(type));
    return reduction == RG_REDUCE_MAX ? rg_check_ordered(type, "normalize max") : RG_OK;
}

rg_status rg_finishing_for(const rg_team *team, const rowgemm_options *options, rg_type type,
                           rg_finishing *finishing) {
    *finishing = (rg_finishing){.raises = options->power != 1,
                                .exponent = options->power,
                                .normalization = (rg_reduction)options->normalize};
    RG_TRY(pruning_for(options, type, &finishing->pruning));
    if (finishing->raises)
        RG_TRY(rg_check_power(type, options->power));
    if (finishing->normalization != RG_REDUCE_NONE)
        RG_TRY(check_normalization(type, finishing->normalization));
    if (options->verify && rg_changes_values(finishing))
        return rg_refuse_to_verify(finishing->raises ? "power" : "normalize");
    if (options->top_k > 0 && options->semiring == RG_MIN_PLUS &&
        !rowgemm_options_get(options, "keep"))
        rg_warn(team, "top-k keeps the largest magnitudes, which under min-plus are the longest "
                      "paths; set keep to smallest for the shortest, or to magnitude to go on");
    return RG_OK;
}
