/* Checks a backend's row operations against their definitions: row_ops BACKEND. The sizes straddle
 * those at which the GPU changes method. */
#include "rig.h"

enum { MOST_ROWS = 70000, MOST_ENTRIES = 400000, CUTS = 700, MOST_HELD = 32 };

static int64_t offsets[MOST_ROWS + 1];
static int32_t columns[MOST_ENTRIES];
static uint32_t values[MOST_ENTRIES * 4];
static rg_csr host = {.offsets = offsets, .columns = columns, .values = values};
static rg_csr block;
static const rg_row_ops *ops;

static void *held[MOST_HELD];
static int held_count;

static void *put(const void *from, int64_t count, size_t size) {
    void **memory = &held[held_count++];
    REQUIRE(rg_alloc(rig.backend, count, size, memory, "a test") == RG_OK);
    REQUIRE(!from ||
            rig.backend->memory->upload(rig.backend, *memory, from, count * size) == RG_OK);
    return *memory;
}

/* The copy lasts until the next call. */
static const void *get(const void *from, int64_t count, size_t size) {
    static int64_t copy[MOST_ENTRIES * 2];
    REQUIRE(rig.backend->memory->download(rig.backend, copy, from, count * size) == RG_OK);
    return copy;
}

/* Short rows near a diagonal, and a few long ones. */
static void make_block(int rows, int cols) {
    host.rows = rows;
    host.cols = cols;
    host.nnz = 0;
    for (int i = 0; i < rows; i++) {
        int length = i % 9973 == 0 ? 3000 : i % 997 == 1 ? 127 + below(3) : below(9);
        int64_t column = length > 9 ? 0 : (int64_t)i * cols / rows;
        for (; length > 0 && column < cols; length--, column += 1 + below(cols / 2000 + 2))
            columns[host.nnz++] = (int32_t)column;
        offsets[i + 1] = host.nnz;
    }
    for (int64_t i = 0; i < 4 * host.nnz; i++)
        values[i] = (uint32_t)below(INT32_MAX);
    block = host;
    block.offsets = put(offsets, rows + 1, sizeof *offsets);
    block.columns = put(columns, host.nnz, sizeof *columns);
    block.values = put(values, 4 * host.nnz, sizeof *values);
}

static void check_offsets(void) {
    static int64_t lengths[MOST_ROWS + 1];
    const int64_t scale = INT64_C(1) << 33;
    for (int64_t i = 0; i < host.rows; i++)
        lengths[i] = scale * (offsets[i + 1] - offsets[i]);
    int64_t *sums = put(lengths, host.rows + 1, sizeof *sums);
    int64_t total = -1;
    REQUIRE(ops->scan(rig.backend, sums, host.rows, &total) == RG_OK && total == scale * host.nnz);
    for (int64_t bound = 0; bound <= total; bound += total / 3 + 1) {
        int64_t at = 0;
        int64_t found = 0;
        REQUIRE(ops->search(rig.backend, sums, host.rows, bound, &at, &found) == RG_OK);
        REQUIRE(at >= 1 && found == scale * offsets[at] && (found <= bound || at == 1));
        REQUIRE(at == host.rows || scale * offsets[at + 1] > bound);
    }
    int64_t *shifted = put(NULL, host.rows + 1, sizeof *shifted);
    REQUIRE(ops->shift(rig.backend, shifted, sums, host.rows + 1, -7) == RG_OK);
    const int64_t *result = get(shifted, host.rows + 1, sizeof *result);
    for (int64_t i = 0; i <= host.rows; i++)
        REQUIRE(result[i] == scale * offsets[i] - 7);
}

static void check_fingerprint(void) {
    uint64_t sum = 0;
    REQUIRE(ops->fingerprint(rig.backend, &block, &sum) == RG_OK);
    for (int64_t i = 0; i <= host.rows; i++)
        sum -= rg_pattern_term(~i, offsets[i]);
    for (int64_t e = 0; e < host.nnz; e++)
        sum -= rg_pattern_term(e, columns[e]);
    REQUIRE(sum == 0);
}

static void check_weights(void) {
    int64_t *products = put(NULL, host.rows, sizeof *products);
    REQUIRE(ops->weigh(rig.backend, &block, &block, 0, products) == RG_OK);
    const int64_t *result = get(products, host.rows, sizeof *result);
    for (int64_t i = 0; i < host.rows; i++) {
        int64_t sum = 0;
        for (int64_t e = offsets[i]; e < offsets[i + 1]; e++)
            sum += offsets[columns[e] + 1] - offsets[columns[e]];
        REQUIRE(result[i] == sum);
    }
}

static void check_relabelling(const uint8_t *row_class, const bool *outside,
                              const rg_boundary *boundary) {
    static int32_t listed[MOST_ENTRIES];
    static bool used[MOST_ENTRIES];
    int64_t cuts[CUTS];
    for (int i = 0; i < CUTS; i++)
        cuts[i] = host.cols * i / (CUTS - 1);
    int32_t *positions = put(NULL, host.nnz, sizeof *positions);
    int32_t *needed = NULL;
    REQUIRE(ops->renumber(rig.backend, &block, row_class, boundary, positions, &needed, cuts,
                          CUTS) == RG_OK);
    held[held_count++] = needed;
    int64_t count = cuts[CUTS - 1];
    memcpy(listed, get(needed, count, sizeof *needed), (size_t)count * sizeof *needed);
    memset(used, false, sizeof used);
    const int32_t *places = get(positions, host.nnz, sizeof *places);
    for (int64_t i = 0; i < host.rows; i++) {
        for (int64_t e = offsets[i]; outside[i] && e < offsets[i + 1]; e++) {
            REQUIRE(places[e] >= 0 && places[e] < count && listed[places[e]] == columns[e]);
            used[places[e]] = true;
        }
    }
    for (int64_t k = 0; k < count; k++)
        REQUIRE(used[k] && (k == 0 || listed[k - 1] < listed[k]));
    for (int64_t i = 0, lower = 0; i < CUTS; i++) {
        while (lower < count && listed[lower] < host.cols * i / (CUTS - 1))
            lower++;
        REQUIRE(cuts[i] == lower);
    }
}

