/* The calls that change values and keep the pattern. */
#include "dist/multiply/scaling.h"
#include "api/checkpoint.h"
#include "api/finishing.h"
#include "api/product.h"

#include <inttypes.h>

/* `length` is what the vector for the `side` of a matrix must have. */
static rg_status check_vector(rowgemm_context *context, const rowgemm_matrix *handle,
                              const char *side, int64_t length) {
    rg_require_same_handle(context, handle ? handle->number : 0);
    if (!handle)
        return RG_OK;
    const rg_matrix *vector = &handle->storage->matrix;
    if (handle->context != context)
        return rg_fail(RG_BAD_INPUT, "the vector for the %s belongs to another context", side);
    if (vector->rows != length || vector->cols != 1)
        return rg_fail(RG_BAD_INPUT,
                       "the vector for the %s must be %" PRId64 " x 1, not %" PRId64 " x %" PRId64,
                       side, length, vector->rows, vector->cols);
    if (vector->nnz != length)
        return rg_fail(RG_BAD_INPUT,
                       "the vector for the %s has no entry in %" PRId64 " of its rows", side,
                       length - vector->nnz);
    return RG_OK;
}

static rg_status check_scaling(rowgemm_context *context, rg_type type, int64_t row_count,
                               int64_t col_count, const rowgemm_matrix *rows,
                               const rowgemm_matrix *cols) {
    RG_TRY(check_vector(context, rows, "rows", row_count));
    RG_TRY(check_vector(context, cols, "columns", col_count));
    return rg_check_has_values(type, "scaling");
}

static const rg_matrix *held_by(const rowgemm_matrix *handle) {
    return handle ? &handle->storage->matrix : NULL;
}

/* Collective if their axes differ. Brings the vectors into the order of what they scale. */
static rg_status align_vectors(const rowgemm_matrix *rows, const rowgemm_matrix *cols,
                               const rowgemm_options *options, rg_sides to, rg_aligned aligned[2]) {
    if (rows)
        RG_TRY(rg_align(rows, "the vector", options, (rg_sides){.rows = to.rows}, &aligned[0]));
    if (cols)
        RG_TRY(rg_align(cols, "the vector", options, (rg_sides){.rows = to.cols}, &aligned[1]));
    return RG_OK;
}

/* Collective. Agrees on how the checks went, and lets prepared products keep the old values. */
static rg_status begin_change(rowgemm_matrix *a, rg_status checked) {
    rg_require_same_handle(a->context, a->number);
    return rg_agree(&a->context->team, checked == RG_OK ? rg_storage_unshare(a) : checked);
}

rowgemm_status rowgemm_scale(rowgemm_matrix *a, rowgemm_matrix *rows, rowgemm_matrix *cols) {
    if (!a)
        return rg_refuse_call(rows ? rows->context : cols ? cols->context : NULL, "the matrix");
    rowgemm_context *context = a->context;
    RG_ENTER(context, NULL);
    const rg_matrix *shape = held_by(a);
    rg_status status =
        begin_change(a, check_scaling(context, shape->type, shape->rows, shape->cols, rows, cols));
    rg_aligned vectors[2] = {0};
    if (status == RG_OK)
        status = align_vectors(rows, cols, NULL, rg_sides_of(a, "the matrix"), vectors);
    if (status == RG_OK)
        status =
            rg_scale_matrix(context->transport, held_by(a), vectors[0].matrix, vectors[1].matrix);
    rg_aligned_release(&vectors[0]);
    rg_aligned_release(&vectors[1]);
    return rg_outcome(context, status);
}

static rg_status raise_values(const rg_matrix *matrix, double exponent) {
    RG_TRY(matrix->home->values->raise(matrix->home, matrix->type, exponent, &matrix->block));
    return matrix->home->memory->finish(matrix->home);
}

rowgemm_status rowgemm_power(rowgemm_matrix *a, double exponent) {
    if (!a)
        return rg_refuse_call(NULL, "the matrix");
    rowgemm_context *context = a->context;
    RG_ENTER(context, NULL);
    rg_require_alike(&context->team, RG_ARGUMENT_OPTIONS, &exponent, sizeof exponent);
    rg_status status = begin_change(a, rg_check_power(held_by(a)->type, exponent));
    if (status == RG_OK)
        status = rg_agree(&context->team, raise_values(held_by(a), exponent));
    return rg_outcome(context, status);
}

static rowgemm_status set_scaling(rowgemm_product *product, rowgemm_matrix *rows,
                                  rowgemm_matrix *cols, bool sizes) {
    if (!product)
        return rg_refuse_call(rows ? rows->context : cols ? cols->context : NULL, "the product");
    rowgemm_context *context = product->context;
    RG_ENTER(context, sizes && !(rows && cols) ? "a vector of sizes" : NULL);
    rg_require_alike(&context->team, RG_ARGUMENT_CALL, &sizes, sizeof sizes);
    rg_require_same_handle(context, product->number);
    rg_set_budget(context, product->options);
    rg_chain *chain = product->chain;
    rg_status status =
        check_scaling(context, chain->options.type, chain->rows, chain->cols, rows, cols);
    if (status == RG_OK && product->options->verify && (rows || cols))
        status = rg_refuse_to_verify(sizes ? "Jaccard indices" : "scaling");
    if (status == RG_OK && sizes && chain->options.type != RG_F32 && chain->options.type != RG_F64)
        status = rg_fail(RG_BAD_INPUT, "Jaccard indices need the type f32 or f64, not %s",
                         rg_type_name(chain->options.type));
    status = rg_agree(&context->team, status);
    rg_aligned vectors[2] = {0};
    if (status == RG_OK)
        status = align_vectors(rows, cols, product->options, rg_sides_of_product(product), vectors);
    if (status == RG_OK)
        status = rg_chain_set_scaling(chain, vectors[0].matrix, vectors[1].matrix, sizes);
    if (status == RG_OK)
        status = rg_identify_scaling(product, vectors[0].matrix, vectors[1].matrix);
    rg_aligned_release(&vectors[0]);
    rg_aligned_release(&vectors[1]);
    return rg_outcome(context, status);
}

rowgemm_status rowgemm_product_set_scaling(rowgemm_product *product, rowgemm_matrix *rows,
                                           rowgemm_matrix *cols) {
    return set_scaling(product, rows, cols, false);
}

rowgemm_status rowgemm_product_set_sizes(rowgemm_product *product, rowgemm_matrix *rows,
                                         rowgemm_matrix *cols) {
    return set_scaling(product, rows, cols, true);
}
