#include "dist/matrix/axis.h"

#include "core/memory.h"
#include "dist/matrix/layout.h"

#include <stdlib.h>

rg_axis *rg_axis_keep(rg_axis *axis) {
    if (axis)
        axis->references++;
    return axis;
}

void rg_axis_release(rg_axis *axis) {
    if (!axis || --axis->references > 0)
        return;
    rg_names_release(&axis->names);
    free(axis->order);
    free(axis);
}

rg_axes rg_axes_keep(rg_axis *rows, rg_axis *cols) {
    return (rg_axes){rg_axis_keep(rows), rg_axis_keep(cols)};
}

void rg_axes_release(rg_axes *axes) {
    rg_axis_release(axes->rows);
    rg_axis_release(axes->cols);
    *axes = (rg_axes){0};
}

rg_status rg_deal_to_owners(rg_team *team, rg_status status, int64_t length, const int64_t *picks,
                            int64_t first, int64_t count, rg_deal *deal) {
    rg_layout shares = {0};
    int32_t *owners = NULL;
    if (status == RG_OK)
        status = rg_layout_even(length, team->size, &shares);
    if (status == RG_OK)
        status = rg_host_alloc(count, sizeof *owners, &owners, "the owners of names");
    for (int64_t i = 0; status == RG_OK && i < count; i++)
        owners[i] = rg_layout_owner(&shares, picks ? picks[i] : first + i);
    status = rg_deal_plan(team, status, owners, count, deal);
    free(owners);
    rg_layout_release(&shares);
    return status;
}

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static bool is_number(const char *name, int64_t number) {
    size_t at = strlen(name);
    do {
        if (at == 0 || name[--at] != '0' + number % 10)
            return false;
    } while ((number /= 10) > 0);
    return at == 0;
}

enum { LIST, SET, ORDER, UNNUMBERED, MOVED, BYTES, SUMS };

static void sum_share(const rg_axis *axis, uint64_t sums[SUMS]) {
    for (int64_t i = 0; i < axis->count; i++) {
        int64_t place = axis->first + i;
        uint64_t salt = mix((uint64_t)place + 1);
        if (axis->named) {
            uint64_t hash = rg_name_hash(rg_name_at(&axis->names, i));
            sums[LIST] += mix(hash + salt);
            sums[SET] += mix(hash);
            sums[UNNUMBERED] +=
                !is_number(rg_name_at(&axis->names, i), axis->order ? axis->order[i] : place);
            sums[BYTES] += strlen(rg_name_at(&axis->names, i));
        }
        if (axis->order) {
            sums[ORDER] += mix((uint64_t)axis->order[i] + salt);
            sums[MOVED] += axis->order[i] != place;
        }
    }
}

/* The hashes are sums over the items, so they do not depend on the ranks. They travel in halves,
 * which cannot overflow. */
static rg_status summarise(rg_team *team, rg_axis *axis) {
    uint64_t sums[SUMS] = {0};
    int64_t halves[SUMS][2];
    sum_share(axis, sums);
    for (int s = 0; s < SUMS; s++) {
        halves[s][0] = (int64_t)(sums[s] & UINT32_MAX);
        halves[s][1] = (int64_t)(sums[s] >> 32);
    }
    RG_TRY(rg_agree(team, RG_OK));
    RG_TRY(rg_team_sum(team, &halves[0][0], 2 * SUMS));
    for (int s = 0; s < SUMS; s++)
        sums[s] = (uint64_t)halves[s][0] + ((uint64_t)halves[s][1] << 32);
    axis->numbered = axis->named && sums[UNNUMBERED] == 0;
    axis->name_bytes = (int64_t)sums[BYTES];
    axis->list_hash = sums[LIST];
    axis->set_hash = sums[SET];
    axis->order_hash = sums[MOVED] ? sums[ORDER] : 0;
    if (sums[MOVED] == 0) {
        free(axis->order);
        axis->order = NULL;
    }
    return RG_OK;
}

static rg_status spread(rg_team *team, int64_t count, const rg_names *names, const int64_t *order,
                        rg_axis *axis) {
    int64_t before = 0;
    rg_deal deal = {0};
    RG_TRY(rg_team_prefix(team, count, &before, &axis->length));
    axis->first = rg_share_start(axis->length, team->size, team->rank);
    axis->count = rg_share_start(axis->length, team->size, team->rank + 1) - axis->first;
    axis->named = names;
    rg_status status = rg_deal_to_owners(team, RG_OK, axis->length, NULL, before, count, &deal);
    if (status == RG_OK && names)
        status = rg_deal_names(team, RG_OK, &deal, false, names, &axis->names);
    if (status == RG_OK && order)
        status = rg_deal_numbers(team, RG_OK, &deal, false, order, &axis->order);
    rg_deal_release(&deal);
    return status == RG_OK ? summarise(team, axis) : status;
}

rg_status rg_axis_make(rg_team *team, rg_status status, int64_t count, const rg_names *names,
                       const int64_t *order, rg_axis **axis) {
    rg_axis *made = *axis = NULL;
    if (status == RG_OK)
        status = rg_host_alloc_zeroed(1, sizeof *made, &made, "an axis");
    status = rg_agree(team, status);
    if (!made)
        return status;
    made->references = 1;
    if (status == RG_OK)
        status = spread(team, count, names, order, made);
    if (status == RG_OK && made->length > 0 && (made->named || made->order))
        *axis = made;
    else
        rg_axis_release(made);
    return status;
}

static rg_status list_picks(const int64_t *picks, int64_t first, int64_t count, int64_t **list) {
    RG_TRY(rg_host_alloc(count, sizeof **list, list, "an order"));
    for (int64_t i = 0; i < count; i++)
        (*list)[i] = picks ? picks[i] : first + i;
    return RG_OK;
}

static rg_status answer_names(rg_team *team, const rg_axis *axis, const rg_deal *deal,
                              const int64_t *asked, rg_names *names) {
    rg_names answers = {0};
    rg_status status = RG_OK;
    for (int64_t i = 0; status == RG_OK && i < deal->received[team->size]; i++)
        status = rg_names_add(&answers, rg_name_at(&axis->names, asked[i] - axis->first), SIZE_MAX);
    status = rg_deal_names(team, status, deal, true, &answers, names);
    rg_names_release(&answers);
    return status;
}

rg_status rg_axis_get(rg_team *team, rg_status status, const rg_axis *axis, const int64_t *picks,
                      int64_t first, int64_t count, rg_names *names, int64_t **order) {
    int64_t *list = NULL, *asked = NULL;
    rg_deal deal = {0};
    if (names)
        *names = (rg_names){0};
    if (order)
        *order = NULL;
    if (status == RG_OK)
        status = list_picks(picks, first, count, &list);
    if (axis) {
        RG_CHECK(rg_deal_to_owners(team, status, axis->length, list, 0, count, &deal));
        RG_CHECK(rg_deal_numbers(team, RG_OK, &deal, false, list, &asked));
    } else {
        RG_CHECK(rg_agree(team, status));
    }
    if (names && rg_axis_named(axis))
        RG_CHECK(answer_names(team, axis, &deal, asked, names));
    if (order && rg_axis_ordered(axis)) {
        for (int64_t i = 0; i < deal.received[team->size]; i++)
            asked[i] = axis->order[asked[i] - axis->first];
        status = rg_deal_numbers(team, RG_OK, &deal, true, asked, order);
    } else if (order) {
        *order = list;
        list = NULL;
    }
done:
    free(list);
    free(asked);
    rg_deal_release(&deal);
    return status;
}
