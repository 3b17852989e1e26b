/* cuSPARSE as the local kernel. It uses only what CUDA 12.0 to 13 have in common: the default
 * algorithm, which is their fastest, and 32-bit indices. Rows that it refuses are halved. */
#include "gpu/cusparse_indices.h"

#include "core/block.h"

#include <cusparse.h>
#include <inttypes.h>
#include <stdlib.h>

#if CUSPARSE_VER_MAJOR < 12
#error "cuSPARSE must come from CUDA 12.0 or later"
#endif

/* cuSPARSE counts products in 32 bits, and is known to be right up to about this many. */
#define MAX_PRODUCTS INT64_C(1250000000)

typedef struct operand {
    cusparseSpMatDescr_t descriptor;
    int32_t *offsets;
    int32_t *columns; /* NULL, like `values`, where the caller's array serves */
    void *values;
} operand;

/* One try at some rows. */
typedef struct attempt {
    rg_gpu *gpu;
    rg_type type;
    operand a, b, c;
    cusparseSpGEMMDescr_t state;
    void *buffers[2];
    bool too_large; /* it failed, but fewer rows may not */
} attempt;

static rg_status check(attempt *t, cusparseStatus_t result) {
    if (result == CUSPARSE_STATUS_SUCCESS)
        return RG_OK;
    t->too_large = result == CUSPARSE_STATUS_INSUFFICIENT_RESOURCES;
    return rg_fail(t->too_large || result == CUSPARSE_STATUS_ALLOC_FAILED ? RG_OVER_BUDGET
                                                                          : RG_DEVICE_FAILED,
                   "cuSPARSE failed: %s", cusparseGetErrorString(result));
}

static rg_status reserve(attempt *t, int64_t count, size_t size, void *result) {
    enum { ROUNDING = 512 };
    rg_backend *backend = &t->gpu->backend;
    rg_status status = rg_alloc(backend, count, size, result, "cuSPARSE's workspace");
    t->too_large =
        status != RG_OK && count > (rg_memory_available(backend) - ROUNDING) / (int64_t)size;
    return status;
}

static cudaDataType data_type(rg_type type) {
    if (rg_type_is_complex(type))
        return type == RG_C64 ? CUDA_C_32F : CUDA_C_64F;
    return type == RG_F32 ? CUDA_R_32F : CUDA_R_64F;
}

static rg_status describe(attempt *t, const rg_csr *csr, operand *o) {
    return check(t, cusparseCreateCsr(&o->descriptor, csr->rows, csr->cols, csr->nnz, o->offsets,
                                      csr->columns, csr->values, CUSPARSE_INDEX_32I,
                                      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                      data_type(t->type)));
}

/* A view's entries are copied, because cuSPARSE may rely on the alignment of whole arrays. */
static rg_status import_operand(attempt *t, rg_csr csr, int64_t begin, int32_t first_column,
                                operand *o) {
    rg_backend *backend = &t->gpu->backend;
    size_t bytes = rg_type_bytes(t->type);
    RG_TRY(reserve(t, csr.rows + 1, sizeof *o->offsets, &o->offsets));
    RG_TRY(rg_gpu_row_ops.narrow(&t->gpu->backend, o->offsets, csr.offsets, csr.rows + 1, -begin));
    if (begin != 0 || first_column != 0) {
        RG_TRY(reserve(t, csr.nnz, sizeof *o->columns, &o->columns));
        RG_TRY(rg_shift_indices(t->gpu, o->columns, csr.columns + begin, csr.nnz, -first_column));
        csr.columns = o->columns;
    }
    if (begin != 0) {
        RG_TRY(reserve(t, csr.nnz, bytes, &o->values));
        RG_TRY(backend->memory->copy(backend, o->values, (char *)csr.values + (size_t)begin * bytes,
                                     (size_t)csr.nnz * bytes));
        csr.values = o->values;
    }
    return describe(t, &csr, o);
}

/* With a real type cuSPARSE reads only the first part of each. */
static const _Alignas(16) float single_one[2] = {1, 0};
static const _Alignas(16) double double_one[2] = {1, 0};
static const _Alignas(16) double zero[2] = {0, 0};

static const void *one(rg_type type) {
    return type == RG_F32 || type == RG_C64 ? (const void *)single_one : (const void *)double_one;
}

#define SPGEMM_ARGUMENTS(t)                                                                        \
    (t)->gpu->cusparse, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,        \
        one((t)->type), (t)->a.descriptor, (t)->b.descriptor, zero, (t)->c.descriptor,             \
        data_type((t)->type), CUSPARSE_SPGEMM_DEFAULT, (t)->state

