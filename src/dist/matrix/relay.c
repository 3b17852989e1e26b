#include "dist/matrix/relay.h"

#include "core/memory.h"

#include <stdlib.h>

/* Relaying pays if it keeps one row in this many off the network. */
enum { WORTHWHILE_SAVING = 16 };

bool rg_relaying_pays(int64_t asked, int64_t saved, bool hubs) {
    return hubs || saved * WORTHWHILE_SAVING > asked;
}

/* Given for each owner how many distinct rows this relay is asked for, asks the node whether that
 * saves enough. Lengths are not known yet, so it also relays if each row of some owner is wanted
 * twice over: such rows are hubs, and may be far longer than the rest. */
static rg_status judge(const rg_hop *hop, const int64_t *asked, const int64_t *distinct,
                       bool *pays) {
    rg_team *team = hop->transport->team;
    enum { ASKED, SAVED, HUBS, SUMS };
    int64_t sums[SUMS] = {0};
    for (int owner = 0; owner < team->size; owner++) {
        if (rg_shares_node(team, owner) || asked[owner] == 0)
            continue;
        sums[ASKED] += asked[owner];
        sums[SAVED] += asked[owner] - distinct[owner];
        sums[HUBS] += asked[owner] >= 2 * distinct[owner];
    }
    rg_clock_enter(hop->clock, RG_PHASE_EXCHANGE);
    RG_TRY(rg_node_sum(team, sums, SUMS));
    rg_clock_enter(hop->clock, RG_PHASE_PLAN);
    *pays = rg_relaying_pays(sums[ASKED], sums[SAVED], sums[HUBS] > 0);
    return RG_OK;
}

/* The requests pose as the columns of a block, whose rows are short so that a GPU works on many at
 * once. Finding what a block needs does not depend on the order of its columns. */
static rg_status unite_requests(rg_hop *hop, int64_t rows_of_b, int64_t *allowance,
                                rg_needs *united, int64_t *cuts) {
    enum { ROW_LENGTH = 64 };
    const rg_team *team = hop->transport->team;
    rg_backend *backend = hop->transport->backend;
    int64_t count = hop->served.count, rows = (count + ROW_LENGTH - 1) / ROW_LENGTH;
    /* The served rows' offsets have room, and are not measured yet. */
    united->a = (rg_csr){rows, rows_of_b, count, hop->served.offsets, hop->served.rows, NULL};
    int64_t *offsets = NULL;
    RG_TRY(rg_host_alloc(rows + 1, sizeof *offsets, &offsets, "a fetch"));
    for (int64_t i = 0; i <= rows; i++)
        offsets[i] = rg_least(i * ROW_LENGTH, count);
    rg_status status = count == 0 ? RG_OK
                                  : rg_copy(backend, united->a.offsets, team->host, offsets,
                                            rows + 1, sizeof *offsets);
    free(offsets);
    RG_TRY(status);
    RG_TRY(rg_needs_find(backend, united, allowance, cuts, team->size + 1));
    RG_TRY(rg_copy(backend, hop->served.rows, backend, united->positions, count, sizeof(int32_t)));
    rg_release(backend, united->positions);
    united->positions = NULL;
    return RG_OK;
}

rg_status rg_relay_plan(rg_hop *hop, const int32_t *needed, const rg_layout *layout,
                        int64_t *allowance, rg_needs *united, int64_t *cuts, bool *pays) {
    int ranks = layout->ranks;
    int64_t *asked = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_host_alloc_zeroed(2 * (int64_t)ranks, sizeof *asked, &asked, "a fetch"));
    int64_t *distinct = asked + ranks;

    /* At best, an owner's longest order holds all its others. A band is ruled out by that. */
    RG_CHECK(rg_hop_swap_orders(hop));
    for (int i = 0; i < hop->order_count; i++) {
        int owner = hop->orders[i].owner;
        int64_t rows = hop->serve_rows[i + 1] - hop->serve_rows[i];
        asked[owner] += rows;
        distinct[owner] = rg_most(distinct[owner], rows);
    }
    RG_CHECK(judge(hop, asked, distinct, pays));
    if (!*pays)
        goto done;

    RG_CHECK(rg_hop_request(hop, needed, allowance));
    rg_clock_enter(hop->clock, RG_PHASE_PLAN);
    memcpy(cuts, layout->starts, ((size_t)ranks + 1) * sizeof *cuts);
    RG_CHECK(unite_requests(hop, layout->starts[ranks], allowance, united, cuts));
    for (int owner = 0; owner < ranks; owner++)
        distinct[owner] = cuts[owner + 1] - cuts[owner];
    status = judge(hop, asked, distinct, pays);
done:
    free(asked);
    return status;
}
