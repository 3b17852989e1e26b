/* The estimate and the doctor. */
#include "api/product.h"
#include "api/setup.h"
#include "diagnostics/doctor/doctor.h"
#include "diagnostics/estimate/estimate.h"

#include <stdlib.h>

static rowgemm_status text_outcome(rowgemm_context *context, rg_status status, char **json) {
    if (status != RG_OK) {
        free(*json);
        *json = NULL;
    }
    return rg_outcome(context, status);
}

rowgemm_status rowgemm_estimate(rowgemm_matrix *a, rowgemm_matrix *b,
                                const rowgemm_options *options, int ranks, int64_t gpu_bytes,
                                char **json) {
    rowgemm_matrix *operands[] = {a, b};
    rowgemm_context *context = rg_context_of(2, operands, NULL);
    if (json)
        *json = NULL;
    if (!context)
        return rg_refuse_call(NULL, "every operand");
    RG_ENTER(context, json ? NULL : "the place for the text");
    int64_t sizes[] = {ranks, gpu_bytes};
    rg_require_alike(&context->team, RG_ARGUMENT_OPTIONS, sizes, sizeof sizes);
    rg_require_same_options(&context->team, options);
    /* The driver and a CUDA context take their part of a GPU before a job sees any. */
    int64_t free_bytes = gpu_bytes - rg_least(gpu_bytes / 16, INT64_C(1) << 30);
    rg_machine machine = {ranks, gpu_bytes, rg_gpu_budget(free_bytes)};
    const rg_matrix *matrices[2] = {NULL, NULL};
    rg_chain_options how;
    rg_aligned aligned[2] = {0};
    rg_sides sides;
    rg_status status = rg_list_operands(context, 2, operands, matrices);
    rg_phase_begin(context, "estimate");
    RG_CHECK(rg_agree(&context->team, status));
    if (context->backend->on_device)
        RG_CHECK(rg_fail(RG_UNSUPPORTED, "an estimate needs a context with the cpu backend"));
    RG_CHECK(rg_align_chain(2, operands, NULL, options, aligned, &sides));
    matrices[1] = aligned[1].matrix;
    RG_CHECK(rg_chain_options_for(context, matrices, 2, rg_options_or_defaults(options), &how));
    status = rg_estimate(&context->team, matrices, &how, machine, json);
done:
    rg_aligned_release(&aligned[0]);
    rg_aligned_release(&aligned[1]);
    rg_phase_end();
    return text_outcome(context, status, json);
}

rowgemm_status rowgemm_doctor(rowgemm_context *context, const char *directory, char **json) {
    if (json)
        *json = NULL;
    RG_ENTER(context, json ? NULL : "the place for the text");
    rg_require_same_name(context, directory && directory[0] ? directory : ".");
    return text_outcome(
        context, rg_doctor(&context->setup, context->transport, context->node, directory, json),
        json);
}
