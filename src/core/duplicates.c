#include "core/duplicates.h"

#include "core/arrays.h"
#include "core/memory.h"

#include <stdlib.h>

enum { INSERTION_RUN = 24 };

bool rg_row_scratch_reserve(rg_row_scratch *scratch, int64_t count) {
    if (scratch->keys && count <= scratch->capacity)
        return true;
    int64_t capacity = count + count / 4 + 256;
    if (rg_host_resize(2 * capacity, sizeof(rg_keyed), &scratch->keys, "sorting a row") != RG_OK)
        return false;
    scratch->capacity = capacity;
    return true;
}

static void insertion_sort(rg_keyed *keys, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        rg_keyed key = keys[i];
        int64_t j = i;
        for (; j > 0 && keys[j - 1].column > key.column; j--)
            keys[j] = keys[j - 1];
        keys[j] = key;
    }
}

static void merge(const rg_keyed *left, const rg_keyed *middle, const rg_keyed *end,
                  rg_keyed *out) {
    const rg_keyed *right = middle;
    while (left < middle && right < end) {
        bool take_right = right->column < left->column;
        *out++ = *(take_right ? right : left);
        right += take_right;
        left += !take_right;
    }
    memcpy(out, left, (size_t)(middle - left) * sizeof *out);
    memcpy(out + (middle - left), right, (size_t)(end - right) * sizeof *out);
}

void rg_sort_keyed(rg_keyed **keys, rg_keyed **spare, int64_t count) {
    for (int64_t at = 0; at < count; at += INSERTION_RUN)
        insertion_sort(*keys + at, rg_least(INSERTION_RUN, count - at));
    for (int64_t run = INSERTION_RUN; run < count; run *= 2) {
        rg_keyed *from = *keys;
        for (int64_t at = 0; at < count; at += 2 * run)
            merge(from + at, from + rg_least(at + run, count), from + rg_least(at + 2 * run, count),
                  *spare + at);
        *keys = *spare;
        *spare = from;
    }
}

static int compare_bytes(const void *a, const void *b, void *bytes) {
    return memcmp(a, b, *(const size_t *)bytes);
}

void rg_sum_duplicates(rg_type type, void *values, int64_t count) {
    size_t bytes = rg_type_bytes(type);
    int parts = rg_type_is_complex(type) ? 2 : 1;
    qsort_r(values, (size_t)count, bytes, compare_bytes, &bytes);
    for (int64_t i = parts; i < count * parts; i++) {
        if (type == RG_F32 || type == RG_C64)
            ((float *)values)[i % parts] += ((float *)values)[i];
        else if (type == RG_F64 || type == RG_C128)
            ((double *)values)[i % parts] += ((double *)values)[i];
        else
            ((uint64_t *)values)[0] += ((uint64_t *)values)[i];
    }
}
