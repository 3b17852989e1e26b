/* The row operations of core/rows.h, in host memory. */
#include "cpu/cpu.h"

#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_PARALLEL_WORK = 1 << 15, ROWS_A_TURN = 512 };

static int threads_for(const rg_backend *backend, int64_t work) {
    return work < LEAST_PARALLEL_WORK ? 1 : rg_cpu_threads(backend);
}

static rg_status scan(rg_backend *backend, int64_t *lengths, int64_t count, int64_t *total) {
    (void)backend;
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t length = lengths[i];
        lengths[i] = sum;
        sum += length;
    }
    lengths[count] = sum;
    if (total)
        *total = sum;
    return RG_OK;
}

static rg_status search(rg_backend *backend, const int64_t *offsets, int64_t count, int64_t bound,
                        int64_t *position, int64_t *offset) {
    (void)backend;
    *position = rg_last_within(offsets, count, bound);
    *offset = offsets[*position];
    return RG_OK;
}

static rg_status shift(rg_backend *backend, int64_t *to, const int64_t *from, int64_t count,
                       int64_t amount) {
    (void)backend;
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i] + amount;
    return RG_OK;
}

static rg_status narrow(rg_backend *backend, int32_t *to, const int64_t *from, int64_t count,
                        int64_t amount) {
    (void)backend;
    for (int64_t i = 0; i < count; i++)
        to[i] = (int32_t)(from[i] + amount);
    return RG_OK;
}

static rg_status gather(rg_backend *backend, void *to, const void *from, const int64_t *order,
                        int64_t count, size_t size) {
#pragma omp parallel for num_threads(threads_for(backend, count))
    for (int64_t i = 0; i < count; i++)
        rg_copy_item(to, i, from, order[i], size);
    return RG_OK;
}

static rg_status weigh(rg_backend *backend, const rg_csr *a, const rg_csr *b, int32_t b_first_row,
                       int64_t *products) {
#pragma omp parallel for schedule(dynamic, ROWS_A_TURN) num_threads(threads_for(backend, a->nnz))
    for (int64_t i = 0; i < a->rows; i++) {
        int64_t sum = 0;
        for (int64_t e = a->offsets[i]; e < a->offsets[i + 1]; e++) {
            int64_t k = a->columns[e] - b_first_row;
            sum += b->offsets[k + 1] - b->offsets[k];
        }
        products[i] = sum;
    }
    return RG_OK;
}

static rg_status classify(rg_backend *backend, const rg_csr *a, int32_t first, int32_t end,
                          uint8_t *row_class, rg_boundary *boundary) {
    int64_t rows = 0;
    int64_t entries = 0;
    int32_t lowest = INT32_MAX;
    int32_t highest = 0;
#pragma omp parallel for reduction(+ : rows, entries) reduction(min : lowest)                      \
    reduction(max : highest) num_threads(threads_for(backend, a->rows))
    for (int64_t i = 0; i < a->rows; i++) {
        int64_t length = a->offsets[i + 1] - a->offsets[i];
        const int32_t *columns = a->columns + a->offsets[i];
        row_class[i] = RG_INTERIOR;
        if (length == 0 || (columns[0] >= first && columns[length - 1] < end))
            continue;
        row_class[i] = RG_BOUNDARY;
        rows++;
        entries += length;
        lowest = columns[0] < lowest ? columns[0] : lowest;
        highest = columns[length - 1] > highest ? columns[length - 1] : highest;
    }
    *boundary = (rg_boundary){rows, entries, lowest, highest};
    return RG_OK;
}

/* Where a row's entries end; an interior row is passed over as if it were empty. */
static int64_t boundary_end(const rg_csr *a, const uint8_t *row_class, int64_t row) {
    return a->offsets[!row_class || row_class[row] == RG_BOUNDARY ? row + 1 : row];
}

/* 32 columns, and how many lower ones are marked. */
typedef struct word {
    uint32_t bits;
    int32_t before;
} word;

static void mark_columns(const rg_backend *backend, const rg_csr *a, const uint8_t *row_class,
                         const rg_boundary *boundary, word *words) {
#pragma omp parallel for schedule(dynamic, ROWS_A_TURN)                                            \
    num_threads(threads_for(backend, boundary->entries))
    for (int64_t i = 0; i < a->rows; i++) {
        for (int64_t e = a->offsets[i], end = boundary_end(a, row_class, i); e < end; e++) {
            uint32_t place = (uint32_t)(a->columns[e] - boundary->lowest);
            uint32_t *bits = &words[place / 32].bits;
            if (!(__atomic_load_n(bits, __ATOMIC_RELAXED) >> place % 32 & 1))
                __atomic_fetch_or(bits, 1U << place % 32, __ATOMIC_RELAXED);
        }
    }
}

static rg_status list_marked(rg_backend *backend, word *words, int64_t word_count, int32_t lowest,
                             int32_t **needed, int64_t *count) {
    *count = 0;
    for (int64_t w = 0; w < word_count; w++) {
        words[w].before = (int32_t)*count;
        *count += __builtin_popcount(words[w].bits);
    }
    RG_TRY(rg_alloc(backend, *count, sizeof **needed, needed, "the list of needed rows"));
    int32_t *next = *needed;
    for (int64_t w = 0; w < word_count; w++)
        for (uint32_t bits = words[w].bits; bits; bits &= bits - 1)
            *next++ = (int32_t)(lowest + 32 * w + __builtin_ctz(bits));
    return RG_OK;
}