/* Each step is called twice: for the size of its buffer, then to do the work. */
static rg_status compute(attempt *t) {
    size_t bytes[2] = {0, 0};
    RG_TRY(check(t, cusparseSpGEMM_createDescr(&t->state)));
    RG_TRY(check(t, cusparseSpGEMM_workEstimation(SPGEMM_ARGUMENTS(t), &bytes[0], NULL)));
    RG_TRY(reserve(t, (int64_t)bytes[0], 1, &t->buffers[0]));
    RG_TRY(check(t, cusparseSpGEMM_workEstimation(SPGEMM_ARGUMENTS(t), &bytes[0], t->buffers[0])));
    RG_TRY(check(t, cusparseSpGEMM_compute(SPGEMM_ARGUMENTS(t), &bytes[1], NULL)));
    RG_TRY(reserve(t, (int64_t)bytes[1], 1, &t->buffers[1]));
    return check(t, cusparseSpGEMM_compute(SPGEMM_ARGUMENTS(t), &bytes[1], t->buffers[1]));
}

static rg_status export_result(attempt *t, rg_csr *c) {
    int64_t rows = 0, cols = 0;
    RG_TRY(check(t, cusparseSpMatGetSize(t->c.descriptor, &rows, &cols, &c->nnz)));
    if (c->nnz <= 0)
        return rg_fail(RG_DEVICE_FAILED, "cuSPARSE found no entries in a product that has some");
    RG_TRY(reserve(t, c->rows + 1, sizeof *c->offsets, &c->offsets));
    RG_TRY(reserve(t, c->nnz, sizeof *c->columns, &c->columns));
    RG_TRY(reserve(t, c->nnz, rg_type_bytes(t->type), &c->values));
    RG_TRY(check(t, cusparseCsrSetPointers(t->c.descriptor, t->c.offsets, c->columns, c->values)));
    RG_TRY(check(t, cusparseSpGEMM_copy(SPGEMM_ARGUMENTS(t))));
    return rg_widen_indices(t->gpu, c->offsets, t->c.offsets, c->rows + 1, 0);
}

static rg_status open_handle(attempt *t) {
    if (t->gpu->cusparse)
        return RG_OK;
    cusparseHandle_t handle = NULL;
    RG_TRY(check(t, cusparseCreate(&handle)));
    t->gpu->cusparse = handle;
    return check(t, cusparseSetStream(handle, t->gpu->stream));
}

static rg_status run(attempt *t, const rg_spgemm *spgemm, const rg_spgemm_extent *extent,
                     rg_csr *c) {
    rg_csr a = spgemm->a;
    a.cols = spgemm->b.rows;
    if (a.nnz > INT32_MAX || extent->products > MAX_PRODUCTS) {
        t->too_large = true;
        return rg_fail(RG_UNSUPPORTED,
                       "cuSPARSE cannot take a row of %llu scalar products; use "
                       "the gpu backend",
                       extent->products);
    }
    RG_TRY(open_handle(t));
    RG_TRY(import_operand(t, a, extent->a_begin, spgemm->b_first_row, &t->a));
    RG_TRY(import_operand(t, spgemm->b, extent->b_begin, 0, &t->b));
    RG_TRY(reserve(t, c->rows + 1, sizeof *t->c.offsets, &t->c.offsets));
    RG_TRY(describe(t, c, &t->c));
    RG_TRY(compute(t));
    return export_result(t, c);
}

static void release_attempt(attempt *t) {
    rg_backend *backend = &t->gpu->backend;
    operand *operands[] = {&t->a, &t->b, &t->c};
    if (t->state)
        (void)cusparseSpGEMM_destroyDescr(t->state);
    rg_release(backend, t->buffers[1]);
    rg_release(backend, t->buffers[0]);
    for (int i = 0; i < 3; i++) {
        if (operands[i]->descriptor)
            (void)cusparseDestroySpMat(operands[i]->descriptor);
        rg_release(backend, operands[i]->offsets);
        rg_release(backend, operands[i]->columns);
        rg_release(backend, operands[i]->values);
    }
}

static rg_status make_empty(rg_backend *backend, rg_type type, rg_csr *c) {
    RG_TRY(rg_csr_alloc(backend, type, c, "the product"));
    return backend->memory->zero(backend, c->offsets, (size_t)(c->rows + 1) * sizeof *c->offsets);
}

static rg_status measure(rg_backend *backend, const rg_spgemm *spgemm, rg_spgemm_extent *extent) {
    *extent = (rg_spgemm_extent){0};
    if (spgemm->b.nnz > INT32_MAX)
        return rg_fail(RG_UNSUPPORTED,
                       "cuSPARSE cannot take %" PRId64 " entries of B on one rank; use more ranks "
                       "or the gpu backend",
                       spgemm->b.nnz);
    bool empty = spgemm->a.nnz == 0 || spgemm->b.nnz == 0;
    return empty ? RG_OK : rg_measure_spgemm(rg_gpu_of(backend), spgemm, extent);
}

