/* Takes each rank through the partition and the steps, adding up its work, memory and time.
 * tests/test_estimate.py holds this to the figures of real runs. */
#include "diagnostics/estimate/traffic.h"

#include "core/memory.h"
#include "dist/multiply/cutter.h"
#include "dist/multiply/outer.h"

#include <math.h>
#include <stdlib.h>

static const char WHAT[] = "the estimate";

enum {
    THREAD_BYTES = 16 << 20,
    FIXED_BYTES = 128 << 10, /* the least workspace, and allocations rounded up */
};

typedef struct model {
    rg_scene scene;
    rg_run_forecast *run;
    rg_flow *preparing; /* each rank's */
    rg_list row;
} model;

/* A rank's local multiply in one step. */
typedef struct work {
    double rows, left_entries, products, entries, scattered, long_entries;
    double read_entries; /* of A and B */
    double held_entries; /* of an earlier step's result */
} work;

static double figure_of(const model *m, int figure, int rank) {
    const int64_t *starts = m->scene.layout.starts;
    return (double)rg_forecast_between(m->scene.f, figure, starts[rank], starts[rank + 1]);
}

static double entries_of(const rg_forecast_operand *operand, const rg_layout *layout, int rank) {
    return (double)rg_total_between(&operand->stretches, operand->entries, layout->starts[rank],
                                    layout->starts[rank + 1]);
}

static double mean_block_entries(const model *m, int index) {
    const rg_forecast_operand *operand = &m->scene.f->operands[index];
    return (double)operand->entries[operand->stretches.count] / m->run->ranks;
}

static double csr_bytes(rg_type type, double rows, double entries) {
    return rows * sizeof(int64_t) + entries * (double)rg_entry_bytes(type);
}

/* The layout starts even, as the readers leave it. */
static rg_partition cut_rows(const rg_forecast *f, rg_layout *layout) {
    const rg_stretches *stretches = &f->operands[0].stretches;
    rg_partition partition = f->options.partition;
    const int64_t *totals =
        partition == RG_PARTITION_NNZ ? f->operands[0].entries : rg_forecast_totals(f, RG_PRODUCTS);
    int64_t busiest = 0, total = totals[stretches->count], *starts = layout->starts;
    for (int rank = 0; rank < layout->ranks; rank++)
        busiest =
            rg_most(busiest, rg_total_between(stretches, totals, starts[rank], starts[rank + 1]));
    if (!rg_partition_moves(partition, busiest, total, layout->ranks))
        return partition == RG_PARTITION_AUTO ? RG_PARTITION_ROWS : partition;
    rg_cut_by_weight(totals, stretches->count, 0, total, layout);
    for (int rank = 1; rank < layout->ranks && stretches->starts; rank++) {
        /* The cut lies inside a stretch, whose rows count as alike. */
        int64_t share = rg_share_start(total, layout->ranks, rank);
        int64_t i = rg_count_below(totals + 1, stretches->count - 1, share);
        double part = (double)(share - totals[i]) / (double)rg_most(totals[i + 1] - totals[i], 1);
        starts[rank] = stretches->starts[i] + llround(part * rg_stretch_at(stretches, i).rows);
    }
    return partition == RG_PARTITION_AUTO ? RG_PARTITION_FLOPS : partition;
}

/* Only the rows of its own that boundary rows name are gathered. Those are about twice as many as
 * the boundary rows, of which a few of the rank's rows tell. */
static rg_status leave_out_interior(model *m, const rg_layout *b, int rank) {
    enum { ENTRIES_IN_ALL = 1 << 19, MOST_TRIED = 64 };
    const rg_pattern *a = &m->scene.f->operands[0].rows;
    rg_part_taken *part = &m->scene.parts[rank];
    int64_t first = m->scene.layout.starts[rank], rows = rg_layout_rows(&m->scene.layout, rank);
    int tried = (int)fmin(fmin(ENTRIES_IN_ALL / (b->ranks * (a->mean_length + 1)), MOST_TRIED),
                          (double)rows);
    double boundary = 0;
    if (part->fetched.rows == 0)
        part->own = (rg_row_sum){0};
    if (part->own.rows == 0 || tried == 0)
        return RG_OK;
    for (int i = 0; i < tried; i++) {
        RG_TRY(rg_pattern_row(a, first + rg_share_start(rows, 2 * tried, 2 * i + 1), MOST_TRIED,
                              &m->row));
        bool outside = false;
        for (int64_t e = 0; e < m->row.count; e++)
            outside |= m->row.items[e] < b->starts[rank] || m->row.items[e] >= b->starts[rank + 1];
        boundary += outside;
    }
    double share = fmin(1, 2 * fmax(boundary / tried, part->fetched.rows / part->own.rows));
    part->own = (rg_row_sum){share * part->own.rows, share * part->own.entries};
    return RG_OK;
}

