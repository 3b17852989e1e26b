/* The element-wise calls that make a matrix. */
#include "dist/matrix/elements.h"
#include "api/finishing.h"
#include "api/product.h"
#include "dist/matrix/convert.h"

#include <inttypes.h>

/* Collective. Agrees on how the checks of the arguments went, and places `a` with that type. */
static rg_status place(rowgemm_matrix *a, rg_status checked, rg_type type, rg_operand *placed) {
    RG_TRY(rg_agree(&a->context->team, checked));
    return rg_operand_place(a->context->transport, &a->storage->matrix, type, NULL, placed);
}

static void take_arguments(rowgemm_matrix *a, const rowgemm_options *options) {
    rg_require_same_handle(a->context, a->number);
    rg_require_same_options(&a->context->team, options);
    rg_set_budget(a->context, options);
}

/* Takes the result and its axes. */
static rowgemm_status hand_over(rowgemm_matrix *a, rg_status status, rg_matrix *result,
                                rg_axes axes, rowgemm_matrix **c) {
    status = rg_matrix_wrap(a->context, status, result, c);
    if (*c) {
        (*c)->caller_split = a->caller_split;
        (*c)->axes = axes;
    } else {
        rg_axes_release(&axes);
    }
    return rg_outcome(a->context, status);
}

static rg_status take_factor(const double *factor, const char *name, rg_type type,
                             rg_merge_side *side) {
    if (!factor)
        return RG_OK;
    RG_TRY(rg_check_has_values(type, name));
    double real = factor[0];
    *side = (rg_merge_side){.has_factor = true, .factor = rg_floating(real, factor[1])};
    if (factor[1] != 0 && !rg_type_is_complex(type))
        return rg_fail(RG_BAD_INPUT,
                       "%s has an imaginary part, which %s cannot hold; choose the type c128", name,
                       rg_type_name(type));
    if (!rg_type_is_integer(type))
        return RG_OK;
    if (!(real >= -0x1p63 && real < (type == RG_I64 ? 0x1p63 : 0x1p64)) || real != trunc(real))
        return rg_fail(RG_BAD_INPUT,
                       "%s is not a whole number that %s can hold; choose the type f64", name,
                       rg_type_name(type));
    side->factor = rg_whole(real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real);
    return RG_OK;
}

static rg_status check_pair(rowgemm_matrix *const handles[2], const rg_matrix *pair[2]) {
    RG_TRY(rg_list_operands(handles[0]->context, 2, handles, pair));
    if (pair[0]->rows == pair[1]->rows && pair[0]->cols == pair[1]->cols)
        return RG_OK;
    return rg_fail(RG_BAD_INPUT,
                   "the shapes differ: a is %" PRId64 " x %" PRId64 " and b is %" PRId64
                   " x %" PRId64,
                   pair[0]->rows, pair[0]->cols, pair[1]->rows, pair[1]->cols);
}

/* Collective. `factors` are alpha and beta. */
static rg_status merge(rowgemm_matrix *const handles[2], const double *const factors[2],
                       bool intersects, const rowgemm_options *options, rg_aligned *second,
                       rg_matrix *result) {
    rowgemm_context *context = handles[0]->context;
    rg_team *team = &context->team;
    const rg_matrix *pair[2] = {0};
    for (int i = 0; i < 2; i++)
        rg_require_alike(team, RG_ARGUMENT_OPTIONS, factors[i],
                         factors[i] ? 2 * sizeof(double) : 0);
    RG_TRY(rg_agree(team, check_pair(handles, pair)));
    rg_merge how = {.type = (rg_type)options->type,
                    .semiring = (rg_semiring)options->semiring,
                    .intersects = intersects};
    if (options->type == RG_AUTO)
        RG_TRY(rg_automatic_type(team, pair, 2, how.semiring, &how.type));
    RG_TRY(rg_check_semiring(how.semiring, how.type));
    RG_TRY(take_factor(factors[0], "alpha", how.type, &how.a));
    RG_TRY(take_factor(factors[1], "beta", how.type, &how.b));
    RG_TRY(rg_align(handles[1], "b", options, rg_sides_of(handles[0], "a"), second));
    pair[1] = second->matrix;

    rg_operand a = {0}, b = {0};
    rg_status status = rg_operand_place(context->transport, pair[0], how.type, NULL, &a);
    if (status == RG_OK && pair[1] != pair[0])
        status = rg_operand_place(context->transport, pair[1], how.type, &pair[0]->layout, &b);
    if (status == RG_OK)
        status = rg_merge_matrices(team, &a.matrix, pair[1] != pair[0] ? &b.matrix : &a.matrix, how,
                                   result);
    rg_operand_release(&b);
    rg_operand_release(&a);
    return status;
}

