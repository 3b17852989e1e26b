/* The first step's products in every stretch of rows, and the other figures from a sample.
 *
 * Stretches whose rows are within a factor of two in products form a class. Each class is cut into
 * runs of neighbours, and one random row of each run is taken through the chain for them all. So
 * heavy rows are not missed, and a matrix whose parts differ gets each part right. */
#include "diagnostics/estimate/forecast.h"

#include "core/memory.h"
#include "core/rows.h"

#include <math.h>
#include <stdlib.h>

static const char WHAT[] = "the estimate";

/* Beyond it, bytes and sums over the steps could overflow. */
static const double MOST_IN_ALL = 0x1p56;

enum { CLASSES = 64, MOST_SAMPLES = 1 << 16, GENERATED_ENTRIES = 1 << 22, MOST_DRAWS = 1 << 10 };

/* A shorter row of A counts as long by the square of its share of this. */
enum { LONG_ROW = 4096 };

/* Generating a row takes longer than reading one. */
typedef struct effort {
    int64_t products_a_class, fewest_samples, products_a_row;
} effort;
static const effort FOR_HELD = {1 << 23, 128, 1 << 22}, FOR_GENERATED = {1 << 21, 16, 1 << 18};

typedef struct row_class {
    int64_t stretches, run, first_sample, seen;
} row_class;

typedef struct sample {
    const rg_forecast *f;
    effort effort;
    row_class classes[CLASSES];
    int figures;
    int64_t count, *picks;
    double *values; /* `figures` for each pick */
    rg_list row;
    rg_union steps[2];
} sample;

static rg_status add_to_totals(double figure, double *sum, int64_t *total) {
    *sum += figure;
    if (*sum > MOST_IN_ALL)
        return rg_fail(RG_UNSUPPORTED, "an estimate takes at most 2^56 entries and products");
    *total = llround(*sum);
    return RG_OK;
}

static rg_status measure_operand(rg_forecast_operand *operand) {
    const rg_pattern *pattern = &operand->rows;
    double wanted =
        pattern->generator.kind ? GENERATED_ENTRIES / (pattern->mean_length + 1) : INFINITY;
    RG_TRY(rg_pattern_stretches(pattern, wanted, &operand->stretches));
    RG_TRY(rg_host_alloc_zeroed(operand->stretches.count + 1, sizeof(int64_t), &operand->entries,
                                WHAT));
    double sum = 0;
    for (int64_t i = 0; i < operand->stretches.count; i++) {
        rg_stretch stretch = rg_stretch_at(&operand->stretches, i);
        RG_TRY(add_to_totals(stretch.rows * (double)rg_pattern_length(pattern, stretch.row), &sum,
                             &operand->entries[i + 1]));
    }
    return RG_OK;
}

/* Lists a row of the first operand, and gives how many entries each listed one stands for. */
static rg_status take_row(sample *s, int64_t row, int64_t most, double *scale) {
    const rg_pattern *a = &s->f->operands[0].rows;
    RG_TRY(rg_pattern_row(a, row, most, &s->row));
    *scale = (double)rg_pattern_length(a, row) / (double)rg_most(s->row.count, 1);
    return RG_OK;
}

static rg_status count_products(sample *s) {
    const rg_stretches *stretches = &s->f->operands[0].stretches;
    int64_t *totals = rg_forecast_totals(s->f, RG_PRODUCTS);
    double sum = 0, scale = 1;
    for (int64_t i = 0; i < stretches->count; i++) {
        rg_stretch stretch = rg_stretch_at(stretches, i);
        RG_TRY(take_row(s, stretch.row, MOST_DRAWS, &scale));
        double products = 0;
        for (int64_t e = 0; e < s->row.count; e++)
            products += (double)rg_pattern_length(&s->f->operands[1].rows, s->row.items[e]);
        RG_TRY(add_to_totals(round(stretch.rows * scale * products), &sum, &totals[i + 1]));
    }
    return RG_OK;
}

/* Of one row of a stretch. */
static double products_in(const sample *s, int64_t index) {
    const int64_t *totals = rg_forecast_totals(s->f, RG_PRODUCTS);
    return (double)(totals[index + 1] - totals[index]) /
           rg_stretch_at(&s->f->operands[0].stretches, index).rows;
}

