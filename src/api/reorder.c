/* Reordering a matrix, and putting it back. */
#include "api/align.h"
#include "dist/order/locality.h"

static rg_status find_places(rowgemm_matrix *a, bool back, rg_axes *places) {
    if (!back)
        return rg_places_for_locality(&a->context->team, &a->storage->matrix, places);
    *places = rg_axes_keep(rg_axis_ordered(a->axes.rows) ? a->axes.rows : NULL,
                           rg_axis_ordered(a->axes.cols) ? a->axes.cols : NULL);
    return RG_OK;
}

static rg_status reorder(rowgemm_matrix *a, bool back, const rowgemm_options *options,
                         rowgemm_matrix **c) {
    rowgemm_context *context = a->context;
    rg_axes places = {0};
    rg_aligned moved = {0};
    rg_status status = RG_OK;
    rg_set_budget(context, options);
    rg_require_same_handle(context, a->number);
    rg_phase_begin(context, "reorder");
    RG_CHECK(rg_agree(&context->team, RG_OK));
    RG_CHECK(find_places(a, back, &places));
    RG_CHECK(
        rg_apply_places(context, &a->storage->matrix, a->axes, places, context->backend, &moved));
    status = rg_matrix_wrap(context, RG_OK, &moved.copy, c);
    moved.copy = (rg_matrix){0};
    if (*c) {
        (*c)->axes = rg_axes_keep(moved.axes.rows, moved.axes.cols);
        (*c)->caller_split = a->caller_split;
    }
done:
    rg_phase_end();
    rg_aligned_release(&moved);
    rg_axes_release(&places);
    return status;
}

rowgemm_status rowgemm_reorder(rowgemm_matrix *a, const rowgemm_options *options,
                               rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    if (!a)
        return rg_refuse_call(NULL, "the matrix");
    RG_ENTER(a->context, c ? NULL : "the place for the result");
    return rg_outcome(a->context, reorder(a, false, options, c));
}

rowgemm_status rowgemm_original_order(rowgemm_matrix *a, const rowgemm_options *options,
                                      rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    if (!a)
        return rg_refuse_call(NULL, "the matrix");
    RG_ENTER(a->context, c ? NULL : "the place for the result");
    return rg_outcome(a->context, reorder(a, true, options, c));
}