static void add_memory(rg_type type, const rg_part_taken *part, work w, rg_rank_forecast *r) {
    double entry = (double)rg_entry_bytes(type);
    double needs = part->fetched.rows > 0 ? w.rows + w.left_entries * sizeof(int32_t) : 0;
    double fetching = csr_bytes(type, w.rows + part->fetched.rows + part->own.rows,
                                part->fetched.entries + part->own.entries) +
                      needs;
    double serving = (double)rg_hop_request_bytes(llround(part->served.rows + part->own.rows)) +
                     part->served.entries * entry;
    double working = fetching + serving + w.entries * entry + w.rows * RG_KERNEL_BYTES_A_ROW;
    double held = w.held_entries > 0 ? csr_bytes(type, w.rows, w.held_entries) : 0;
    r->peak_bytes = rg_most(r->peak_bytes, llround(held + working));
    /* Room for C to be a tenth over its estimate, and for the CPU threads' accumulators. */
    working += w.entries * entry / 10 + fmin(w.products / 4, THREAD_BYTES);
    r->budget_bytes =
        rg_most(r->budget_bytes,
                llround(held + fmax(working, RG_PARTS_FOR_ONE_RANGE * fmax(fetching, serving))));
}

/* Adds the ranks' flows, which lie `stride` bytes apart, to the run's bytes. A host's ranks share
 * its network, which carries both directions at once. */
static void add_flows(rg_run_forecast *run, const rg_flow *flows, size_t stride, double *links,
                      double *network) {
    double inside = 0, between = 0, out = 0, in = 0;
    for (int rank = 0; rank < run->ranks; rank++) {
        const rg_flow *flow = rg_item(flows, rank, stride);
        if (rank % run->ranks_per_host == 0)
            out = in = 0;
        out += flow->sent[RG_BETWEEN_HOSTS];
        in += flow->received[RG_BETWEEN_HOSTS];
        between = fmax(between, fmax(out, in));
        inside = fmax(inside, fmax(flow->sent[RG_INSIDE_HOST], flow->received[RG_INSIDE_HOST]));
        run->per_rank[rank].bytes_sent +=
            llround(flow->sent[RG_INSIDE_HOST] + flow->sent[RG_BETWEEN_HOSTS]);
        run->bytes_between_hosts += llround(flow->sent[RG_BETWEEN_HOSTS]);
    }
    if (!run->machine)
        return;
    *links += inside / run->machine->figures[RG_LINK_RATE];
    *network += between / run->machine->figures[RG_NETWORK_RATE];
}

/* From 0 to 1. A GPU launches a kernel for each size of row, up to about this many. */
static double unevenness(const rg_forecast *f) {
    return fmin(f->row_classes / 12.0, 1);
}

/* Copying a row's entry costs about as much as a product. A scattered row costs more to find, if
 * only half as much in a B that fits the cache. So do its products, which repeat no neighbour's
 * pattern. Nor do those of rows of many sizes. */
static double seconds_of(const model *m, const rg_part_taken *part, work w) {
    const double *figures = m->run->machine->figures;
    double scattered = fmin(w.scattered / fmax(w.left_entries, 1), 1);
    double scattered_products = w.products * fmax(scattered, pow(unevenness(m->scene.f), 2));
    double uncached = (1 + fmin((w.read_entries - w.left_entries) / (1 << 19), 1)) / 2;
    return (w.products + part->own.entries + part->served.entries) / figures[RG_PRODUCT_RATE] +
           (w.read_entries + w.entries) / figures[RG_ENTRY_RATE] +
           w.scattered * uncached / figures[RG_SCATTERED_ROW_RATE] +
           scattered_products / figures[RG_SCATTERED_PRODUCT_RATE] +
           w.long_entries / figures[RG_LONG_ROW_ENTRY_RATE];
}

typedef work work_of(const model *m, int step, int rank);

