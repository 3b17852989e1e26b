#include "cpu/repeats.h"

#include "core/memory.h"
#include "cpu/cpu.h"

enum { SAMPLES = 64 };

static bool mostly_shifts(const rg_spgemm *spgemm) {
    const rg_csr *a = &spgemm->a;
    int votes = 0;
    for (int i = 0; i < SAMPLES && a->rows > 1; i++) {
        int64_t row = 1 + rg_sample(i, a->rows - 1);
        bool wanted = rg_row_is_wanted(spgemm, row - 1) && rg_row_is_wanted(spgemm, row);
        votes += wanted && rg_row_follows(a, row, 1) ? 1 : -1;
    }
    return votes > 0;
}

rg_status rg_flag_shifted_rows(rg_backend *backend, const rg_spgemm *spgemm, bool **shifted) {
    const rg_csr *b = &spgemm->b;
    int64_t allowance = rg_least(spgemm->spare_bytes, rg_memory_available(backend)) / 4;
    *shifted = NULL;
    if (spgemm->mask.offsets || b->rows + RG_ROUNDING_BYTES > allowance ||
        b->rows + b->nnz > 4 * spgemm->a.nnz || !mostly_shifts(spgemm))
        return RG_OK;
    bool *flags = NULL;
    RG_TRY(rg_alloc(backend, b->rows, sizeof *flags, &flags, "the repeated rows of B"));
#pragma omp parallel for num_threads(rg_threads_for(rg_cpu_threads(backend), b->nnz))
    for (int64_t row = 0; row < b->rows; row++)
        flags[row] = row > 0 && rg_row_follows(b, row, 1);
    *shifted = flags;
    return RG_OK;
}
