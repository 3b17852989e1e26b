#include "dist/order/places.h"

#include "core/arrays.h"
#include "core/memory.h"

#include <stdlib.h>

static const char WHAT[] = "a permutation";

/* A name at the rank that its hash chose. */
typedef struct arrival {
    uint64_t hash;
    const char *name;
    int64_t index; /* among those that arrived */
} arrival;

typedef struct meeting {
    rg_deal deal;
    rg_names names;
    arrival *sorted;
} meeting;

static int compare_arrivals(const void *one, const void *other) {
    const arrival *a = one, *b = other;
    return a->hash != b->hash ? (a->hash > b->hash) - (a->hash < b->hash)
                              : strcmp(a->name, b->name);
}

static rg_status sort_arrivals(meeting *met) {
    RG_TRY(rg_host_alloc(met->names.count, sizeof *met->sorted, &met->sorted, WHAT));
    for (int64_t i = 0; i < met->names.count; i++) {
        const char *name = rg_name_at(&met->names, i);
        met->sorted[i] = (arrival){rg_name_hash(name), name, i};
    }
    qsort(met->sorted, (size_t)met->names.count, sizeof *met->sorted, compare_arrivals);
    return RG_OK;
}

/* Brings equal names to one rank. */
static rg_status meet(rg_team *team, const rg_axis *axis, meeting *met) {
    int32_t *ranks = NULL;
    rg_status status = rg_host_alloc(axis->count, sizeof *ranks, &ranks, WHAT);
    for (int64_t i = 0; ranks && i < axis->count; i++)
        ranks[i] = (int32_t)(rg_name_hash(rg_name_at(&axis->names, i)) % (uint64_t)team->size);
    status = rg_deal_plan(team, status, ranks, axis->count, &met->deal);
    free(ranks);
    RG_TRY(status);
    RG_TRY(rg_deal_names(team, RG_OK, &met->deal, false, &axis->names, &met->names));
    return rg_agree(team, sort_arrivals(met));
}

static void release_meeting(meeting *met) {
    rg_deal_release(&met->deal);
    rg_names_release(&met->names);
    free(met->sorted);
}

static bool pair_up(const meeting *from, const meeting *to) {
    bool paired = from->names.count == to->names.count;
    for (int64_t i = 0; paired && i < to->names.count; i++)
        paired = compare_arrivals(&from->sorted[i], &to->sorted[i]) == 0 &&
                 (i == 0 || compare_arrivals(&to->sorted[i - 1], &to->sorted[i]) != 0);
    return paired;
}

/* Collective. Sends along `deal` the place of each item of this rank's share. */
static rg_status deal_places(rg_team *team, const rg_axis *axis, const rg_deal *deal,
                             int64_t **arrived) {
    int64_t *own = NULL;
    rg_status status = rg_axis_get(team, RG_OK, NULL, NULL, axis->first, axis->count, NULL, &own);
    if (status == RG_OK)
        status = rg_deal_numbers(team, RG_OK, deal, false, own, arrived);
    free(own);
    return status;
}

rg_status rg_places_by_name(rg_team *team, const rg_axis *from, const rg_axis *to, bool *found,
                            rg_axis **places) {
    meeting sources = {0}, targets = {0};
    int64_t *target_places = NULL, *answers = NULL, *mine = NULL;
    rg_status status = RG_OK;
    *found = false;
    *places = NULL;
    RG_CHECK(meet(team, from, &sources));
    RG_CHECK(meet(team, to, &targets));
    int64_t unpaired = !pair_up(&sources, &targets), count = sources.names.count;
    RG_CHECK(
        rg_agree_max(team, rg_host_alloc(count, sizeof *answers, &answers, WHAT), &unpaired, 1));
    if (unpaired || !answers)
        goto done;
    *found = true;
    RG_CHECK(deal_places(team, to, &targets.deal, &target_places));
    for (int64_t i = 0; target_places && i < count; i++)
        answers[sources.sorted[i].index] = target_places[targets.sorted[i].index];
    RG_CHECK(rg_deal_numbers(team, RG_OK, &sources.deal, true, answers, &mine));
    status = rg_axis_make(team, RG_OK, from->count, NULL, mine, places);
done:
    free(mine);
    free(answers);
    free(target_places);
    release_meeting(&targets);
    release_meeting(&sources);
    return status;
}

/* Gives, for each place of this rank's share, the item whose `order` it is. */
static rg_status invert(rg_team *team, const rg_axis *axis, int64_t **inverse) {
    rg_deal deal = {0};
    int64_t *places = NULL, *items = NULL;
    rg_status status = rg_host_alloc(axis->count, sizeof **inverse, inverse, WHAT);
    RG_CHECK(rg_deal_to_owners(team, status, axis->length, axis->order, 0, axis->count, &deal));
    RG_CHECK(rg_deal_numbers(team, RG_OK, &deal, false, axis->order, &places));
    RG_CHECK(deal_places(team, axis, &deal, &items));
    for (int64_t i = 0; items && i < axis->count; i++)
        (*inverse)[places[i] - axis->first] = items[i];
done:
    free(items);
    free(places);
    rg_deal_release(&deal);
    return status;
}

rg_status rg_places_by_order(rg_team *team, int64_t length, const rg_axis *from, const rg_axis *to,
                             rg_axis **places) {
    int64_t first = rg_share_start(length, team->size, team->rank), *mine = NULL;
    rg_axis inverse = {.length = length, .first = first};
    inverse.count = rg_share_start(length, team->size, team->rank + 1) - first;
    rg_status status = RG_OK;
    *places = NULL;
    if (rg_axis_ordered(to))
        RG_CHECK(invert(team, to, &inverse.order));
    RG_CHECK(rg_axis_get(team, RG_OK, inverse.order ? &inverse : NULL, from ? from->order : NULL,
                         first, inverse.count, NULL, &mine));
    status = rg_axis_make(team, RG_OK, inverse.count, NULL, mine, places);
done:
    free(mine);
    free(inverse.order);
    return status;
}

rg_status rg_axis_permute(rg_team *team, rg_axis *axis, const rg_axis *places, rg_axis **result) {
    *result = places ? NULL : rg_axis_keep(axis);
    if (!places)
        return RG_OK;
    int64_t *picks = NULL, *order = NULL;
    rg_names names = {0}, *wanted = rg_axis_named(axis) ? &names : NULL;
    rg_status status = RG_OK;
    RG_CHECK(invert(team, places, &picks));
    RG_CHECK(rg_axis_get(team, RG_OK, axis, picks, 0, places->count, wanted, &order));
    status = rg_axis_make(team, RG_OK, places->count, wanted, order, result);
done:
    rg_names_release(&names);
    free(order);
    free(picks);
    return status;
}
