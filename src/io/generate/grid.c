#include "io/generate/grid.h"

static int longest_axis(const int64_t *sides) {
    int axis = sides[1] > sides[2] ? 1 : 2;
    return sides[0] > sides[axis] ? 0 : axis;
}

/* Finds the box of place->row or, if that is negative, of place->point. Returns its first row. */
static int64_t find_box(const rg_generator *generator, rg_grid_place *place) {
    int64_t first = 0, *sides = place->sides;
    for (int axis = 0; axis < 3; axis++)
        sides[axis] = axis < generator->kind->dimensions ? generator->n : 1;
    for (int64_t boxes = generator->blocks; boxes > 1;) {
        int axis = longest_axis(sides);
        int64_t lower = boxes / 2, cut = (sides[axis] * lower + lower) / boxes;
        int64_t rows = cut * sides[(axis + 1) % 3] * sides[(axis + 2) % 3];
        bool upper = place->row < 0 ? place->point[axis] >= place->corner[axis] + cut
                                    : place->row >= first + rows;
        first += upper ? rows : 0;
        place->corner[axis] += upper ? cut : 0;
        sides[axis] = upper ? sides[axis] - cut : cut;
        boxes = upper ? boxes - lower : lower;
    }
    return first;
}

rg_grid_place rg_grid_place_of(const rg_generator *generator, int64_t row) {
    rg_grid_place place = {.row = row};
    int64_t rest = row - find_box(generator, &place);
    for (int axis = 0; axis < 3; rest /= place.sides[axis++])
        place.point[axis] = place.corner[axis] + rest % place.sides[axis];
    return place;
}

static int64_t rows_in(const int64_t *sides, int64_t x, int64_t y, int64_t z) {
    return x + sides[0] * (y + sides[1] * z);
}

int64_t rg_grid_row_beside(const rg_generator *generator, const rg_grid_place *place,
                           const int steps[3]) {
    bool inside = true;
    for (int axis = 0; axis < 3; axis++) {
        int64_t offset = place->point[axis] + steps[axis] - place->corner[axis];
        inside &= offset >= 0 && offset < place->sides[axis];
    }
    if (inside)
        return place->row + rows_in(place->sides, steps[0], steps[1], steps[2]);
    rg_grid_place other = {.row = -1};
    for (int axis = 0; axis < 3; axis++)
        other.point[axis] = place->point[axis] + steps[axis];
    int64_t first = find_box(generator, &other);
    const int64_t *point = other.point, *corner = other.corner;
    return first +
           rows_in(other.sides, point[0] - corner[0], point[1] - corner[1], point[2] - corner[2]);
}
