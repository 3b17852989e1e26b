/* A^T * B for a small result, which each thread holds densely while it goes through its rows. */
#include "core/block.h"
#include "cpu/accumulate.h"
#include "cpu/cpu.h"

static const char WHAT[] = "dense sums of outer products";

/* Each thread's sums and flags start a cache line of their own. */
enum { LINE_BYTES = 64 };

typedef struct dense {
    const rg_accumulator *accumulator;
    int64_t cells, value_bytes; /* of one copy */
    int copies;
    char *sums;
    uint8_t *flags;
} dense;

static void *sums_at(const dense *d, int64_t cell) {
    return d->sums + cell * d->value_bytes;
}

/* A copy must have enough work to repay clearing and folding it. */
static int count_copies(const rg_backend *backend, const rg_spgemm *spgemm, const dense *d) {
    int64_t fitting = rg_memory_available(backend) / 4 / (d->cells * (d->value_bytes + 1));
    int64_t worthwhile = spgemm->a.nnz / rg_most(d->cells, RG_PARALLEL_STEPS);
    return (int)rg_most(1, rg_least(rg_cpu_threads(backend), rg_least(fitting, worthwhile)));
}

/* Copies take fixed turns at the rows, so a sum's bits depend on their number but not on timing. */
static int64_t add_all(const rg_spgemm *spgemm, const dense *d) {
    const int64_t rows = spgemm->a.rows, turn = rg_chunk_rows(d->copies, rows);
    int64_t products = 0;
#pragma omp parallel for num_threads(d->copies) reduction(+ : products)
    for (int copy = 0; copy < d->copies; copy++) {
        void *sums = sums_at(d, copy * d->cells);
        uint8_t *flags = d->flags + copy * d->cells;
        d->accumulator->reset(sums, d->cells);
        memset(flags, 0, (size_t)d->cells);
        for (int64_t row = copy * turn; row < rows; row += d->copies * turn)
            products +=
                d->accumulator->add_outer(spgemm, row, rg_least(row + turn, rows), sums, flags);
    }
    return products;
}

/* Leaves all in the first copy, and returns its number of entries. */
static int64_t fold_copies(const dense *d) {
    int64_t nnz = 0;
#pragma omp parallel for num_threads(d->copies) reduction(+ : nnz)
    for (int64_t first = 0; first < d->cells; first += LINE_BYTES) {
        for (int64_t other = first + d->cells; other < d->copies * d->cells; other += d->cells) {
            d->accumulator->fold(sums_at(d, first), sums_at(d, other), LINE_BYTES);
            for (int i = 0; i < LINE_BYTES; i++)
                d->flags[first + i] |= d->flags[other + i];
        }
        for (int i = 0; i < LINE_BYTES; i++)
            nnz += d->flags[first + i];
    }
    return nnz;
}

static void compress(const dense *d, const rg_csr *c) {
    c->offsets[0] = 0;
    for (int64_t row = 0; row < c->rows; row++) {
        int64_t begin = c->offsets[row], end = begin;
        for (int32_t column = 0; column < c->cols; column++)
            if (d->flags[row * c->cols + column])
                c->columns[end++] = column;
        d->accumulator->take(sums_at(d, row * c->cols), 0, c->columns + begin, end - begin,
                             rg_item(c->values, begin, (size_t)d->value_bytes));
        c->offsets[row + 1] = end;
    }
}

rg_status rg_cpu_sum_outer_products(rg_backend *backend, const rg_spgemm *spgemm, rg_csr *c,
                                    int64_t *products) {
    *c = (rg_csr){spgemm->a.cols, spgemm->b.cols, .nnz = 0};
    dense d = {rg_accumulator_for(spgemm->type, spgemm->semiring),
               (c->rows * c->cols / LINE_BYTES + 1) * LINE_BYTES,
               .value_bytes = (int64_t)rg_type_bytes(spgemm->type)};
    d.copies = count_copies(backend, spgemm, &d);
    RG_TRY(rg_alloc(backend, d.copies * d.cells, (size_t)d.value_bytes + 1, &d.sums, WHAT));
    d.flags = sums_at(&d, d.copies * d.cells);
    *products = add_all(spgemm, &d);
    c->nnz = fold_copies(&d);
    rg_status status = rg_csr_alloc(backend, spgemm->type, c, WHAT);
    if (status == RG_OK)
        compress(&d, c);
    rg_release(backend, d.sums);
    rg_note_kernel(backend, "outer-dense", c->rows);
    return status;
}
