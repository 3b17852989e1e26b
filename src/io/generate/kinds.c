/* The formula of each generator. Changing one changes users' matrices, so they stay as they are. */
#include "io/generate/generator.h"

#include "core/arrays.h"
#include "io/generate/grid.h"

#include <math.h>
#include <stdlib.h>

/* SplitMix64. */
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static uint64_t row_state(const rg_generator *generator, int64_t row) {
    uint64_t state = (uint64_t)generator->seed;
    state = next_random(&state) ^ (uint64_t)row;
    return next_random(&state);
}

static int64_t random_below(uint64_t *state, int64_t bound) {
    return (int64_t)((unsigned __int128)next_random(state) * (uint64_t)bound >> 64);
}

/* In (0, 1]. */
static double random_fraction(uint64_t *state) {
    return (double)(int64_t)((next_random(state) >> 11) + 1) * 0x1p-53;
}

static void random_values(uint64_t *state, int64_t length, double *values) {
    for (int64_t i = 0; i < length; i++)
        values[i] = random_fraction(state);
}

/* ---- Meshes: the boundary is Dirichlet ---- */

typedef struct reach {
    int low[3], high[3]; /* the steps along each axis that stay in the grid */
} reach;

static reach reach_from(const rg_generator *generator, const rg_grid_place *place) {
    reach steps = {{0}, {0}};
    for (int axis = 0; axis < generator->kind->dimensions; axis++) {
        steps.low[axis] = -(place->point[axis] > 0);
        steps.high[axis] = place->point[axis] < generator->n - 1;
    }
    return steps;
}

static reach reach_of(const rg_generator *generator, int64_t row) {
    rg_grid_place place = rg_grid_place_of(generator, row);
    return reach_from(generator, &place);
}

static double star_mean(const rg_generator *generator) {
    return 2 * generator->kind->dimensions + 1;
}

static int64_t star_length(const rg_generator *generator, int64_t row) {
    reach steps = reach_of(generator, row);
    int64_t length = 1;
    for (int axis = 0; axis < 3; axis++)
        length += steps.high[axis] - steps.low[axis];
    return length;
}

static double box_mean(const rg_generator *generator) {
    (void)generator;
    return 27;
}

static int64_t box_length(const rg_generator *generator, int64_t row) {
    reach steps = reach_of(generator, row);
    int64_t length = 1;
    for (int axis = 0; axis < 3; axis++)
        length *= steps.high[axis] - steps.low[axis] + 1;
    return length;
}

static void mesh_fill(const rg_generator *generator, int64_t row, int64_t length, int64_t *columns,
                      double *values) {
    (void)length;
    rg_grid_place place = rg_grid_place_of(generator, row);
    reach steps = reach_from(generator, &place);
    int farthest = generator->kind->length == box_length ? 3 : 1;
    double diagonal = generator->kind->mean_length(generator) - 1;
    for (int z = steps.low[2]; z <= steps.high[2]; z++)
        for (int y = steps.low[1]; y <= steps.high[1]; y++)
            for (int x = steps.low[0]; x <= steps.high[0]; x++) {
                int distance = abs(x) + abs(y) + abs(z);
                if (distance > farthest)
                    continue;
                *columns++ = rg_grid_row_beside(generator, &place, (int[]){x, y, z});
                *values++ = distance == 0 ? diagonal : -1;
            }
}

/* ---- Runs of consecutive columns ---- */

static void run_fill(const rg_generator *generator, int64_t row, int64_t first, int64_t length,
                     int64_t *columns, double *values) {
    uint64_t state = row_state(generator, row);
    for (int64_t i = 0; i < length; i++)
        columns[i] = first + i;
    random_values(&state, length, values);
}

static double dense_mean(const rg_generator *generator) {
    return (double)generator->cols;
}

static int64_t dense_length(const rg_generator *generator, int64_t row) {
    (void)row;
    return generator->cols;
}

static void dense_fill(const rg_generator *generator, int64_t row, int64_t length, int64_t *columns,
                       double *values) {
    run_fill(generator, row, 0, length, columns, values);
}

static double banded_mean(const rg_generator *generator) {
    double width = (double)generator->width;
    return generator->n ? 2 * width + 1 - width * (width + 1) / (double)generator->n : 0;
}

static int64_t banded_length(const rg_generator *generator, int64_t row) {
    return rg_least(row, generator->width) + 1 + rg_least(generator->n - 1 - row, generator->width);
}

static void banded_fill(const rg_generator *generator, int64_t row, int64_t length,
                        int64_t *columns, double *values) {
    run_fill(generator, row, row - rg_least(row, generator->width), length, columns, values);
}

/* ---- Random graphs ---- */

static double degree_mean(const rg_generator *generator) {
    return (double)generator->degree;
}

static int64_t uniform_length(const rg_generator *generator, int64_t row) {
    (void)row;
    return generator->degree;
}