/* NULL for a stretch with no products. */
static row_class *class_of(sample *s, int64_t index) {
    double products = products_in(s, index);
    return products > 0 ? &s->classes[ilogb(fmax(products, 1))] : NULL;
}

static void size_classes(sample *s) {
    const rg_forecast *f = s->f;
    double products = (double)s->effort.products_a_class;
    for (int i = 2; i < f->count; i++)
        products /= fmax(f->operands[i].rows.mean_length, 1);
    for (int64_t i = 0; i < f->operands[0].stretches.count; i++) {
        row_class *c = class_of(s, i);
        if (c)
            c->stretches++;
    }
    for (int power = 0; power < CLASSES; power++) {
        row_class *c = &s->classes[power];
        double wanted =
            fmin(fmax(ldexp(products, -power), (double)s->effort.fewest_samples), MOST_SAMPLES);
        c->run = 1 + (int64_t)(fmax((double)c->stretches - 1, 0) / wanted);
        c->first_sample = s->count;
        s->count += (c->stretches + c->run - 1) / c->run;
    }
}

static void pick_stretches(sample *s) {
    for (int64_t i = 0; i < s->f->operands[0].stretches.count; i++) {
        row_class *c = class_of(s, i);
        if (!c)
            continue;
        /* The n-th of a run replaces the pick with chance 1 / n. */
        if (rg_pattern_term(i, 1) % (uint64_t)(c->seen % c->run + 1) == 0)
            s->picks[c->first_sample + c->seen / c->run] = i;
        c->seen++;
    }
}

static rg_status count_scattered(sample *s, int64_t row, double *scattered) {
    enum { NEAR = 16 };
    rg_set *used = &s->steps[0].columns;
    rg_list *before = &s->steps[0].scratch;
    RG_TRY(rg_pattern_row(&s->f->operands[0].rows, rg_most(row - 1, 0), MOST_DRAWS, before));
    RG_TRY(rg_set_reset(used, 2 * before->count + s->row.count));
    for (int64_t e = 0; e < before->count; e++) {
        (void)rg_set_add(used, before->items[e] / NEAR);
        (void)rg_set_add(used, before->items[e] / NEAR + 1);
    }
    for (int64_t e = 0; e < s->row.count; e++)
        *scattered += rg_set_add(used, s->row.items[e] / NEAR);
    return RG_OK;
}

static bool place_passes(const rg_pruning *pruning, int64_t row, int64_t column) {
    if (column == row)
        return !pruning->no_diagonal;
    return pruning->part == RG_PART_ALL ||
           pruning->part == (column < row ? RG_PART_LOWER : RG_PART_UPPER);
}

/* The tests of values cannot be foreseen, so all entries pass those. */
static rg_status finish_row(sample *s, int64_t row, const rg_union *last, rg_set *masked,
                            double *entries, double *kept) {
    const rg_forecast *f = s->f;
    const rg_pruning *pruning = &f->options.finishing.pruning;
    s->row.count = 0;
    if (f->mask)
        RG_TRY(rg_pattern_row(&f->mask->rows, row, INT64_MAX, &s->row));
    RG_TRY(rg_set_reset(masked, s->row.count));
    for (int64_t e = 0; e < s->row.count; e++)
        (void)rg_set_add(masked, s->row.items[e]);
    int64_t computed = 0, passed = 0;
    for (int64_t e = 0; e < last->columns.members.count; e++) {
        int64_t column = last->columns.members.items[e];
        if (f->mask && rg_set_has(masked, column) == f->options.complement)
            continue;
        computed++;
        passed += place_passes(pruning, row, column);
    }
    *entries = (double)computed * rg_union_scale(last);
    *kept = fmin((double)passed * rg_union_scale(last),
                 pruning->top_k > 0 ? (double)pruning->top_k : INFINITY);
    return RG_OK;
}

