/* Tests src/dist/order on any number of ranks: order BACKEND SEEDS. Prints what it met as JSON. */
#include "core/limits.h"
#include "dist/order/graph.h"
#include "dist/order/locality.h"
#include "dist/order/permute.h"
#include "dist/order/places.h"
#include "rig.h"

enum { MOST = 40, SIDE = 48 };

static rg_team *const team = &rig.team;
static int on_host, failures;

/* Every rank makes the same case. A zero is no entry. */
static struct {
    int lengths[2];
    int64_t places[2][MOST];
    double values[MOST][MOST];
} given;

static void shuffle(int64_t *items, int count) {
    for (int i = 0; i < count; i++) {
        int other = below(i + 1);
        items[i] = items[other];
        items[other] = i;
    }
}

/* Rank 0 gives all the items. */
static rg_axis *axis_of(int length, const int64_t *numbers_as_names, const int64_t *order) {
    rg_names names = {0};
    rg_axis *axis = NULL;
    int count = team->rank == 0 ? length : 0;
    for (int i = 0; numbers_as_names && i < count; i++) {
        char name[24];
        (void)snprintf(name, sizeof name, "n%d", (int)numbers_as_names[i]);
        REQUIRE(rg_names_add(&names, name, sizeof name) == RG_OK);
    }
    REQUIRE(rg_axis_make(team, RG_OK, count, numbers_as_names ? &names : NULL, order, &axis) ==
            RG_OK);
    rg_names_release(&names);
    return axis;
}

static rg_csr empty_block(int rows, int most_entries) {
    return (rg_csr){.rows = rows,
                    .offsets = calloc(rows + 1, sizeof(int64_t)),
                    .columns = calloc(most_entries + 1, sizeof(int32_t)),
                    .values = calloc(most_entries + 1, sizeof(double))};
}

/* Odd seeds leave the first rank without rows. */
static void make_case(int seed, rg_matrix *matrix) {
    random_state = (uint64_t)(rig.seed = seed);
    rg_limits.narrow_columns = one_in(3) ? 10 : INT32_MAX;
    for (int axis = 0; axis < 2; axis++)
        shuffle(given.places[axis], given.lengths[axis] = 1 + below(MOST));
    int skipped = team->size > 1 && seed % 2, sharers = team->size - skipped,
        sparsity = 1 + below(9);
    int first =
        (int)rg_share_start(given.lengths[0], sharers, (int)rg_most(team->rank - skipped, 0));
    int end = (int)rg_share_start(given.lengths[0], sharers, team->rank + 1 - skipped);
    rg_csr block = empty_block(end - first, MOST * MOST);
    for (int i = 0; i < given.lengths[0]; i++)
        for (int j = 0; j < given.lengths[1]; j++) {
            given.values[i][j] = one_in(sparsity) ? 1 + i * MOST + j : 0;
            if (i < first || i >= end)
                continue;
            block.columns[block.nnz] = j;
            ((double *)block.values)[block.nnz] = given.values[i][j];
            block.offsets[i - first + 1] = block.nnz += given.values[i][j] != 0;
        }
    REQUIRE(rg_matrix_adopt(team, given.lengths[1], RG_F64, &block, NULL, matrix) == RG_OK);
}

/* A value says where its entry was. */
static void check_entries(const rg_matrix *source, const rg_matrix *result, rg_axes places) {
    rg_matrix found;
    REQUIRE(rg_matrix_copy(result, team->host, &found) == RG_OK);
    REQUIRE(rg_layout_equal(&found.layout, &source->layout) && found.cols == source->cols);
    const rg_csr *block = &found.block;
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t e = block->offsets[row]; e < block->offsets[row + 1]; e++) {
            int was = (int)((double *)block->values)[e] - 1, i = was / MOST, j = was % MOST;
            REQUIRE(found.layout.starts[team->rank] + row ==
                    (places.rows ? given.places[0][i] : i));
            REQUIRE(rg_matrix_column(&found, e) == (places.cols ? given.places[1][j] : j));
            REQUIRE(e == block->offsets[row] || block->columns[e - 1] < block->columns[e]);
        }
    int64_t nnz = block->nnz;
    REQUIRE(rg_team_sum(team, &nnz, 1) == RG_OK && nnz == source->nnz);
    rg_matrix_release(&found);
}

static bool same_order(const rg_axis *a, const rg_axis *b) {
    return a && b ? a->order_hash == b->order_hash : !a && !b;
}

/* Item i of `from` is item places[i] of `to`, by name and by original place alike. */
static void check_matching(int length, const int64_t *places, const rg_axis *expected) {
    int64_t of_to[MOST] = {0}, of_from[MOST] = {0};
    shuffle(of_to, length);
    for (int i = 0; i < length; i++)
        of_from[i] = of_to[places[i]];
    rg_axis *from = axis_of(length, of_from, of_from), *to = axis_of(length, of_to, of_to);
    rg_axis *by_name = NULL, *by_order = NULL, *moved = NULL;
    bool found = false;
    REQUIRE(rg_places_by_name(team, from, to, &found, &by_name) == RG_OK && found);
    REQUIRE(rg_places_by_order(team, length, from, to, &by_order) == RG_OK);
    REQUIRE(same_order(by_name, expected) && same_order(by_order, expected));
    REQUIRE(rg_axis_permute(team, from, by_name, &moved) == RG_OK);
    REQUIRE(moved->list_hash == to->list_hash && same_order(moved, to));
    rg_axis *made[] = {from, to, by_name, by_order, moved};
    for (size_t i = 0; i < 5; i++)
        rg_axis_release(made[i]);
}

