#include "diagnostics/verify/table.h"

#include "core/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* RUN consecutive indices hash to consecutive slots, for the cache; a collision skips them all. */
enum { RUN = 16, FIRST_CAPACITY = 64 };

static uint32_t *slot_of(const rg_table *table, int64_t row, int64_t index) {
    uint64_t last = 2 * (uint64_t)table->capacity - 1;
    uint64_t at = rg_scramble(rg_scramble((uint64_t)row) + (uint64_t)index / RUN) + (uint64_t)index;
    for (;; at += RUN + 1) {
        uint32_t *slot = &table->slots[at & last];
        if (*slot == 0 ||
            (table->cells[*slot - 1].index == index && table->cells[*slot - 1].row == row))
            return slot;
    }
}

static void rehash(rg_table *table) {
    memset(table->slots, 0, 2 * (size_t)table->capacity * sizeof *table->slots);
    for (int64_t i = 0; i < table->count; i++)
        *slot_of(table, table->cells[i].row, table->cells[i].index) = (uint32_t)i + 1;
}

static rg_status refuse_size(void) {
    return rg_fail(RG_UNSUPPORTED, "verifying needs over 2^30 sums on one rank; use more ranks");
}

static rg_status grow(rg_table *table) {
    int64_t capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
    if (capacity > INT_MAX)
        return refuse_size();
    RG_TRY(rg_host_resize(capacity, sizeof *table->cells, &table->cells, "the verifier's sums"));
    RG_TRY(
        rg_host_resize(2 * capacity, sizeof *table->slots, &table->slots, "the verifier's index"));
    table->capacity = capacity;
    rehash(table);
    return RG_OK;
}

const rg_cell *rg_table_find(const rg_table *table, int64_t row, int64_t index) {
    uint32_t slot = table->count ? *slot_of(table, row, index) : 0;
    return slot ? &table->cells[slot - 1] : NULL;
}

rg_status rg_table_enter(rg_table *table, int64_t row, int64_t index, rg_cell **cell) {
    if (table->count == table->capacity)
        RG_TRY(grow(table));
    uint32_t *slot = slot_of(table, row, index);
    if (*slot == 0) {
        table->cells[table->count++] = (rg_cell){.row = row, .index = index};
        *slot = (uint32_t)table->count;
    }
    *cell = &table->cells[*slot - 1];
    return RG_OK;
}

static int compare_cells(const void *left, const void *right) {
    const rg_cell *x = left, *y = right;
    if (x->row != y->row)
        return x->row < y->row ? -1 : 1;
    return (x->index > y->index) - (x->index < y->index);
}

void rg_table_sort(rg_table *table) {
    if (table->count == 0)
        return;
    qsort(table->cells, (size_t)table->count, sizeof *table->cells, compare_cells);
    rehash(table);
}

void rg_table_clear(rg_table *table) {
    free(table->cells);
    free(table->slots);
    *table = (rg_table){0};
}

/* The cells for or from each rank, as MPI's collectives want them. */
typedef struct parcels {
    rg_cell *cells;
    int *counts, *starts; /* one allocation */
    int64_t total;
} parcels;

static rg_status parcels_open(int ranks, parcels *p) {
    RG_TRY(rg_host_alloc_zeroed(2 * (int64_t)ranks, sizeof(int), &p->counts, "message sizes"));
    p->starts = p->counts + ranks;
    return RG_OK;
}

static rg_status parcels_allocate(int ranks, parcels *p) {
    for (int rank = 0; rank < ranks; rank++) {
        p->starts[rank] = (int)p->total;
        p->total += p->counts[rank];
        if (p->total > INT_MAX)
            return refuse_size();
    }
    return rg_host_alloc(p->total, sizeof *p->cells, &p->cells, "the verifier's messages");
}

static void parcels_close(parcels *p) {
    free(p->cells);
    free(p->counts);
}

