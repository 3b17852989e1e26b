#include "cpu/prune.h"

#include "core/block.h"
#include "cpu/cpu.h"
#include "cpu/tuning.h"

#include <math.h>
#include <string.h>

/* Magnitudes are compared as unsigned keys, which is exact for 64-bit integers too. */
static uint64_t key_of_real(double magnitude) {
    uint64_t key = UINT64_MAX;
    if (!isnan(magnitude))
        memcpy(&key, &magnitude, sizeof key);
    return key;
}

RG_INLINE uint64_t key_at(rg_type type, const void *values, int64_t at) {
    const float *singles = values;
    const double *doubles = values;
    const uint64_t *integers = values;
    switch (type) {
    case RG_F32:
        return key_of_real(fabsf(singles[at]));
    case RG_F64:
        return key_of_real(fabs(doubles[at]));
    case RG_C64:
        return key_of_real(hypot((double)singles[2 * at], (double)singles[2 * at + 1]));
    case RG_C128:
        return key_of_real(hypot(doubles[2 * at], doubles[2 * at + 1]));
    case RG_I64:
        return integers[at] > INT64_MAX ? -integers[at] : integers[at];
    case RG_U64:
        return integers[at];
    default:
        return 1;
    }
}

typedef struct sieve {
    const rg_csr *c;
    bool drop;
    uint64_t dropped_key; /* the greatest that is dropped */
    int64_t top_k;
} sieve;

static sieve make_sieve(rg_type type, const rg_pruning *pruning, const rg_csr *c) {
    double tolerance = fabs(pruning->tolerance);
    sieve rule = {.c = c,
                  .drop = pruning->drop && pruning->tolerance >= 0,
                  .dropped_key = key_of_real(tolerance),
                  .top_k = pruning->top_k > 0 ? pruning->top_k : INT64_MAX};
    if (type == RG_BOOL || rg_type_is_integer(type))
        rule.dropped_key = tolerance < 0x1p64 ? (uint64_t)tolerance : UINT64_MAX;
    return rule;
}

static int64_t kept_length(rg_type type, const sieve *rule, int64_t row) {
    const int64_t begin = rule->c->offsets[row], end = rule->c->offsets[row + 1];
    if (!rule->drop)
        return rg_least(end - begin, rule->top_k);
    int64_t length = 0;
    for (int64_t at = begin; at < end && length < rule->top_k; at++)
        length += key_at(type, rule->c->values, at) > rule->dropped_key;
    return length;
}

/* A row keeps the keys above `key`, and the first `ties` that equal it. */
typedef struct bar {
    uint64_t key;
    int64_t ties;
} bar;

/* Moves the keys that are at least `least` to the front, with no branch, and counts them. */
static int64_t partition(uint64_t *keys, int64_t count, uint64_t least) {
    int64_t front = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = keys[i];
        keys[i] = keys[front];
        keys[front] = key;
        front += key >= least;
    }
    return front;
}

/* Quickselect: moves the `wanted` greatest keys to the front. */
static bar select_greatest(uint64_t *keys, int64_t count, int64_t wanted) {
    for (int round = 1;; round++) {
        uint64_t pivot = keys[rg_sample(round, count)];
        int64_t at_least = partition(keys, count, pivot);
        if (at_least < wanted) {
            keys += at_least;
            count -= at_least;
            wanted -= at_least;
            continue;
        }
        count = pivot == UINT64_MAX ? 0 : partition(keys, at_least, pivot + 1);
        if (count < wanted)
            return (bar){pivot, wanted - count};
    }
}

enum { BUFFER_KEYS = 2048 };

/* Collects the keys that beat the bar so far, and raises it whenever enough have come. */
RG_INLINE bar bar_by_buffer(rg_type type, const sieve *rule, int64_t begin, int64_t end) {
    uint64_t keys[BUFFER_KEYS], least = 0;
    const int64_t enough = rg_least(4 * rule->top_k + 64, BUFFER_KEYS);
    int64_t count = 0;
    for (int64_t at = begin; at < end; at++) {
        uint64_t key = key_at(type, rule->c->values, at);
        keys[count] = key;
        count += key >= least;
        if (count == enough) {
            least = select_greatest(keys, count, rule->top_k).key;
            least += least < UINT64_MAX;
            count = rule->top_k;
        }
    }
    return count > 0 ? select_greatest(keys, count, rule->top_k) : (bar){0};
}

