/* The products of every row, exactly, and its entries, from a sample that the kernel counts.
 *
 * Rows within a factor of two in products form a class. Each class is cut into runs of neighbours,
 * and one random row of each run gives the entries a product for them all. So heavy rows are not
 * missed, and a matrix whose parts differ gets each part right. */
#include "diagnostics/estimate/forecast.h"

#include "core/block.h"
#include "cpu/cpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CLASSES = 64, PRODUCTS_A_CLASS = 1 << 24, FEWEST_SAMPLES = 128, MOST_SAMPLES = 1 << 16 };

typedef struct row_class {
    int64_t rows, run, first_sample, seen;
} row_class;

typedef struct sample {
    row_class classes[CLASSES];
    int64_t count;
    int64_t *rows, *lengths;
} sample;

static int64_t products_in(const rg_forecast *f, int64_t row) {
    return f->products[row + 1] - f->products[row];
}

/* NULL for a row with no products. */
static row_class *class_of(const rg_forecast *f, sample *s, int64_t row) {
    int64_t products = products_in(f, row);
    return products > 0 ? &s->classes[ilogb((double)products)] : NULL;
}

static void size_classes(const rg_forecast *f, sample *s) {
    for (int64_t row = 0; row < f->a.rows; row++) {
        row_class *c = class_of(f, s, row);
        if (c)
            c->rows++;
    }
    for (int power = 0; power < CLASSES; power++) {
        row_class *c = &s->classes[power];
        double wanted = fmin(fmax(ldexp(PRODUCTS_A_CLASS, -power), FEWEST_SAMPLES), MOST_SAMPLES);
        c->run = 1 + (int64_t)((double)(c->rows - 1) / wanted);
        c->first_sample = s->count;
        s->count += (c->rows + c->run - 1) / c->run;
    }
}

static void pick_rows(const rg_forecast *f, sample *s) {
    for (int64_t row = 0; row < f->a.rows; row++) {
        row_class *c = class_of(f, s, row);
        if (!c)
            continue;
        /* The n-th row of a run replaces the pick with chance 1 / n. */
        if (rg_pattern_term(row, 1) % (uint64_t)(c->seen % c->run + 1) == 0)
            s->rows[c->first_sample + c->seen / c->run] = row;
        c->seen++;
    }
}

static rg_status copy_rows(const rg_forecast *f, const sample *s, rg_csr *picked) {
    const rg_csr *a = &f->a;
    *picked = (rg_csr){.rows = s->count, .cols = a->cols};
    RG_TRY(rg_host_alloc(s->count + 1, sizeof(int64_t), &picked->offsets, "sampled rows"));
    picked->offsets[0] = 0;
    for (int64_t i = 0; i < s->count; i++) {
        picked->nnz += a->offsets[s->rows[i] + 1] - a->offsets[s->rows[i]];
        picked->offsets[i + 1] = picked->nnz;
    }
    RG_TRY(rg_csr_alloc_entries(f->host, RG_BOOL, picked, "sampled rows"));
    for (int64_t i = 0; i < s->count; i++)
        memcpy(picked->columns + picked->offsets[i], a->columns + a->offsets[s->rows[i]],
               (size_t)(picked->offsets[i + 1] - picked->offsets[i]) * sizeof(int32_t));
    return RG_OK;
}

static void extrapolate(rg_forecast *f, sample *s) {
    double total = 0;
    for (int power = 0; power < CLASSES; power++)
        s->classes[power].seen = 0;
    f->entries[0] = 0;
    for (int64_t row = 0; row < f->a.rows; row++) {
        row_class *c = class_of(f, s, row);
        if (c) {
            int64_t i = c->first_sample + c->seen++ / c->run;
            double scale = (double)products_in(f, row) / (double)products_in(f, s->rows[i]);
            /* A row that is nearly full has no more entries for having more products. */
            double full = (double)s->lengths[i] / (double)f->b.cols;
            total += (double)s->lengths[i] * (scale + (1 - scale) * full);
        }
        f->entries[row + 1] = llround(total);
    }
}

rg_status rg_forecast_rows(rg_forecast *f) {
    rg_backend *backend = f->host;
    rg_status status = RG_OK;
    sample s = {0};
    rg_spgemm spgemm = {.b = f->b, .type = RG_BOOL, .semiring = RG_OR_AND};
    int64_t products = 0;
    RG_TRY(rg_host_alloc(f->a.rows + 1, sizeof(int64_t), &f->products, "the rows' products"));
    RG_TRY(rg_host_alloc(f->a.rows + 1, sizeof(int64_t), &f->entries, "the rows' entries"));
    RG_TRY(backend->rows->weigh(backend, &f->a, &f->b, 0, f->products));
    RG_TRY(backend->rows->scan(backend, f->products, f->a.rows, &products));

    size_classes(f, &s);
    RG_CHECK(rg_host_alloc_zeroed(s.count, sizeof *s.rows, &s.rows, "sampled rows"));
    RG_CHECK(rg_host_alloc(s.count + 1, sizeof *s.lengths, &s.lengths, "sampled rows"));
    pick_rows(f, &s);
    RG_CHECK(copy_rows(f, &s, &spgemm.a));
    spgemm.spare_bytes = rg_cpu_node_memory() / 4;
    if (s.count > 0)
        RG_CHECK(backend->kernel->count(backend, &spgemm, s.lengths, &products, NULL));
    extrapolate(f, &s);
done:
    rg_csr_release(backend, &spgemm.a);
    free(s.rows);
    free(s.lengths);
    return status;
}

void rg_forecast_release(rg_forecast *f) {
    free(f->products);
    free(f->entries);
    f->products = f->entries = NULL;
}
