/* Puts the names of all ranks in one order, by a sample sort. */
#include "io/edges/dictionary.h"

#include "core/arrays.h"
#include "core/duplicates.h"
#include "core/memory.h"

#include <stdlib.h>

enum { KEY_BYTES = 7, NUMBER_DIGITS = 18, SAMPLES = 32, THREADED_NAMES = 1 << 14 };

/* Some bytes of a name as a number, whose low byte is 0 if the name ends among them. */
static int64_t text_key(const char *text) {
    int64_t key = 0;
    for (int i = 0; i < KEY_BYTES; i++, text += *text != '\0')
        key = key << 8 | (unsigned char)*text;
    return key;
}

/* Negative for a whole number, and else 0. */
static int64_t number_key(const char *name) {
    int64_t value = 0;
    int digits = 0;
    for (; digits < NUMBER_DIGITS && name[digits] >= '0' && name[digits] <= '9'; digits++)
        value = 10 * value + (name[digits] - '0');
    return name[digits] ? 0 : value + INT64_MIN;
}

static int compare_names(const char *a, const char *b) {
    int64_t first = number_key(a), second = number_key(b);
    return first != second ? (first > second) - (first < second) : strcmp(a, b);
}

static bool ascends(const rg_keyed *keys, int64_t count) {
    for (int64_t i = 1; i < count; i++)
        if (keys[i - 1].column > keys[i].column)
            return false;
    return true;
}

static void sort_by_key(rg_keyed *keys, rg_keyed *spare, int64_t count) {
    if (ascends(keys, count))
        return;
    if (count > THREADED_NAMES) {
        /* The halves are tasks, and are then merged. */
        int64_t half = count / 2;
#pragma omp task
        sort_by_key(keys, spare, half);
        sort_by_key(keys + half, spare + half, count - half);
#pragma omp taskwait
        memcpy(spare, keys, (size_t)half * sizeof *keys);
        for (int64_t left = 0, right = half; left < half;) {
            bool take_right = right < count && keys[right].column < spare[left].column;
            keys[left + right - half] = take_right ? keys[right] : spare[left];
            right += take_right;
            left += !take_right;
        }
        return;
    }
    rg_keyed *sorted = keys;
    rg_sort_keyed(&sorted, &spare, count);
    memmove(keys, sorted, (size_t)count * sizeof *keys);
}

/* Sorts names that agree in their first `offset` bytes, or by number first if that is negative.
 * Leaves a key of 1 on the first of each run of equal names, and 0 on the rest. */
static void sort_from(const rg_names *names, int64_t offset, rg_keyed *keys, rg_keyed *spare,
                      int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const char *name = rg_name_at(names, keys[i].from);
        keys[i].column = offset < 0 ? number_key(name) : text_key(name + offset);
    }
    sort_by_key(keys, spare, count);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        const int64_t key = keys[first].column, next = offset < 0 ? 0 : offset + KEY_BYTES;
        for (; end < count && keys[end].column == key; end++)
            keys[end].column = end == first;
        if (end - first > 1 && (offset < 0 || (key & 0xff)))
            sort_from(names, next, keys + first, spare + first, end - first);
    }
}

/* Lists the distinct names in order, and allocates `places`, which says where each name went. */
static rg_status sort_names(const rg_names *names, int threads, rg_names *distinct,
                            int64_t **places) {
    rg_keyed *keys = NULL;
    RG_TRY(rg_host_alloc(names->count, sizeof **places, places, "an order of names"));
    RG_TRY(rg_host_alloc(2 * names->count, sizeof *keys, &keys, "sorting names"));
    for (int64_t i = 0; i < names->count; i++)
        keys[i].from = i;
#pragma omp parallel num_threads(threads) if (names->count > THREADED_NAMES)
#pragma omp single
    sort_from(names, -1, keys, keys + names->count, names->count);
    rg_status status = RG_OK;
    for (int64_t i = 0; i < names->count && status == RG_OK; i++) {
        if (i + 16 < names->count) {
            __builtin_prefetch(&names->starts[keys[i + 16].from]);
            __builtin_prefetch(rg_name_at(names, keys[i + 8].from));
        }
        if (keys[i].column)
            status = rg_names_add(distinct, rg_name_at(names, keys[i].from), SIZE_MAX);
        (*places)[keys[i].from] = distinct->count - 1;
    }
    free(keys);
    return status;
}