/* Adds an exchange that has been followed, and the work that goes with it. */
static void add_step(model *m, int step, work_of *describe) {
    rg_run_forecast *run = m->run;
    rg_type type = m->scene.f->options.type;
    double mean = 0, longest = 0, peers = 0;
    for (int rank = 0; rank < run->ranks; rank++) {
        const rg_part_taken *part = &m->scene.parts[rank];
        rg_rank_forecast *r = &run->per_rank[rank];
        work w = describe(m, step, rank);
        r->products += llround(w.products);
        r->rows_fetched += llround(part->fetched.rows);
        r->bytes_fetched += llround(csr_bytes(type, part->fetched.rows, part->fetched.entries));
        r->peers = rg_most(r->peers, rg_most(part->sources, part->askers));
        add_memory(type, part, w, r);
        double seconds = run->machine ? seconds_of(m, part, w) : 0;
        mean += seconds / run->ranks;
        longest = fmax(longest, seconds);
        peers = fmax(peers, (double)rg_most(part->sources, part->askers));
    }
    const rg_part_taken *parts = m->scene.parts;
    add_flows(run, &parts->flow, sizeof *parts, &run->seconds[RG_TIME_LINKS],
              &run->seconds[RG_TIME_NETWORK]);
    add_flows(run, &parts->preparing, sizeof *parts, &run->moving_seconds, &run->moving_seconds);
    if (!run->machine)
        return;
    const double *figures = run->machine->figures;
    run->seconds[RG_TIME_COMPUTE] += mean;
    run->seconds[RG_TIME_IMBALANCE] += fmax(longest - mean, 0);
    run->seconds[RG_TIME_LATENCY] +=
        figures[RG_START_SECONDS] + unevenness(m->scene.f) * figures[RG_UNEVEN_SECONDS] +
        peers * figures[RG_PEER_SECONDS] + (run->ranks > 1 ? figures[RG_FETCH_SECONDS] : 0);
}

static work work_of_fetch(const model *m, int step, int rank) {
    double earlier = step > 0 ? figure_of(m, rg_figure_of_step(RG_ENTRIES, step - 1), rank) : 0;
    double left = step > 0 ? earlier : entries_of(m->scene.f->operands, &m->scene.layout, rank);
    double right = mean_block_entries(m, step + 1) + m->scene.parts[rank].fetched.entries;
    double products = figure_of(m, rg_figure_of_step(RG_PRODUCTS, step), rank);
    return (work){.rows = (double)rg_layout_rows(&m->scene.layout, rank),
                  .left_entries = left,
                  .products = products,
                  .read_entries = left + fmin(right, products),
                  .entries = figure_of(m, rg_figure_of_step(RG_ENTRIES, step), rank),
                  .scattered = step == 0 ? figure_of(m, RG_SCATTERED, rank) : 0,
                  .long_entries = step == 0 ? figure_of(m, RG_LONG, rank) : 0,
                  .held_entries = earlier};
}

/* Making partial rows, and summing those that arrive. */
static work work_of_outer(const model *m, int step, int rank) {
    const rg_part_taken *part = &m->scene.parts[rank];
    double partial_rows = part->own.rows + part->served.rows;
    return (work){.rows = (double)rg_layout_rows(&m->scene.layout, rank) + partial_rows,
                  .products = part->products + part->own.entries + part->fetched.entries,
                  .read_entries = mean_block_entries(m, 0) + mean_block_entries(m, 1),
                  .entries = part->partial_entries +
                             figure_of(m, rg_figure_of_step(RG_ENTRIES, step), rank)};
}

static work no_work(const model *m, int step, int rank) {
    (void)m, (void)step, (void)rank;
    return (work){0};
}

/* Returns in `step` the first one that is left to a fetch. */
static rg_status follow_outer(model *m, int *step) {
    const rg_forecast *f = m->scene.f;
    int last = f->sums_last ? 2 : 1;
    if (last == 2) {
        RG_TRY(rg_follow_fetch(&m->scene, 1, 1));
        add_step(m, 1, no_work);
    }
    RG_TRY(rg_follow_partial_rows(&m->scene, last));
    add_step(m, last - 1, work_of_outer);
    for (int rank = 0; rank < m->run->ranks; rank++) {
        double entries = m->scene.parts[rank].partial_entries;
        double rows = fmin(entries, (double)f->operands[0].rows.rows);
        rg_rank_forecast *r = &m->run->per_rank[rank];
        m->run->most_partial_entries = rg_most(m->run->most_partial_entries, llround(entries));
        r->budget_bytes +=
            llround(RG_ROOM_FOR_PARTIAL_ROWS * csr_bytes(f->options.type, rows, entries));
    }
    *step = last;
    return RG_OK;
}

static rg_status follow_step(model *m, int step) {
    rg_layout b = {0};
    rg_status status = RG_OK;
    RG_CHECK(rg_follow_fetch(&m->scene, 0, step));
    RG_CHECK(rg_scene_layout(&m->scene, m->scene.f->operands[1].rows.rows, &b));
    for (int rank = 0; rank < b.ranks && step == 0; rank++)
        RG_CHECK(leave_out_interior(m, &b, rank));
    add_step(m, step, work_of_fetch);
done:
    rg_layout_release(&b);
    return status;
}

