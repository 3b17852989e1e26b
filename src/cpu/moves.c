/* The operations of core/moves.h, in host memory. Threads take equal parts of the entries. */
#include "core/moves.h"

#include "core/block.h"
#include "core/convert.h"
#include "cpu/cpu.h"

enum { LEAST_PART = 1 << 14, MOST_PARTS = 256, LOOK_AHEAD = 16 };

static const char WHAT[] = "a transpose";

static int parts_for(const rg_backend *backend, int64_t work) {
    return (int)rg_least(rg_least(rg_cpu_threads(backend), MOST_PARTS), 1 + work / LEAST_PART);
}

/* A counting sort by column. Each part has a cursor for each column. The last part's are the
 * transpose's offsets, from the second on, because they stop where the columns end. */
typedef struct transposition {
    const rg_csr *a, *t;
    size_t value_bytes;
    int32_t first_row;
    int64_t *order;
    int parts;
    int64_t *cursors[MOST_PARTS];
} transposition;

static void count_columns(const transposition *job, int part) {
    const int32_t *columns = job->a->columns;
    int64_t *counts = job->cursors[part];
    int64_t end = rg_share_start(job->a->nnz, job->parts, part + 1);
    memset(counts, 0, (size_t)job->a->cols * sizeof *counts);
    for (int64_t e = rg_share_start(job->a->nnz, job->parts, part); e < end; e++)
        counts[columns[e]]++;
}

/* Turns the counts into cursors. Here the threads share out the columns. */
static void set_cursors(const transposition *job) {
    int parts = job->parts;
    int64_t starts[MOST_PARTS] = {0};
#pragma omp parallel for num_threads(parts)
    for (int share = 1; share < parts; share++) {
        int64_t sum = 0, end = rg_share_start(job->a->cols, parts, share);
        for (int part = 0; part < parts; part++)
            for (int64_t j = rg_share_start(job->a->cols, parts, share - 1); j < end; j++)
                sum += job->cursors[part][j];
        starts[share] = sum;
    }
    for (int share = 1; share < parts; share++)
        starts[share] += starts[share - 1];
#pragma omp parallel for num_threads(parts)
    for (int share = 0; share < parts; share++) {
        int64_t next = starts[share], end = rg_share_start(job->a->cols, parts, share + 1);
        for (int64_t j = rg_share_start(job->a->cols, parts, share); j < end; j++) {
            for (int part = 0; part < parts; part++) {
                int64_t count = job->cursors[part][j];
                job->cursors[part][j] = next;
                next += count;
            }
        }
    }
}

/* Scattered columns miss the cache at the cursor and then at its target, so both are asked for
 * ahead. */
static void scatter_entries(const transposition *job, int part) {
    const rg_csr a = *job->a, t = *job->t;
    const size_t size = job->value_bytes;
    int64_t *cursors = job->cursors[part], *order = job->order;
    int64_t e = rg_share_start(a.nnz, job->parts, part);
    int64_t end = rg_share_start(a.nnz, job->parts, part + 1);
    for (int32_t row = rg_row_of_entry(a.offsets, 0, (int32_t)a.rows, e); e < end; row++) {
        int32_t column = job->first_row + row;
        for (int64_t row_end = rg_least(a.offsets[row + 1], end); e < row_end; e++) {
            if (e + 2 * (int64_t)LOOK_AHEAD < end) {
                int64_t coming = cursors[a.columns[e + LOOK_AHEAD]];
                __builtin_prefetch(cursors + a.columns[e + 2 * (int64_t)LOOK_AHEAD], 1);
                __builtin_prefetch(t.columns + coming, 1);
                if (size > 0)
                    __builtin_prefetch((char *)t.values + (size_t)coming * size, 1);
            }
            int64_t place = cursors[a.columns[e]]++;
            t.columns[place] = column;
            rg_copy_item(t.values, place, a.values, e, size);
            if (order)
                order[place] = e;
        }
    }
}