/* Collective. Gives every rank the same sorted sample of all ranks' names. */
static rg_status take_sample(rg_team *team, rg_status status, const rg_names *names,
                             rg_names *sample) {
    rg_names mine = {0}, all = {0};
    rg_axis *axis = NULL;
    int64_t *places = NULL;
    for (int i = 0; i < SAMPLES && names->count > 0 && status == RG_OK; i++)
        status = rg_names_add(&mine, rg_name_at(names, rg_share_start(names->count, SAMPLES, i)),
                              SIZE_MAX);
    RG_CHECK(rg_axis_make(team, status, mine.count, &mine, NULL, &axis));
    RG_CHECK(axis ? rg_axis_get(team, RG_OK, axis, NULL, 0, axis->length, &all, NULL) : RG_OK);
    status = rg_agree(team, sort_names(&all, 1, sample, &places));
done:
    free(places);
    rg_axis_release(axis);
    rg_names_release(&mine);
    rg_names_release(&all);
    return status;
}

/* Collective. Plans to send each name to the rank whose part of the sample it falls in. */
static rg_status plan_deal(rg_team *team, rg_status status, int threads, const rg_names *names,
                           rg_deal *deal) {
    rg_names sample = {0};
    int32_t *ranks = NULL;
    RG_CHECK(take_sample(team, status, names, &sample));
    status = rg_host_alloc(names->count, sizeof *ranks, &ranks, "the routes of names");
#pragma omp parallel for num_threads(threads) if (names->count > THREADED_NAMES)
    for (int64_t i = 0; i < (ranks && sample.count > 0 ? names->count : 0); i++) {
        int low = 0;
        for (int high = team->size; high - low > 1;) {
            int middle = (low + high) / 2;
            const char *first =
                rg_name_at(&sample, rg_share_start(sample.count, team->size, middle));
            *(compare_names(rg_name_at(names, i), first) < 0 ? &high : &low) = middle;
        }
        ranks[i] = low;
    }
    status = rg_deal_plan(team, status, ranks, names->count, deal);
done:
    free(ranks);
    rg_names_release(&sample);
    return status;
}

/* Collective. Each rank gets a range of the distinct names. */
static rg_status sort_across_ranks(rg_team *team, rg_status status, int threads, rg_names *names,
                                   rg_names *distinct, int64_t **places) {
    rg_deal deal = {0};
    rg_names arrived = {0};
    int64_t *answers = NULL, before = 0, total = 0;
    RG_CHECK(plan_deal(team, status, threads, names, &deal));
    RG_CHECK(rg_deal_names(team, RG_OK, &deal, false, names, &arrived));
    rg_names_release(names);
    RG_CHECK(rg_agree(team, sort_names(&arrived, threads, distinct, &answers)));
    RG_CHECK(rg_team_prefix(team, distinct->count, &before, &total));
    for (int64_t i = 0; answers && i < arrived.count; i++)
        answers[i] += before;
    status = rg_deal_numbers(team, RG_OK, &deal, true, answers, places);
done:
    free(answers);
    rg_names_release(&arrived);
    rg_deal_release(&deal);
    return status;
}

rg_status rg_unite_names(rg_team *team, rg_status status, int threads, rg_names *names,
                         int64_t **places, rg_axis **axis) {
    rg_names distinct = {0};
    *places = NULL;
    if (team->size > 1)
        status = sort_across_ranks(team, status, threads, names, &distinct, places);
    else if (status == RG_OK)
        status = sort_names(names, threads, &distinct, places);
    rg_names_release(names);
    status = rg_axis_make(team, status, distinct.count, &distinct, NULL, axis);
    rg_names_release(&distinct);
    return status;
}