/* For any top_k: finds the bar a byte at a time, from the highest. */
RG_INLINE bar bar_by_bytes(rg_type type, const sieve *rule, int64_t begin, int64_t end) {
    bar found = {.ties = rule->top_k};
    for (int shift = 56; shift >= 0; shift -= 8) {
        int32_t counts[256] = {0}, byte = 255;
        for (int64_t at = begin; at < end; at++) {
            uint64_t key = key_at(type, rule->c->values, at) >> shift;
            counts[key & 255] += key >> 8 == found.key;
        }
        for (; byte > 0 && counts[byte] < found.ties; byte--)
            found.ties -= counts[byte];
        found.key = found.key << 8 | (uint64_t)byte;
    }
    return found;
}

RG_INLINE void prune_row(rg_type type, size_t value_bytes, const sieve *rule, int64_t row,
                         const rg_csr *kept) {
    const rg_csr from = *rule->c, into = *kept;
    const int64_t begin = from.offsets[row], end = from.offsets[row + 1],
                  stop = into.offsets[row + 1];
    int64_t to = into.offsets[row];
    bar limit = {.key = rule->dropped_key};
    if (stop - to == end - begin)
        limit = (bar){.ties = end - begin};
    else if (stop - to == rule->top_k)
        limit = 2 * rule->top_k <= BUFFER_KEYS ? bar_by_buffer(type, rule, begin, end)
                                               : bar_by_bytes(type, rule, begin, end);
    /* Every entry is written, and stays only if `to` moves on. */
    for (int64_t at = begin; to < stop; at++) {
        uint64_t key = key_at(type, from.values, at);
        into.columns[to] = from.columns[at];
        if (value_bytes > 0)
            memcpy((char *)into.values + (size_t)to * value_bytes,
                   (const char *)from.values + (size_t)at * value_bytes, value_bytes);
        to += key > limit.key;
        if (key == limit.key)
            to += limit.ties-- > 0;
    }
}

#define PRUNE_CASE(identifier, name, bytes)                                                        \
    case RG_##identifier:                                                                          \
        prune_row(RG_##identifier, bytes, rule, row, kept);                                        \
        break;

static void prune_row_of_type(rg_type type, const sieve *rule, int64_t row, const rg_csr *kept) {
    switch (type) {
        RG_TYPES(PRUNE_CASE)
    default:
        break;
    }
}

rg_status rg_cpu_prune(rg_backend *backend, rg_type type, const rg_pruning *pruning,
                       const rg_csr *c, rg_csr *kept) {
    const char *what = "the pruned rows";
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): the pragmas read it */
    const int threads = rg_threads_for(rg_cpu_threads(backend), c->rows + c->nnz);
    const sieve rule = make_sieve(type, pruning, c);
    rg_status status = RG_OK;
    *kept = (rg_csr){.rows = c->rows, .cols = c->cols};
    RG_TRY(rg_alloc(backend, c->rows + 1, sizeof *kept->offsets, &kept->offsets, what));
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, c->rows))
    for (int64_t row = 0; row < c->rows; row++)
        kept->offsets[row] = kept_length(type, &rule, row);
    RG_CHECK(backend->rows->scan(backend, kept->offsets, c->rows, &kept->nnz));
    RG_CHECK(rg_csr_alloc_entries(backend, type, kept, what));
#pragma omp parallel for num_threads(threads) schedule(dynamic, rg_chunk_rows(threads, c->rows))
    for (int64_t row = 0; row < c->rows; row++)
        prune_row_of_type(type, &rule, row, kept);
done:
    if (status != RG_OK)
        rg_csr_release(backend, kept);
    return status;
}