static void uniform_fill(const rg_generator *generator, int64_t row, int64_t length,
                         int64_t *columns, double *values) {
    uint64_t state = row_state(generator, row);
    int64_t chosen = 0;
    /* Drawing until the columns are distinct is slow for a crowded row, which is sampled in turn.
     */
    for (int64_t column = 0; length > generator->cols / 8 && chosen < length; column++)
        if (random_below(&state, generator->cols - column) < length - chosen)
            columns[chosen++] = column;
    while (chosen < length) {
        while (chosen < length)
            columns[chosen++] = random_below(&state, generator->cols);
        chosen = rg_sort_distinct(columns, length);
    }
    random_values(&state, length, values);
}

static int rmat_levels(const rg_generator *generator) {
    return generator->n > 1 ? 64 - __builtin_clzll((uint64_t)generator->n - 1) : 0;
}

/* R-MAT factors into the chance of a row, which sets its length, and that of a column given the
 * row. So a rank makes its own rows alone. */
static int64_t rmat_length(const rg_generator *generator, int64_t row) {
    double upper = generator->a + generator->b, lower = 1 - upper;
    double chance = 1, chance_of_any_row = 1;
    for (int level = 0; level < rmat_levels(generator); level++) {
        chance *= row >> level & 1 ? lower : upper;
        chance_of_any_row = (generator->n - 1) >> level & 1 ? upper + lower * chance_of_any_row
                                                            : upper * chance_of_any_row;
    }
    uint64_t state = ~row_state(generator, row);
    double edges = (double)generator->n * (double)generator->degree;
    return (int64_t)(edges * (chance / chance_of_any_row) + (1 - random_fraction(&state)));
}

static void rmat_fill(const rg_generator *generator, int64_t row, int64_t length, int64_t *columns,
                      double *values) {
    double upper = generator->a + generator->b;
    /* The chance of the left half, out of 2^16, in the upper and in the lower half. */
    uint64_t left[] = {(uint64_t)(generator->a / upper * 65536),
                       (uint64_t)(generator->c / (1 - upper) * 65536)};
    uint64_t state = row_state(generator, row);
    int levels = rmat_levels(generator);
    for (int64_t i = 0; i < length; i++) {
        uint64_t column = 0, bits = 0;
        for (int level = 0; level < levels; level++, bits >>= 16) {
            if (level % 4 == 0)
                bits = next_random(&state);
            column |= (uint64_t)((bits & 0xffff) >= left[row >> level & 1]) << level;
        }
        if (column >= (uint64_t)generator->n)
            column &= ((UINT64_C(1) << levels) - 1) / 2;
        columns[i] = (int64_t)column;
    }
    random_values(&state, length, values);
}

const rg_generator_kind rg_generator_kinds[] = {
    {"poisson2d", " n blocks ", 2, false, star_mean, star_length, mesh_fill},
    {"poisson3d", " n blocks ", 3, false, star_mean, star_length, mesh_fill},
    {"stencil27", " n blocks ", 3, false, box_mean, box_length, mesh_fill},
    {"banded", " n width seed ", 1, false, banded_mean, banded_length, banded_fill},
    {"dense", " n cols seed ", 1, false, dense_mean, dense_length, dense_fill},
    {"uniform", " n cols degree seed ", 1, false, degree_mean, uniform_length, uniform_fill},
    {"rmat", " n degree a b c seed ", 1, true, degree_mean, rmat_length, rmat_fill},
    {0},
};

/* ---- Transposes ---- */

static double scattered_mean(const rg_generator *generator) {
    return generator->density * (double)generator->cols;
}

/* The number of arrivals in a Poisson process, or for many its normal approximation. */
static int64_t scattered_length(const rg_generator *generator, int64_t row) {
    enum { MANY = 64 };
    uint64_t state = ~row_state(generator, row);
    double mean = scattered_mean(generator), count = 0;
    if (mean > MANY) {
        double radius = sqrt(-2 * mean * log(random_fraction(&state)));
        count = round(mean + radius * cos(2 * M_PI * random_fraction(&state)));
    } else {
        double chance = random_fraction(&state), least = exp(-mean);
        while (chance > least) {
            chance *= random_fraction(&state);
            count++;
        }
    }
    return (int64_t)fmin(fmax(count, 0), (double)generator->cols);
}

rg_generator rg_generator_like_transpose(const rg_generator *generator) {
    static const rg_generator_kind scattered = {
        "scattered", "", 1, false, scattered_mean, scattered_length, uniform_fill};
    rg_generator like = *generator;
    like.rows = generator->cols;
    like.cols = generator->rows;
    like.b = generator->c;
    like.c = generator->b;
    if (generator->kind->length == uniform_length) {
        like.kind = &scattered;
        like.density = (double)generator->degree / (double)rg_most(generator->cols, 1);
    }
    return like;
}