/* The analysis is the extent, on the host. */
static rg_status count(rg_backend *backend, const rg_spgemm *spgemm, int64_t *lengths,
                       int64_t *products, rg_analysis **analysis) {
    rg_spgemm_extent extent;
    RG_TRY(backend->rows->weigh(backend, &spgemm->a, &spgemm->b, spgemm->b_first_row, lengths));
    RG_TRY(measure(backend, spgemm, &extent));
    *products = (int64_t)extent.products;
    return analysis ? rg_host_clone(1, sizeof extent, &extent, analysis, "an analysis") : RG_OK;
}

static void forget(rg_backend *backend, rg_analysis *analysis) {
    (void)backend;
    free(analysis);
}

static rg_status fill(rg_backend *backend, const rg_spgemm *given, rg_analysis *analysis,
                      bool columns_known, rg_csr *c);

// NOLINTNEXTLINE(misc-no-recursion): at most 31 deep
static rg_status fill_halves(rg_backend *backend, const rg_spgemm *spgemm, rg_csr *c) {
    rg_status status = RG_OK;
    rg_csr halves[2] = {{0}};
    rg_spgemm half = *spgemm;
    half.a.rows = spgemm->a.rows / 2;
    RG_CHECK(fill(backend, &half, NULL, false, &halves[0]));
    half.a.offsets += half.a.rows;
    half.a.rows = spgemm->a.rows - half.a.rows;
    RG_CHECK(fill(backend, &half, NULL, false, &halves[1]));
    status = rg_csr_join(backend, spgemm->type, halves, 2, c);
done:
    rg_csr_release(backend, &halves[0]);
    rg_csr_release(backend, &halves[1]);
    return status;
}

// NOLINTNEXTLINE(misc-no-recursion)
static rg_status fill(rg_backend *backend, const rg_spgemm *given, rg_analysis *analysis,
                      bool columns_known, rg_csr *c) {
    (void)columns_known;
    rg_spgemm spgemm = *given;
    rg_spgemm_extent extent;
    *c = (rg_csr){.rows = spgemm.a.rows, .cols = spgemm.b.cols};
    if (analysis)
        extent = *(const rg_spgemm_extent *)analysis;
    else
        RG_TRY(measure(backend, &spgemm, &extent));
    spgemm.a.nnz = extent.a_end - extent.a_begin;

    attempt t = {.gpu = rg_gpu_of(backend), .type = spgemm.type};
    rg_status status =
        extent.products == 0 ? make_empty(backend, spgemm.type, c) : run(&t, &spgemm, &extent, c);
    release_attempt(&t);
    if (status == RG_OK) {
        rg_note_kernel(backend, "cusparse", c->rows);
    } else if (t.too_large && spgemm.a.rows > 1) {
        rg_csr_release(backend, c);
        rg_note_kernel(backend, "cusparse-halved", spgemm.a.rows);
        status = fill_halves(backend, &spgemm, c);
    }
    if (status != RG_OK)
        rg_csr_release(backend, c);
    return status;
}

static rg_status refuse(const char *kind, const char *name) {
    return rg_fail(RG_UNSUPPORTED,
                   "the cusparse backend does not support %s%s; use the gpu backend", kind, name);
}

static rg_status accepts(rg_type type, rg_semiring semiring, bool masked, bool reproducible) {
    if (semiring != RG_PLUS_TIMES)
        return refuse("the semiring ", rg_semiring_name(semiring));
    if (type == RG_BOOL || rg_type_is_integer(type))
        return refuse("the type ", rg_type_name(type));
    if (masked)
        return refuse("a mask", "");
    return reproducible ? refuse("reproducible sums", "") : RG_OK;
}

static int64_t workspace_bytes(const rg_backend *backend, rg_type type, int64_t rows,
                               int64_t products) {
    (void)backend;
    (void)type;
    (void)products;
    return rows * 32 + (64 << 10);
}

const rg_kernel_ops rg_cusparse_kernel_ops = {
    .accepts = accepts,
    .workspace_bytes = workspace_bytes,
    .count = count,
    .fill = fill,
    .forget = forget,
    .prune = rg_gpu_prune,
    .counts_products = true,
    /* With f64 cuSPARSE takes 32 bytes a scalar product and 12 an entry of A. Where the margin does
     * not cover the entries, halving does. */
    .entry_workspace_bytes = {[RG_F32] = 36, [RG_F64] = 36, [RG_C64] = 36, [RG_C128] = 52},
    .max_entries = MAX_PRODUCTS,
};

void rg_cusparse_close(rg_gpu *gpu) {
    if (gpu->cusparse)
        (void)cusparseDestroy(gpu->cusparse);
    gpu->cusparse = NULL;
}

int rg_gpu_cusparse_version(void) {
    int major = 0, minor = 0, patch = 0;
    (void)cusparseGetProperty(MAJOR_VERSION, &major);
    (void)cusparseGetProperty(MINOR_VERSION, &minor);
    (void)cusparseGetProperty(PATCH_LEVEL, &patch);
    return 1000 * major + 100 * minor + patch;
}
