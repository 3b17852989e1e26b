/* The numbering of a mesh's points. The grid is halved across its longest side, again and again,
 * into generator->blocks boxes. They follow one another, and within each x varies fastest. */
#ifndef RG_IO_GENERATE_GRID_H
#define RG_IO_GENERATE_GRID_H

#include "io/generate/generator.h"

/* A box, and a point in it. */
typedef struct rg_grid_place {
    int64_t row;
    int64_t point[3], corner[3], sides[3];
} rg_grid_place;

rg_grid_place rg_grid_place_of(const rg_generator *generator, int64_t row);

/* The row of the point that is `steps` away, which must be in the grid. */
int64_t rg_grid_row_beside(const rg_generator *generator, const rg_grid_place *place,
                           const int steps[3]);

#endif