static rg_status transpose(rg_backend *backend, rg_type type, const rg_csr *a, int32_t first_row,
                           rg_csr *t, int64_t **order) {
    *t = (rg_csr){a->cols, first_row + a->rows, .nnz = a->nnz};
    RG_TRY(rg_csr_alloc(backend, type, t, WHAT));
    if (order)
        RG_TRY(rg_alloc(backend, a->nnz, sizeof **order, order, WHAT));
    /* The cursors of the other parts take no more than the entries and the offsets do. */
    int64_t spare = rg_least(a->nnz + a->cols, rg_memory_available(backend) / 16);
    int parts = (int)rg_least(parts_for(backend, a->nnz), 1 + spare / rg_most(a->cols, 1));
    int64_t *cursors = NULL;
    if (parts > 1)
        RG_TRY(rg_alloc(backend, (parts - 1) * a->cols, sizeof *cursors, &cursors, WHAT));
    transposition job = {
        a, t, rg_type_bytes(type), first_row, order ? *order : NULL, .parts = parts};
    for (int part = 0; part < parts; part++)
        job.cursors[part] = part + 1 < parts ? cursors + part * a->cols : t->offsets + 1;
    t->offsets[0] = 0;
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++)
        count_columns(&job, part);
    set_cursors(&job);
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++)
        scatter_entries(&job, part);
    rg_release(backend, cursors);
    return RG_OK;
}

static rg_status arrange(rg_backend *backend, rg_type type, const rg_csr *from,
                         const rg_row_list *list, const rg_csr *to, int64_t *order) {
    size_t size = rg_type_bytes(type);
    int parts = parts_for(backend, to->nnz);
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        int64_t e = rg_share_start(to->nnz, parts, part);
        int64_t end = rg_share_start(to->nnz, parts, part + 1);
        for (int32_t i = rg_row_of_entry(list->offsets, 0, (int32_t)list->count, e); e < end; i++) {
            int64_t distance = from->offsets[list->rows[i] - list->first_row] - list->offsets[i];
            for (int64_t row_end = rg_least(list->offsets[i + 1], end); e < row_end; e++) {
                to->columns[e] = from->columns[e + distance];
                rg_copy_item(to->values, e, from->values, e + distance, size);
                if (order)
                    order[e] = e + distance;
            }
        }
    }
    return RG_OK;
}

static rg_status convert(rg_backend *backend, rg_type to_type, void *to, rg_type from_type,
                         const void *from, int64_t count, rg_conversion *found) {
    int64_t first = INT64_MAX;
    unsigned flaws = 0;
#pragma omp parallel for reduction(min                                                             \
                                   : first) reduction(|                                            \
                                                      : flaws)                                     \
    num_threads(parts_for(backend, count))
    for (int64_t e = 0; e < count; e++) {
        unsigned flaw = rg_convert_value(to_type, to, from_type, from, e);
        flaws |= flaw;
        if (flaw & RG_REFUSED)
            first = rg_least(first, e);
    }
    *found = (rg_conversion){first, flaws};
    return RG_OK;
}

static rg_status relabel(rg_backend *backend, int32_t *indices, int64_t count, const int32_t *map,
                         int64_t amount) {
#pragma omp parallel for num_threads(parts_for(backend, count))
    for (int64_t i = 0; i < count; i++)
        indices[i] = (int32_t)(uint32_t)((map ? map[indices[i]] : indices[i]) + amount);
    return RG_OK;
}

static rg_status sequence(rg_backend *backend, int64_t *to, int64_t count, int64_t first) {
#pragma omp parallel for num_threads(parts_for(backend, count))
    for (int64_t i = 0; i < count; i++)
        to[i] = first + i;
    return RG_OK;
}

const rg_move_ops rg_cpu_move_ops = {.transpose = transpose,
                                     .arrange = arrange,
                                     .convert = convert,
                                     .relabel = relabel,
                                     .sequence = sequence};
