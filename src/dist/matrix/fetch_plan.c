/* Planning a fetch: who needs which rows from whom, and whether they fit.
 *
 * It takes two agreements: one that tells the owners who asks them, and one on the memory. A rank
 * that runs out of memory before either goes straight to it, as do the peers that it then refuses.
 */
#include "dist/matrix/fetch.h"

#include "core/block.h"
#include "dist/comm/peers.h"
#include "dist/matrix/relay.h"

#include <stdlib.h>

typedef struct planner {
    rg_fetch *fetch;
    rg_fetch_budget *budget;
    bool may_relay;
    bool any_relays;         /* some node uses them */
    bool own_failed;         /* what failed was for the rank's own needs, and not for serving */
    bool relays_too_large;   /* the budget was exceeded, but might not be without them */
    rg_needs united;         /* the rows that a relay fetches for its node */
    int64_t *asking, *asked; /* how many rows this rank asks of each, and each of it */
} planner;

/* `status` is this rank's since the last agreement. */
static rg_status agree_on_budget(planner *p, rg_status status, bool announcing) {
    rg_fetch *fetch = p->fetch;
    rg_fetch_budget *budget = p->budget;
    rg_team *team = fetch->transport->team;
    int64_t rows = fetch->needs.a.rows;
    bool over = status == RG_OVER_BUDGET && !budget->last_resort;
    if (!over && !(status == RG_INTERRUPTED && team->abandoned))
        RG_TRY(status);
    bool own = over && p->own_failed;
    enum { OWN, OWN_ROW, SERVING, ROWS, MORE, INTERIOR, RELAYS, VOTES };
    int64_t most[VOTES] = {[OWN] = own,
                           [OWN_ROW] = own && rows <= 1,
                           [SERVING] = over && !own,
                           [ROWS] = rows,
                           [MORE] = budget->more,
                           [INTERIOR] = 2 * fetch->needs.boundary_rows < rows,
                           [RELAYS] = fetch->relayed};
    if (team->size > 1)
        rg_clock_enter(fetch->clock, RG_PHASE_EXCHANGE);
    announcing &= status == RG_OK;
    RG_TRY(rg_agree_announcing(team, RG_OK, most, VOTES, announcing ? p->asking : NULL,
                               announcing ? p->asked : NULL));
    rg_clock_enter(fetch->clock, RG_PHASE_PLAN);
    fetch->mostly_interior = most[INTERIOR];
    p->any_relays = most[RELAYS];
    p->relays_too_large = most[RELAYS] && most[SERVING] && !most[OWN];
    budget->more = most[MORE];
    budget->exceeded = most[OWN] || most[SERVING];
    budget->ask_for_less = own || most[SERVING];
    budget->row_too_large = most[OWN_ROW] || (most[SERVING] && most[ROWS] <= 1);
    return budget->exceeded ? RG_OVER_BUDGET : status;
}

static rg_status for_own_needs(planner *p, rg_status status) {
    p->own_failed = status != RG_OK;
    return status;
}

static rg_status open_hop(const rg_fetch *fetch, const rg_nodes *relays, rg_hop *hop) {
    const rg_matrix *b = fetch->b;
    *hop = (rg_hop){fetch->transport, b->type, fetch->clock, relays,
                    .gathered.cols = b->global_columns ? fetch->b_columns->count : b->cols};
    return rg_hop_open(hop);
}

/* The rows that a wide A names do not fit 32 bits, so they are counted from their owner's first. */
static rg_status count_from_owners(rg_fetch *fetch, const int64_t *starts) {
    const rg_team *team = fetch->transport->team;
    rg_backend *backend = fetch->transport->backend;
    int64_t count = starts[team->size];
    int32_t *rows = NULL;
    rg_status status = RG_OK;
    RG_TRY(rg_host_alloc(count, sizeof *rows, &rows, "the list of needed rows"));
    RG_CHECK(rg_copy(team->host, rows, backend, fetch->needs.rows, count, sizeof *rows));
    for (int rank = 0; rank < team->size; rank++)
        for (int64_t i = starts[rank]; i < starts[rank + 1]; i++)
            rows[i] = (int32_t)(fetch->a_global_columns[rows[i]] - fetch->b->layout.starts[rank]);
    status = rg_copy(backend, fetch->needs.rows, team->host, rows, count, sizeof *rows);
done:
    free(rows);
    return status;
}

static rg_status find_needs(rg_fetch *fetch, int64_t *allowance) {
    const rg_team *team = fetch->transport->team;
    const int64_t *starts = fetch->b->layout.starts;
    const int64_t *global = fetch->a_global_columns;
    bool in_place = !global && !fetch->b_columns->translates;
    if (in_place)
        fetch->needs.in_place = starts + team->rank;
    if (team->size == 1 && in_place)
        return RG_OK;
    rg_hop *hop = &fetch->from_owners;
    RG_TRY(open_hop(fetch, NULL, hop));
    hop->served.first_row = global ? 0 : (int32_t)starts[team->rank];
    for (int rank = 0; rank <= team->size; rank++)
        hop->need_rows[rank] =
            global ? rg_count_below(global, fetch->needs.a.cols, starts[rank]) : starts[rank];
    RG_TRY(rg_needs_find(fetch->transport->backend, &fetch->needs, allowance, hop->need_rows,
                         team->size + 1));
    return global ? count_from_owners(fetch, hop->need_rows) : RG_OK;
}