static void permute_with_faults(const rg_matrix *source, rg_axes places) {
    for (int which = 1;; which++) {
        rg_matrix result = {0};
        mock.failing_call = team->rank == rig.seed % team->size ? mock.calls + which : 0;
        rg_status status = rg_permute(rig.transport, source, places, rig.backend, &result);
        mock.failing_call = 0;
        rg_matrix_release(&result);
        if (status == RG_OK)
            return;
        REQUIRE(status == RG_DEVICE_FAILED);
        failures++;
    }
}

static void try_case(int seed) {
    rg_matrix made, source, result = {0};
    make_case(seed, &made);
    REQUIRE(rg_matrix_copy(&made, one_in(2) ? rig.backend : team->host, &source) == RG_OK);
    rg_axes places = {axis_of(given.lengths[0], NULL, given.places[0]),
                      axis_of(given.lengths[1], NULL, given.places[1])};
    check_matching(given.lengths[0], given.places[0], places.rows);
    rg_axes used = {one_in(4) ? NULL : places.rows, one_in(4) ? NULL : places.cols};
    if (seed <= 2)
        permute_with_faults(&source, used);
    bool tight = one_in(4);
    int64_t budget = rig.backend->budget_bytes;
    rig.backend->budget_bytes = tight ? rig.backend->used_bytes : budget;
    REQUIRE(rg_permute(rig.transport, &source, used, tight ? team->host : rig.backend, &result) ==
            RG_OK);
    rig.backend->budget_bytes = budget;
    on_host += tight;
    check_entries(&source, &result, used);
    rg_matrix_release(&result);
    rg_matrix_release(&source);
    rg_matrix_release(&made);
    rg_axes_release(&places);
    REQUIRE(rig.backend->used_bytes == 0);
}

static void make_grid(const int64_t *labels, int spare_columns, rg_matrix *grid) {
    static const int steps[][2] = {{0, 1}, {1, 0}, {0, -1}, {-1, 0}};
    int64_t first = rg_share_start((int64_t)SIDE * SIDE, team->size, team->rank),
            points[SIDE * SIDE];
    int rows = (int)(rg_share_start((int64_t)SIDE * SIDE, team->size, team->rank + 1) - first);
    rg_csr block = empty_block(rows, 5 * rows);
    for (int point = 0; point < SIDE * SIDE; point++)
        points[labels[point]] = point;
    for (int row = 0; row < rows; row++) {
        int64_t columns[5] = {first + row}, count = 1;
        for (int s = 0; s < 4; s++) {
            int64_t x = points[first + row] / SIDE + steps[s][0],
                    y = points[first + row] % SIDE + steps[s][1];
            if (x >= 0 && x < SIDE && y >= 0 && y < SIDE)
                columns[count++] = labels[x * SIDE + y];
        }
        for (int64_t i = 0, distinct = rg_sort_distinct(columns, count); i < distinct; i++)
            block.columns[block.nnz++] = (int32_t)columns[i];
        block.offsets[row + 1] = block.nnz;
    }
    REQUIRE(rg_matrix_adopt(team, SIDE * SIDE + spare_columns, RG_F64, &block, NULL, grid) ==
            RG_OK);
}

/* Of a shuffled grid that is ordered by all ranks together, as a huge one would be: the entries
 * whose row and column then lie in different quarters. Before, three in five do. */
static int64_t count_crossings(int spare_columns) {
    int64_t labels[SIDE * SIDE] = {0}, crossings = 0;
    rg_matrix grid, result = {0};
    rg_axes places = {0};
    rg_limits.narrow_columns = INT32_MAX;
    rg_most_gathered_edges = 0;
    shuffle(labels, SIDE * SIDE);
    make_grid(labels, spare_columns, &grid);
    REQUIRE(rg_places_for_locality(team, &grid, &places) == RG_OK);
    REQUIRE(rg_permute(rig.transport, &grid, places, team->host, &result) == RG_OK);
    for (int64_t row = 0; row < result.block.rows; row++)
        for (int64_t e = result.block.offsets[row]; e < result.block.offsets[row + 1]; e++)
            crossings += (result.layout.starts[team->rank] + row) * 4 / result.rows !=
                         rg_matrix_column(&result, e) * 4 / result.cols;
    REQUIRE(rg_team_sum(team, &crossings, 1) == RG_OK);
    rg_axes_release(&places);
    rg_matrix_release(&result);
    rg_matrix_release(&grid);
    return crossings;
}

int main(int argc, char **argv) {
    rig_open(&argc, &argv);
    REQUIRE(argc == 3);
    REQUIRE(rg_mpi_transport_open(team, rig.backend, false, &rig.transport) == RG_OK);
    for (int seed = 1; seed <= strtol(argv[2], NULL, 10); seed++)
        try_case(seed);
    int square = rg_scotch_version() ? (int)count_crossings(0) : -1;
    int rectangular = rg_scotch_version() ? (int)count_crossings(1) : -1;
    if (team->rank == 0)
        printf("{\"on_host\": %d, \"failures\": %d, \"crossings\": [%d, %d]}\n", on_host, failures,
               square, rectangular);
    rig_close();
    return 0;
}