static rowgemm_status merge_call(const double *alpha, rowgemm_matrix *a, const double *beta,
                                 rowgemm_matrix *b, bool intersects, const rowgemm_options *options,
                                 rowgemm_matrix **c) {
    rowgemm_matrix *handles[] = {a, b};
    const double *factors[] = {alpha, beta};
    if (c)
        *c = NULL;
    if (!a || !b)
        return rg_refuse_call(rg_context_of(2, handles, NULL), a ? "b" : "a");
    RG_ENTER(a->context, c ? NULL : "the place for the result");
    rg_require_alike(&a->context->team, RG_ARGUMENT_CALL, &intersects, sizeof intersects);
    take_arguments(a, options);
    rg_matrix result = {0};
    rg_aligned second = {0};
    rg_status status =
        merge(handles, factors, intersects, rg_options_or_defaults(options), &second, &result);
    rg_axes axes = rg_axes_of_both(a->axes, second.axes);
    rg_aligned_release(&second);
    return hand_over(a, status, &result, axes, c);
}

rowgemm_status rowgemm_add(const double *alpha, rowgemm_matrix *a, const double *beta,
                           rowgemm_matrix *b, const rowgemm_options *options, rowgemm_matrix **c) {
    return merge_call(alpha, a, beta, b, false, options, c);
}

rowgemm_status rowgemm_multiply_elements(rowgemm_matrix *a, rowgemm_matrix *b,
                                         const rowgemm_options *options, rowgemm_matrix **c) {
    return merge_call(NULL, a, NULL, b, true, options, c);
}

static rg_status change_values(const rg_finishing *finishing, const rg_matrix *matrix) {
    RG_TRY(rg_finish_values(matrix->home, matrix->type, finishing, &matrix->block));
    return matrix->home->memory->finish(matrix->home);
}

rowgemm_status rowgemm_select(rowgemm_matrix *a, const rowgemm_options *options,
                              rowgemm_matrix **c) {
    if (c)
        *c = NULL;
    if (!a)
        return rg_refuse_call(NULL, "the matrix");
    RG_ENTER(a->context, c ? NULL : "the place for the result");
    take_arguments(a, options);
    options = rg_options_or_defaults(options);
    rg_type type = options->type == RG_AUTO ? a->storage->matrix.type : (rg_type)options->type;
    rg_finishing finishing;
    rg_operand placed = {0};
    rg_matrix result = {0};
    rg_status status = rg_finishing_for(&a->context->team, options, type, &finishing);
    if (status == RG_OK)
        status = rg_check_diagonal(&a->context->team, options, rg_sides_of(a, "the matrix"));
    status = place(a, status, type, &placed);
    if (status == RG_OK)
        status = rg_select(&a->context->team, &placed.matrix, &finishing.pruning, &result);
    rg_operand_release(&placed);
    if (status == RG_OK && rg_changes_values(&finishing))
        status = change_values(&finishing, &result);
    rowgemm_status outcome =
        hand_over(a, status, &result, rg_axes_keep(a->axes.rows, a->axes.cols), c);
    if (*c)
        memcpy((*c)->name, a->name, sizeof a->name);
    return outcome;
}

/* `type` comes as the matrix's, and leaves as the one to reduce in. */
static rg_status choose_reduction(const char *name, const rowgemm_options *options,
                                  rg_reduction *reduction, rg_type *type) {
    static const char *const names[] = {[RG_REDUCE_SUM] = "sum", "max", "1-norm", "2-norm"};
    for (*reduction = RG_REDUCE_SUM; strcmp(name, names[*reduction]) != 0;)
        if (++*reduction == RG_REDUCTION_COUNT)
            return rg_fail(RG_BAD_INPUT, "the reduction must be sum|max|1-norm|2-norm, not \"%s\"",
                           name);
    bool has_fractions = *reduction == RG_REDUCE_2_NORM;
    if (options->type != RG_AUTO)
        *type = (rg_type)options->type;
    else if (*type == RG_BOOL || (has_fractions && rg_type_is_integer(*type)))
        *type = RG_F64;
    if (has_fractions && rg_type_is_integer(*type))
        return rg_fail(RG_BAD_INPUT, "a 2-norm has fractions, which %s cannot hold",
                       rg_type_name(*type));
    RG_TRY(rg_check_has_values(*type, "a reduction"));
    return *reduction == RG_REDUCE_MAX ? rg_check_ordered(*type, "max") : RG_OK;
}

rowgemm_status rowgemm_reduce_rows(rowgemm_matrix *a, const char *reduction,
                                   const rowgemm_options *options, rowgemm_matrix **vector) {
    if (vector)
        *vector = NULL;
    if (!a)
        return rg_refuse_call(NULL, "the matrix");
    RG_ENTER(a->context, !reduction ? "the reduction" : vector ? NULL : "the place for the result");
    take_arguments(a, options);
    rg_require_same_name(a->context, reduction);
    rg_type type = a->storage->matrix.type;
    rg_reduction chosen = RG_REDUCE_NONE;
    rg_operand placed = {0};
    rg_matrix result = {0};
    rg_status status = choose_reduction(reduction, rg_options_or_defaults(options), &chosen, &type);
    status = place(a, status, type, &placed);
    if (status == RG_OK)
        status = rg_reduce_rows(&a->context->team, &placed.matrix, chosen, &result);
    rg_operand_release(&placed);
    return hand_over(a, status, &result, rg_axes_keep(a->axes.rows, NULL), vector);
}