static void release_list(const rg_fetch *fetch, rg_needs *needs) {
    rg_release(fetch->transport->backend, needs->rows);
    needs->rows = NULL;
}

/* If relays pay, the rank asks them for its own needs, and the owners for its node's. */
static rg_status try_relays(planner *p) {
    rg_fetch *fetch = p->fetch;
    const rg_team *team = fetch->transport->team;
    int64_t *from_owners = fetch->from_owners.need_rows;
    size_t table_bytes = ((size_t)team->size + 1) * sizeof *from_owners;
    int64_t allowance = p->budget->serving;
    bool pays = false;
    fetch->relayed = true;
    RG_TRY(open_hop(fetch, team->nodes, &fetch->from_relays));
    memcpy(fetch->from_relays.need_rows, from_owners, table_bytes);
    RG_TRY(rg_relay_plan(&fetch->from_relays, fetch->needs.rows, &fetch->b->layout, &allowance,
                         &p->united, from_owners, &pays));
    release_list(fetch, pays ? &fetch->needs : &p->united);
    if (pays) {
        p->budget->serving = allowance;
        return RG_OK;
    }
    memcpy(from_owners, fetch->from_relays.need_rows, table_bytes);
    rg_hop_release(&fetch->from_relays);
    fetch->relayed = false;
    return RG_OK;
}

/* Finds how many rows this rank asks of each owner. */
static rg_status find_orders(planner *p, rg_status status) {
    rg_fetch *fetch = p->fetch;
    const rg_team *team = fetch->transport->team;
    RG_TRY(for_own_needs(p, status == RG_OK ? find_needs(fetch, &p->budget->own) : status));
    const int64_t *starts = fetch->from_owners.need_rows;
    if (!starts)
        return RG_OK;
    /* A relay unites 32-bit row numbers, which a wide A does not have. */
    if (p->may_relay && team->nodes && team->nodes->size > 1 && !fetch->a_global_columns)
        RG_TRY(try_relays(p));
    RG_TRY(rg_host_alloc_zeroed(2 * (int64_t)team->size, sizeof(int64_t), &p->asking, "a fetch"));
    p->asked = p->asking + team->size;
    for (int owner = 0; owner < team->size; owner++)
        p->asking[owner] = starts[owner + 1] - starts[owner];
    return RG_OK;
}

static rg_status allocate_own(planner *p, rg_hop *hop) {
    if (p->fetch->needs.boundary_rows == 0)
        return RG_OK;
    return for_own_needs(p, rg_hop_allocate_gathered(hop, &p->budget->own));
}

static rg_status plan_hops(planner *p) {
    rg_fetch *fetch = p->fetch;
    rg_hop *first = &fetch->from_owners, *second = &fetch->from_relays;
    rg_needs *needs = fetch->relayed ? &p->united : &fetch->needs;
    int64_t *serving = &p->budget->serving;
    rg_hop_take_orders(first, p->asked);
    RG_TRY(rg_hop_request(first, needs->rows, serving));
    release_list(fetch, needs);
    RG_TRY(rg_hop_measure(first, &fetch->b->block));
    RG_TRY(fetch->relayed ? rg_hop_allocate_gathered(first, serving) : allocate_own(p, first));
    if (p->any_relays) { /* which need the rows' lengths to measure what they pass on */
        RG_TRY(rg_hop_start(first, &fetch->b->block, RG_LENGTHS));
        RG_TRY(rg_hop_wait(first));
    }
    if (fetch->relayed) {
        RG_TRY(rg_hop_measure(second, &first->gathered));
        RG_TRY(allocate_own(p, second));
        RG_TRY(rg_hop_allocate_packed(second, serving));
    }
    return rg_hop_allocate_packed(first, serving);
}

static rg_status plan(planner *p, rg_status status) {
    rg_clock_enter(p->fetch->clock, RG_PHASE_PLAN);
    status = agree_on_budget(p, find_orders(p, status), true);
    if (status == RG_OK && p->asked)
        status = agree_on_budget(p, plan_hops(p), false);
    rg_needs_release(p->fetch->transport->backend, &p->united);
    free(p->asking);
    return status;
}

rg_status rg_fetch_plan(rg_fetch *fetch, rg_status status, rg_fetch_budget *budget) {
    const rg_fetch unplanned = *fetch;
    const rg_fetch_budget offered = *budget;
    planner p = {fetch, budget, .may_relay = !budget->last_resort};
    status = plan(&p, status);
    if (!p.relays_too_large || budget->divided)
        return status;
    /* One range without relays may fit, and it fetches no row twice to the same rank. */
    rg_fetch_release(fetch);
    *fetch = unplanned;
    *budget = offered;
    return plan(&(planner){fetch, budget, .may_relay = false}, RG_OK);
}