static rg_status follow_row(sample *s, int64_t row, double *values) {
    int steps = s->f->count - 1;
    double scale = 1;
    RG_TRY(take_row(s, row, s->effort.products_a_row, &scale));
    RG_TRY(count_scattered(s, row, &values[RG_SCATTERED]));
    rg_list left = s->row;
    for (int step = 0; step < steps; step++) {
        rg_union *united = &s->steps[step % 2];
        RG_TRY(rg_pattern_unite(&s->f->operands[step + 1].rows, left, scale,
                                s->effort.products_a_row, united));
        values[rg_figure_of_step(RG_PRODUCTS, step)] = united->products;
        values[rg_figure_of_step(RG_ENTRIES, step)] = united->entries;
        left = united->columns.members;
        scale = rg_union_scale(united);
    }
    double length = (double)rg_pattern_length(&s->f->operands[0].rows, row);
    values[RG_LONG] = pow(fmin(length / LONG_ROW, 1), 2) *
                      rg_long_row_entries(length + values[RG_ENTRIES], values[RG_PRODUCTS]);
    return finish_row(s, row, &s->steps[(steps - 1) % 2], &s->steps[steps % 2].columns,
                      &values[s->figures - 1], &values[RG_KEPT]);
}

/* The most of a figure that one row can have. */
static double ceiling_of(const rg_forecast *f, int figure) {
    double top_k = (double)f->options.finishing.pruning.top_k;
    if (figure == RG_KEPT)
        return fmin((double)f->operands[f->count - 1].rows.cols, top_k > 0 ? top_k : INFINITY);
    int step = (figure - RG_ENTRIES) / 2;
    bool entries = step >= 0 && figure == rg_figure_of_step(RG_ENTRIES, step);
    return entries ? (double)f->operands[step + 1].rows.cols : INFINITY;
}

static rg_status extrapolate(sample *s, int figure) {
    const rg_stretches *stretches = &s->f->operands[0].stretches;
    int64_t *totals = rg_forecast_totals(s->f, figure);
    double sum = 0, ceiling = fmax(ceiling_of(s->f, figure), 1);
    for (int power = 0; power < CLASSES; power++)
        s->classes[power].seen = 0;
    for (int64_t i = 0; i < stretches->count; i++) {
        row_class *c = class_of(s, i);
        double value = 0;
        if (c) {
            int64_t pick = c->first_sample + c->seen++ / c->run;
            double scale = products_in(s, i) / products_in(s, s->picks[pick]);
            value = s->values[pick * s->figures + figure];
            /* A row that is nearly full has no more entries for having more products. */
            value *= scale + (1 - scale) * value / ceiling;
        }
        RG_TRY(add_to_totals(value * rg_stretch_at(stretches, i).rows, &sum, &totals[i + 1]));
    }
    return RG_OK;
}

static rg_status follow_sample(sample *s) {
    RG_TRY(count_products(s));
    size_classes(s);
    RG_TRY(rg_host_alloc_zeroed(s->count, sizeof *s->picks, &s->picks, WHAT));
    RG_TRY(rg_host_alloc_zeroed(s->count * s->figures, sizeof *s->values, &s->values, WHAT));
    pick_stretches(s);
    for (int64_t i = 0; i < s->count; i++) {
        rg_stretch stretch = rg_stretch_at(&s->f->operands[0].stretches, s->picks[i]);
        RG_TRY(follow_row(s, stretch.row, &s->values[i * s->figures]));
        RG_TRY(rg_team_poll(s->f->host->team));
    }
    for (int figure = 0; figure < s->figures; figure++)
        if (figure != RG_PRODUCTS)
            RG_TRY(extrapolate(s, figure));
    return RG_OK;
}

rg_status rg_forecast_rows(rg_forecast *f) {
    sample s = {f, FOR_HELD, .figures = rg_figure_of_step(RG_PRODUCTS, f->count - 1)};
    for (int i = 0; i < f->count + (f->mask != NULL); i++) {
        RG_TRY(measure_operand(&f->operands[i]));
        if (f->operands[i].rows.generator.kind)
            s.effort = FOR_GENERATED;
    }
    RG_TRY(rg_host_alloc_zeroed(s.figures * (f->operands[0].stretches.count + 1), sizeof(int64_t),
                                &f->totals, WHAT));
    rg_status status = follow_sample(&s);
    for (int power = 0; power < CLASSES; power++)
        f->row_classes += s.classes[power].stretches > 0;
    free(s.picks);
    free(s.values);
    free(s.row.items);
    rg_union_release(&s.steps[0]);
    rg_union_release(&s.steps[1]);
    return status;
}

void rg_forecast_release(rg_forecast *f) {
    for (int i = 0; f->operands && i <= f->count; i++) {
        free(f->operands[i].stretches.starts);
        free(f->operands[i].entries);
    }
    free(f->operands);
    free(f->totals);
}
