/* Transposing and repartitioning a matrix, and the caller's choice of row blocks. */
#include "api/moves.h"

#include "dist/multiply/operand.h"

#include <inttypes.h>

rg_partition rg_partition_for(const rowgemm_options *options) {
    static const rg_partition partitions[] = {RG_PARTITION_ROWS, RG_PARTITION_NNZ,
                                              RG_PARTITION_FLOPS};
    return options->partition == RG_AUTO ? RG_PARTITION_AUTO : partitions[options->partition];
}

static rg_status choose_placement(const rg_matrix *matrix, const rowgemm_options *options,
                                  rg_placement *how) {
    how->type = options->type == RG_AUTO ? matrix->type : (rg_type)options->type;
    how->local_rows = options->local_rows;
    how->partition =
        how->local_rows != RG_AUTO ? RG_PARTITION_LOCAL_ROWS : rg_partition_for(options);
    if (how->partition == RG_PARTITION_AUTO)
        how->partition = RG_PARTITION_ROWS;
    if (how->partition == RG_PARTITION_FLOPS && matrix->rows != matrix->cols)
        return rg_fail(RG_BAD_INPUT,
                       "the partition flops balances the squaring of a matrix, and this one is "
                       "%" PRId64 " x %" PRId64 "; choose rows or nnz",
                       matrix->rows, matrix->cols);
    return RG_OK;
}

static rg_status move(rowgemm_matrix *a, bool transposed, const rowgemm_options *given,
                      rowgemm_matrix **c) {
    rowgemm_context *context = a->context;
    const rowgemm_options *options = rg_options_or_defaults(given);
    rg_placement how = {.transposed = transposed};
    rg_matrix result = {0};
    rg_set_budget(context, options);
    rg_require_same_handle(context, a->number);
    rg_require_same_options(&context->team, options);
    RG_TRY(rg_agree(&context->team, choose_placement(&a->storage->matrix, options, &how)));
    RG_TRY(rg_place_copy(context->transport, &a->storage->matrix, how, &result));
    RG_TRY(rg_matrix_wrap(context, RG_OK, &result, c));
    (*c)->axes = transposed ? rg_axes_keep(a->axes.cols, a->axes.rows)
                            : rg_axes_keep(a->axes.rows, a->axes.cols);
    (*c)->caller_split = options->local_rows != RG_AUTO || options->partition != RG_AUTO;
    return RG_OK;
}

rowgemm_status rowgemm_transpose(rowgemm_matrix *a, const rowgemm_options *options,
                                 rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    if (!a)
        return rg_refuse_call(NULL, "the matrix");
    RG_ENTER(a->context, c ? NULL : "the place for the result");
    return rg_outcome(a->context, move(a, true, options, c));
}

rowgemm_status rowgemm_repartition(rowgemm_matrix *a, const rowgemm_options *options,
                                   rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    if (!a)
        return rg_refuse_call(NULL, "the matrix");
    RG_ENTER(a->context, c ? NULL : "the place for the result");
    return rg_outcome(a->context, move(a, false, options, c));
}
