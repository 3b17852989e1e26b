#include "core/arrays.h"

#include <stdlib.h>

static int compare(const void *left, const void *right) {
    int64_t x = *(const int64_t *)left;
    int64_t y = *(const int64_t *)right;
    return (x > y) - (x < y);
}

int64_t rg_sort_distinct(int64_t *numbers, int64_t count) {
    qsort(numbers, (size_t)count, sizeof *numbers, compare);
    int64_t distinct = 0;
    for (int64_t i = 0; i < count; i++)
        if (distinct == 0 || numbers[i] != numbers[distinct - 1])
            numbers[distinct++] = numbers[i];
    return distinct;
}

int64_t rg_count_below(const int64_t *numbers, int64_t count, int64_t bound) {
    int64_t low = 0;
    while (low < count) {
        int64_t middle = low + (count - low) / 2;
        if (numbers[middle] < bound)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

void rg_bucket(const int32_t *keys, int64_t count, int64_t buckets, int64_t *starts,
               int64_t *order) {
    for (int64_t bucket = 0; bucket <= buckets; bucket++)
        starts[bucket] = 0;
    for (int64_t i = 0; i < count; i++)
        starts[keys[i]]++;
    for (int64_t bucket = 0; bucket < buckets; bucket++)
        starts[bucket + 1] += starts[bucket];
    for (int64_t i = count - 1; i >= 0; i--)
        order[--starts[keys[i]]] = i;
}