static int compare_columns(const void *left, const void *right) {
    int32_t x = *(const int32_t *)left;
    int32_t y = *(const int32_t *)right;
    return (x > y) - (x < y);
}

static rg_status list_by_sorting(rg_backend *backend, const rg_csr *a, const uint8_t *row_class,
                                 int64_t entries, int32_t **needed, int64_t *count) {
    RG_TRY(rg_alloc(backend, entries, sizeof **needed, needed, "the list of needed rows"));
    int32_t *list = *needed;
    int64_t listed = 0;
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t e = a->offsets[i], end = boundary_end(a, row_class, i); e < end; e++)
            list[listed++] = a->columns[e];
    qsort(list, (size_t)listed, sizeof *list, compare_columns);
    *count = 1;
    for (int64_t i = 1; i < listed; i++)
        if (list[i] != list[*count - 1])
            list[(*count)++] = list[i];
    return RG_OK;
}

static int32_t marked_below(const word *words, uint32_t place) {
    word at = words[place / 32];
    return at.before + __builtin_popcount(at.bits & ((1U << place % 32) - 1));
}

static rg_status renumber(rg_backend *backend, const rg_csr *a, const uint8_t *row_class,
                          const rg_boundary *boundary, int32_t *positions, int32_t **needed,
                          int64_t *cuts, int cut_count) {
    int64_t word_count = rg_boundary_words(a, boundary);
    int64_t count = 0;
    word *words = NULL;
    rg_status status = RG_OK;
    if (word_count == 0) {
        RG_TRY(list_by_sorting(backend, a, row_class, boundary->entries, needed, &count));
    } else {
        RG_TRY(rg_alloc(backend, word_count, sizeof *words, &words, "the map of needed rows"));
        memset(words, 0, (size_t)word_count * sizeof *words);
        mark_columns(backend, a, row_class, boundary, words);
        RG_CHECK(list_marked(backend, words, word_count, boundary->lowest, needed, &count));
    }
#pragma omp parallel for schedule(dynamic, ROWS_A_TURN)                                            \
    num_threads(threads_for(backend, boundary->entries))
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t e = a->offsets[i], end = boundary_end(a, row_class, i); e < end; e++)
            positions[e] = words ? marked_below(words, (uint32_t)(a->columns[e] - boundary->lowest))
                                 : (int32_t)rg_columns_below(*needed, count, a->columns[e]);
    for (int i = 0; i < cut_count; i++)
        cuts[i] = rg_columns_below(*needed, count, cuts[i]);
done:
    rg_release(backend, words);
    return status;
}

static rg_status measure(rg_backend *backend, const rg_csr *b, const rg_row_list *list,
                         int64_t *lengths, int64_t *cuts, int cut_count) {
#pragma omp parallel for num_threads(threads_for(backend, list->count))
    for (int64_t i = 0; i < list->count; i++) {
        int64_t row = list->rows[i] - list->first_row;
        list->offsets[i] = lengths[i] = b->offsets[row + 1] - b->offsets[row];
    }
    RG_TRY(scan(backend, list->offsets, list->count, NULL));
    for (int i = 0; i < cut_count; i++)
        cuts[i] = list->offsets[cuts[i]];
    return RG_OK;
}

/* Copies rows [begin, end) of the list, each run of neighbouring rows at once. */
static void pack_items(const rg_csr *b, const rg_row_list *list, int64_t begin, int64_t end,
                       char *to, const char *from, size_t size) {
    for (int64_t i = begin, next = begin + 1; i < end; i = next++) {
        while (next < end && list->rows[next] - 1 == list->rows[next - 1])
            next++;
        memcpy(to + (size_t)(list->offsets[i] - list->offsets[0]) * size,
               from + (size_t)b->offsets[list->rows[i] - list->first_row] * size,
               (size_t)(list->offsets[next] - list->offsets[i]) * size);
    }
}

static rg_status pack(rg_backend *backend, const rg_csr *b, const rg_row_list *list,
                      int32_t *columns, void *values, size_t value_bytes) {
#pragma omp parallel for schedule(dynamic)                                                         \
    num_threads(threads_for(backend, list->offsets[list->count] - list->offsets[0]))
    for (int64_t begin = 0; begin < list->count; begin += ROWS_A_TURN) {
        int64_t end = begin + ROWS_A_TURN < list->count ? begin + ROWS_A_TURN : list->count;
        if (columns)
            pack_items(b, list, begin, end, (char *)columns, (char *)b->columns, sizeof *columns);
        if (values)
            pack_items(b, list, begin, end, values, b->values, value_bytes);
    }
    return RG_OK;
}

static rg_status fingerprint(rg_backend *backend, const rg_csr *block, uint64_t *result) {
    uint64_t sum = 0;
#pragma omp parallel reduction(+ : sum) num_threads(threads_for(backend, block->rows + block->nnz))
    {
#pragma omp for nowait
        for (int64_t i = 0; i <= block->rows; i++)
            sum += rg_pattern_term(~i, block->offsets[i]);
#pragma omp for nowait
        for (int64_t e = 0; e < block->nnz; e++)
            sum += rg_pattern_term(e, block->columns[e]);
    }
    *result = sum;
    return RG_OK;
}

const rg_row_ops rg_cpu_row_ops = {.scan = scan,
                                   .search = search,
                                   .shift = shift,
                                   .narrow = narrow,
                                   .gather = gather,
                                   .weigh = weigh,
                                   .classify = classify,
                                   .renumber = renumber,
                                   .measure = measure,
                                   .pack = pack,
                                   .fingerprint = fingerprint};