static rg_status pack(const rg_table *table, int ranks, rg_destination destination,
                      const void *context, parcels *out) {
    RG_TRY(parcels_open(ranks, out));
    for (int64_t i = 0; i < table->count; i++)
        out->counts[destination(&table->cells[i], context)]++;
    RG_TRY(parcels_allocate(ranks, out));
    memset(out->counts, 0, (size_t)ranks * sizeof *out->counts);
    for (int64_t i = 0; i < table->count; i++) {
        int rank = destination(&table->cells[i], context);
        out->cells[out->starts[rank] + out->counts[rank]++] = table->cells[i];
    }
    return RG_OK;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot see that rg_team_wait waits.

/* `out` is NULL where every rank gets the same `count`. */
static rg_status swap_counts(rg_team *team, const parcels *out, int count, parcels *in) {
    MPI_Request request = MPI_REQUEST_NULL;
    int posted =
        out ? MPI_Ialltoall(out->counts, 1, MPI_INT, in->counts, 1, MPI_INT, team->comm, &request)
            : MPI_Iallgather(&count, 1, MPI_INT, in->counts, 1, MPI_INT, team->comm, &request);
    RG_TRY(rg_team_wait(team, posted, 1, &request));
    return rg_agree(team, parcels_allocate(team->size, in));
}

/* Sends `out` or, if that is NULL, all of `table` to every rank. */
static rg_status swap_cells(rg_team *team, const parcels *out, const rg_table *table, parcels *in) {
    RG_TRY(swap_counts(team, out, (int)table->count, in));
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Type_contiguous(sizeof(rg_cell), MPI_BYTE, &type);
    MPI_Type_commit(&type);
    int posted = out ? MPI_Ialltoallv(out->cells, out->counts, out->starts, type, in->cells,
                                      in->counts, in->starts, type, team->comm, &request)
                     : MPI_Iallgatherv(table->cells, (int)table->count, type, in->cells, in->counts,
                                       in->starts, type, team->comm, &request);
    rg_status status = rg_team_wait(team, posted, 1, &request);
    MPI_Type_free(&type);
    return status;
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static rg_status merge(const rg_arithmetic *arithmetic, const parcels *in, rg_table *table) {
    for (int64_t i = 0; i < in->total; i++) {
        rg_cell *cell = NULL;
        RG_TRY(rg_table_enter(table, in->cells[i].row, in->cells[i].index, &cell));
        rg_tally_add(arithmetic, &cell->tally, &in->cells[i].tally);
    }
    return RG_OK;
}

rg_status rg_table_route(rg_team *team, rg_status status, const rg_arithmetic *arithmetic,
                         rg_table *table, rg_destination destination, const void *context) {
    if (team->size == 1)
        return rg_agree(team, status);
    parcels out = {0}, in = {0};
    if (status == RG_OK)
        status = pack(table, team->size, destination, context, &out);
    rg_table_clear(table);
    RG_CHECK(rg_agree(team, status == RG_OK ? parcels_open(team->size, &in) : status));
    RG_CHECK(swap_cells(team, &out, table, &in));
    status = rg_agree(team, merge(arithmetic, &in, table));
done:
    parcels_close(&out);
    parcels_close(&in);
    return status;
}

static rg_status enter_transposed(const parcels *in, rg_table *table) {
    for (int64_t i = 0; i < in->total; i++) {
        rg_cell *cell = NULL;
        RG_TRY(rg_table_enter(table, in->cells[i].index, in->cells[i].row, &cell));
        cell->tally = in->cells[i].tally;
    }
    rg_table_sort(table);
    return RG_OK;
}

rg_status rg_table_share_transposed(rg_team *team, const rg_table *table, rg_table *shared) {
    rg_status status = RG_OK;
    parcels in = {0};
    RG_CHECK(rg_agree(team, parcels_open(team->size, &in)));
    RG_CHECK(swap_cells(team, NULL, table, &in));
    status = rg_agree(team, enter_transposed(&in, shared));
done:
    parcels_close(&in);
    return status;
}
