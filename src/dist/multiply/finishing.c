#include "dist/multiply/finishing.h"

#include "core/block.h"
#include "dist/matrix/elements.h"

/* The divisors have double precision, so that those of single-precision rows cannot overflow. */
static rg_status normalize(rg_backend *backend, rg_type type, rg_reduction reduction,
                           const rg_csr *block) {
    rg_scaling by = {.type = rg_type_is_complex(type) ? RG_C128 : RG_F64, .divides = true};
    RG_TRY(rg_alloc(backend, block->rows, rg_type_bytes(by.type), &by.rows, "normalizing rows"));
    rg_status status = backend->values->reduce(backend, type, reduction, block, by.type, by.rows);
    if (status == RG_OK)
        status = backend->values->scale(backend, type, &by, block);
    rg_release(backend, by.rows);
    return status;
}

rg_status rg_finish_values(rg_backend *backend, rg_type type, const rg_finishing *finishing,
                           const rg_csr *block) {
    if (finishing->raises)
        RG_TRY(backend->values->raise(backend, type, finishing->exponent, block));
    return finishing->normalization == RG_REDUCE_NONE
               ? RG_OK
               : normalize(backend, type, finishing->normalization, block);
}

rg_status rg_finish_batch(rg_backend *backend, rg_type type, const rg_finishing *finishing,
                          rg_batch_place place, rg_csr *batch) {
    rg_status status = RG_OK;
    rg_csr kept = {0};
    if (rg_scales(finishing)) {
        rg_scaling scaling = finishing->scaling;
        scaling.rows = rg_item(scaling.rows, place.first_row, rg_type_bytes(scaling.type));
        RG_TRY(backend->values->scale(backend, type, &scaling, batch));
    }
    if (rg_prunes(&finishing->pruning))
        RG_CHECK(rg_prune_block(backend, type, &finishing->pruning,
                                place.rank_first_row + place.first_row, place.global_columns, batch,
                                &kept));
    RG_CHECK(rg_finish_values(backend, type, finishing, kept.offsets ? &kept : batch));
    /* Only now, since a batch that fails may hold the offsets that the next try needs. */
    if (kept.offsets) {
        rg_csr_release(backend, batch);
        *batch = kept;
        return RG_OK;
    }
done:
    rg_csr_release(backend, &kept);
    return status;
}