static rg_status add_operand(model *m, const rg_forecast_operand *operand) {
    const rg_forecast *f = m->scene.f;
    rg_type type = operand == f->mask ? RG_BOOL : f->options.type;
    bool stays_even = m->run->outer && operand == f->operands;
    rg_layout layout = {0};
    RG_TRY(rg_follow_placing(&m->scene, operand, m->preparing));
    RG_TRY(rg_scene_layout(&m->scene, operand->rows.rows, &layout));
    for (int rank = 0; rank < layout.ranks && !operand->twin; rank++) {
        double entries = stays_even
                             ? (double)operand->entries[operand->stretches.count] / layout.ranks
                             : entries_of(operand, &layout, rank);
        int64_t bytes = llround(csr_bytes(type, (double)rg_layout_rows(&layout, rank), entries));
        m->run->per_rank[rank].peak_bytes += bytes;
        m->run->per_rank[rank].budget_bytes += bytes;
    }
    rg_layout_release(&layout);
    return RG_OK;
}

static rg_status follow_chain(model *m) {
    const rg_forecast *f = m->scene.f;
    rg_run_forecast *run = m->run;
    int step = 0;
    run->partition = run->outer ? RG_PARTITION_ROWS : cut_rows(f, &m->scene.layout);
    if (run->outer)
        RG_TRY(follow_outer(m, &step));
    for (; step < f->count - 1; step++)
        RG_TRY(follow_step(m, step));
    for (int i = 0; i < f->count + (f->mask != NULL); i++)
        RG_TRY(add_operand(m, &f->operands[i]));
    add_flows(run, m->preparing, sizeof *m->preparing, &run->moving_seconds, &run->moving_seconds);
    for (int rank = 0; rank < run->ranks; rank++) {
        rg_rank_forecast *r = &run->per_rank[rank];
        r->rows = rg_layout_rows(&m->scene.layout, rank);
        r->nnz = llround(figure_of(m, RG_KEPT, rank));
        r->peak_bytes += FIXED_BYTES;
        r->budget_bytes += FIXED_BYTES;
    }
    return RG_OK;
}

rg_status rg_forecast_ranks(const rg_forecast *f, rg_run_forecast *run) {
    rg_status status = RG_OK;
    model m = {{.f = f, .run = run}, .run = run};
    RG_CHECK(rg_host_alloc_zeroed(run->ranks, sizeof *run->per_rank, &run->per_rank, WHAT));
    RG_CHECK(rg_host_alloc_zeroed(run->ranks, sizeof *m.scene.parts, &m.scene.parts, WHAT));
    RG_CHECK(rg_host_alloc_zeroed(run->ranks, sizeof *m.preparing, &m.preparing, WHAT));
    RG_CHECK(rg_layout_even(f->operands[0].rows.rows, run->ranks, &m.scene.layout));
    status = follow_chain(&m);
done:
    rg_layout_release(&m.scene.layout);
    free(m.scene.parts);
    free(m.preparing);
    free(m.row.items);
    return status;
}

static rg_status fits(const rg_forecast *f, int ranks, int64_t budget_bytes, bool *answer) {
    rg_run_forecast run = {ranks, ranks, .rough = true};
    rg_status status = rg_forecast_run(f, &run);
    *answer = status == RG_OK;
    for (int rank = 0; rank < ranks && *answer; rank++)
        *answer = run.per_rank[rank].budget_bytes <= budget_bytes;
    free(run.per_rank);
    return status;
}

rg_status rg_forecast_fewest(const rg_forecast *f, int64_t budget_bytes, int *ranks) {
    int64_t entries = rg_forecast_between(f, RG_KEPT, 0, f->operands[0].rows.rows);
    int too_few = (int)rg_least(entries * rg_entry_bytes(f->options.type) / (budget_bytes + 1),
                                RG_MOST_RANKS_SOUGHT);
    *ranks = 0;
    while (*ranks ? *ranks - too_few > 1 : too_few < RG_MOST_RANKS_SOUGHT) {
        int tried = *ranks ? (too_few + *ranks) / 2
                           : (int)rg_least(rg_most(1, 2 * (int64_t)too_few), RG_MOST_RANKS_SOUGHT);
        bool enough = false;
        RG_TRY(fits(f, tried, budget_bytes, &enough));
        *(enough ? ranks : &too_few) = tried;
    }
    return RG_OK;
}