/* Returns whether the needed rows were found with a bitmap. */
static bool check_finding(void) {
    static bool outside[MOST_ROWS];
    int32_t first = (int32_t)(host.cols / 4 + 1);
    int32_t end = (int32_t)(host.cols / 4 * 3);
    uint8_t *row_class = put(NULL, host.rows, 1);
    rg_boundary found;
    rg_boundary expected = {0, 0, INT32_MAX, 0};
    REQUIRE(ops->classify(rig.backend, &block, first, end, row_class, &found) == RG_OK);
    const uint8_t *classes = get(row_class, host.rows, 1);
    for (int64_t i = 0; i < host.rows; i++) {
        outside[i] = false;
        for (int64_t e = offsets[i]; e < offsets[i + 1]; e++)
            outside[i] |= columns[e] < first || columns[e] >= end;
        REQUIRE(classes[i] == (outside[i] ? RG_BOUNDARY : RG_INTERIOR));
        expected.rows += outside[i];
        for (int64_t e = offsets[i]; outside[i] && e < offsets[i + 1]; e++) {
            expected.entries++;
            expected.lowest = columns[e] < expected.lowest ? columns[e] : expected.lowest;
            expected.highest = columns[e] > expected.highest ? columns[e] : expected.highest;
        }
    }
    REQUIRE(memcmp(&found, &expected, sizeof found) == 0);
    check_relabelling(row_class, outside, &found);
    return rg_boundary_words(&host, &found) > 0;
}

static void check_packing(size_t size) {
    static int32_t rows[MOST_ROWS];
    static int64_t order[MOST_ENTRIES];
    static int64_t starts[MOST_ROWS + 1];
    rg_row_list list = {.first_row = 1000};
    int64_t entries = 0;
    for (int i = 0; i < host.rows; i++) {
        if (i > 0 && rig.seed % 2 == 0 && one_in(3))
            continue;
        rows[list.count++] = list.first_row + i;
        for (int64_t e = offsets[i]; e < offsets[i + 1]; e++)
            order[entries++] = e;
        starts[list.count] = entries;
    }
    list.rows = put(rows, list.count, sizeof *rows);
    list.offsets = put(NULL, list.count + 1, sizeof(int64_t));
    int64_t *lengths = put(NULL, list.count, sizeof *lengths);
    int64_t cuts[] = {0, list.count / 2, list.count};
    REQUIRE(ops->measure(rig.backend, &block, &list, lengths, cuts, 3) == RG_OK);
    REQUIRE(cuts[0] == 0 && cuts[1] == starts[list.count / 2] && cuts[2] == entries);
    const int64_t *measured = get(lengths, list.count, sizeof *lengths);
    for (int64_t i = 0; i < list.count; i++)
        REQUIRE(measured[i] == starts[i + 1] - starts[i]);

    int32_t *packed_columns = put(NULL, entries, sizeof *packed_columns);
    void *moved[] = {put(NULL, entries, size), put(NULL, entries, size)};
    REQUIRE(ops->pack(rig.backend, &block, &list, packed_columns, moved[0], size) == RG_OK);
    REQUIRE(ops->gather(rig.backend, moved[1], block.values, put(order, entries, sizeof *order),
                        entries, size) == RG_OK);
    const int32_t *got = get(packed_columns, entries, sizeof *got);
    for (int64_t e = 0; e < entries; e++)
        REQUIRE(got[e] == columns[order[e]]);
    for (int way = 0; way < 2; way++) {
        const char *bytes = get(moved[way], entries, size);
        for (int64_t e = 0; e < entries; e++)
            REQUIRE(memcmp(bytes + e * size, (char *)values + order[e] * size, size) == 0);
    }
}

int main(int argc, char **argv) {
    static const int sizes[] = {1, 31, 33, 4096, 4097, 16384, 16385, MOST_ROWS};
    int by_method[2] = {0};
    rig_open(&argc, &argv);
    ops = rig.backend->rows;
    for (rig.seed = 0; rig.seed < 2 * (int)(sizeof sizes / sizeof *sizes); rig.seed++) {
        bool square = rig.seed % 2 == 0;
        make_block(sizes[rig.seed / 2], square ? sizes[rig.seed / 2] : INT32_MAX);
        check_offsets();
        check_fingerprint();
        if (square)
            check_weights();
        by_method[check_finding()]++;
        check_packing((size_t)4 << rig.seed % 3);
        while (held_count > 0)
            rg_release(rig.backend, held[--held_count]);
    }
    make_block(MOST_ROWS, 64 * MOST_ROWS); /* a bitmap too long to sum in one launch */
    REQUIRE(check_finding());
    while (held_count > 0)
        rg_release(rig.backend, held[--held_count]);
    printf("%d by sorting, %d by bitmap\n", by_method[0], by_method[1]);
    rig_close();
    return 0;
}
