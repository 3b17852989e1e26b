#include "cpu/shortlist.h"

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

/* Quickselect: the bar that the `wanted` greatest keys clear. */
static rg_bar find_bar(uint64_t *keys, int64_t count, int64_t wanted) {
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
            return (rg_bar){pivot, wanted - count};
    }
}

RG_INLINE void keep_those_that_clear(rg_type type, rg_shortlist *list, rg_bar bar) {
    const int64_t k = list->k;
    for (int64_t at = 0, to = 0; to < k; at++) {
        const uint64_t key = list->keys[at];
        if (key == bar.key)
            list->weakest = rg_load(type, list->values, at).real;
        list->keys[to] = key;
        list->columns[to] = list->columns[at];
        rg_copy_item(list->values, to, list->values, at, rg_value_bytes(type));
        to += rg_clears(&bar, key);
    }
}

/* Cuts a list of more than k down to k. */
static void trim(rg_shortlist *list) {
    uint64_t keys[RG_SHORTLIST_ROOM];
    memcpy(keys, list->keys, (size_t)list->count * sizeof *keys);
    rg_bar bar = find_bar(keys, list->count, list->k);
    RG_WITH_TYPE(list->type, keep_those_that_clear, list, bar);
    list->count = list->k;
    list->barred = true;
    list->bar = bar.key;
}

/* Lists entries until the list is full, and returns where it stopped. Every entry is written, and
 * stays only if the count moves on. */
RG_INLINE int64_t take(rg_type type, rg_shortlist *list, const int32_t *columns, const void *values,
                       int64_t at, int64_t end, int64_t full) {
    const rg_sieve sieve = *list->sieve;
    const bool tests = rg_pruning_tests(&sieve.rules), barred = list->barred;
    const uint64_t bar = barred ? list->bar : 0;
    int64_t count = list->count;
    for (; at < end && count < full; at++) {
        const rg_scalar value = rg_load(type, values, at);
        const uint64_t key = rg_rank_key(type, sieve.rules.keep, value);
        list->keys[count] = key;
        list->columns[count] = columns[at];
        rg_copy_item(list->values, count, values, at, rg_value_bytes(type));
        bool passes =
            !tests || rg_entry_passes(type, &sieve, list->doubled_diagonal, columns[at], value);
        count += passes & (!barred | (key > bar));
    }
    list->count = count;
    return at;
}

void rg_shortlist_offer(rg_shortlist *list, const int32_t *columns, const void *values,
                        int64_t count) {
    const int64_t full = rg_least(3 * list->k + 64, RG_SHORTLIST_ROOM);
    for (int64_t at = 0; at < count;) {
        at = RG_WITH_TYPE(list->type, take, list, columns, values, at, count, full);
        if (list->count == full)
            trim(list);
    }
}

int64_t rg_shortlist_finish(rg_shortlist *list, int32_t *columns, void *values) {
    if (list->count > list->k)
        trim(list);
    memcpy(columns, list->columns, (size_t)list->count * sizeof *columns);
    if (list->type != RG_BOOL)
        memcpy(values, list->values, (size_t)list->count * rg_type_bytes(list->type));
    return list->count;
}
